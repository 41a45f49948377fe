// PEGTL rules for the tokens of every grammar, and the semantic actions that connect a rule to its builder. No grammar
// backtracks over an action: it uses one token of lookahead, and then matches or throws.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <functional>
#include <string_view>
#include <tao/pegtl.hpp>
#include <tao/pegtl/contrib/icu/utf8.hpp>
#include <utility>

#include "lang/cursor.hpp"
#include "lang/error.hpp"

namespace conjux::grammar {

namespace pegtl = tao::pegtl;
using pegtl::at, pegtl::not_at, pegtl::one, pegtl::opt, pegtl::plus, pegtl::seq, pegtl::sor, pegtl::star, pegtl::until;

// A string as a template argument.
template <std::size_t Size>
struct FixedString {
  constexpr FixedString(const char (&text)[Size]) { std::copy_n(text, Size, bytes.begin()); }
  [[nodiscard]] constexpr std::string_view get_view() const { return {bytes.data(), Size - 1}; }
  std::array<char, Size> bytes{};
};

template <FixedString Text, std::size_t... Indices>
pegtl::string<Text.bytes[Indices]...> make_string_rule(std::index_sequence<Indices...>);
template <FixedString Text>
using Literal = decltype(make_string_rule<Text>(std::make_index_sequence<Text.get_view().size()>()));
template <FixedString... Texts>
using AnyOf = sor<Literal<Texts>...>;

// A rule derived from this defines `run_action`, which is called when the rule has matched.
struct HasAction {};

// Matches `Rules`, then passes their span to `Method` of the builder, which may return false to reject the match.
template <auto Method, typename... Rules>
struct WithAction : seq<Rules...>, HasAction {
  static auto run_action(auto& builder, Span span) { return std::invoke(Method, builder, span); }
};

template <FixedString Expectation, FixedString Hint>
struct Expected : pegtl::success, HasAction {
  static void run_action(const auto& builder, Span span) {
    builder.throw_expected(span, Expectation.get_view(), Hint.get_view());
  }
};

// Matches `Rule`, or throws "expected `Expectation`".
template <typename Rule, FixedString Expectation, FixedString Hint = "">
using Must = sor<Rule, Expected<Expectation, Hint>>;

// Throws if `Rule` matches.
template <typename Rule, FixedString Cause, FixedString Hint>
struct ErrorProduction : seq<Rule>, HasAction {
  static void run_action(const Cursor& /*cursor*/, Span span) { throw Error(span, Cause.get_view(), Hint.get_view()); }
};

template <typename Rule>
struct Action : pegtl::nothing<Rule> {};

template <typename Rule>
  requires std::derived_from<Rule, HasAction>
struct Action<Rule> {
  static auto apply(const auto& input, auto& builder) {
    return Rule::run_action(builder, builder.make_span(input.begin(), input.end()));
  }
};

template <typename Grammar>
bool parse_grammar(auto& builder) {
  pegtl::memory_input<pegtl::tracking_mode::lazy, pegtl::eol::lf_crlf, const char*> input(builder.get_source().text,
                                                                                          "");
  return pegtl::parse<Grammar, Action>(input, builder);
}

struct Newline : one<'\n', '\r'> {};
// Includes the no-break and thin spaces of pasted text, and a misplaced byte-order mark.
struct Blank : sor<one<' ', '\t', '\f'>, AnyOf<"\u00A0", "\u2009", "\u202F", "\uFEFF">> {};
struct LineComment : seq<one<'#'>, star<pegtl::not_one<'\n', '\r'>>> {};
struct BlockComment : sor<seq<Literal<"/*">, until<Literal<"*/">>>,
                          ErrorProduction<Literal<"/*">, "this comment is never closed", "End it with '*/'.">> {};

template <typename... Skipped>
struct Skip : WithAction<&Cursor::record_whitespace, star<sor<Skipped...>>> {};

struct Minus : AnyOf<"-", "−", "–"> {};
struct Times : AnyOf<"*", "×", "·"> {};
struct Tilde : AnyOf<"~", "∼"> {};

// Unicode identifiers. Superscript and subscript digits may follow the first letter, as in σ² and μ₁.
struct NotAscii : not_at<pegtl::seven> {};
struct NameStart : sor<pegtl::identifier_first, seq<NotAscii, pegtl::utf8::icu::xid_start>> {};
struct NamePart : sor<pegtl::identifier_other, one<'.'>,
                      seq<NotAscii, not_at<Times>,
                          sor<pegtl::utf8::icu::xid_continue, pegtl::utf8::icu::general_category<U_OTHER_NUMBER>>>> {};
struct PlainName : seq<NameStart, star<NamePart>> {};

template <FixedString... Texts>
struct Keyword : sor<seq<Literal<Texts>, not_at<NamePart>>...> {};

template <char Quote>
struct Quoted : sor<seq<one<Quote>, star<pegtl::not_one<Quote, '\n', '\r'>>, one<Quote>>,
                    ErrorProduction<one<Quote>, "this quote is never closed", "Close it on the same line.">> {};

struct Digits : plus<pegtl::digit> {};
struct Number : seq<sor<seq<Digits, opt<one<'.'>, opt<Digits>>>, seq<one<'.'>, Digits>>,
                    opt<one<'e', 'E'>, opt<sor<one<'+'>, Minus>>, Digits>> {};

}  // namespace conjux::grammar
