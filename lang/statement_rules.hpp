// PEGTL rules for the blocks and loops of both model languages.
#pragma once

#include "lang/expression_rules.hpp"
#include "lang/program_builder.hpp"

namespace conjux::grammar {

template <typename Language>
struct Separators : seq<typename Language::Space, star<one<';'>, typename Language::Space>> {};

// { Entry ... }, where Entry matches or throws.
template <typename Language, typename Entry>
struct Block : seq<typename Language::Space, Must<WithAction<&ProgramBuilder::open_block, one<'{'>>, "'{'">,
                   Separators<Language>,
                   until<sor<WithAction<&ProgramBuilder::close_block, one<'}'>>,
                             WithAction<&ProgramBuilder::throw_unclosed_block, pegtl::eof>>,
                         Entry, Separators<Language>>> {};

// i in 1:n
template <typename Language>
struct LoopHeader
    : WithAction<&ProgramBuilder::open_loop,
                 Must<WithAction<&ExpressionBuilder::push_name, typename Language::Name>, "the loop's variable">,
                 typename Language::Space, Must<Keyword<"in">, "'in'">, typename Language::Space,
                 Expression<Language>> {};

}  // namespace conjux::grammar
