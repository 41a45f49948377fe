// PEGTL rules for the expressions of both modelling languages. The builder handles precedence. A Language defines Name,
// Space (which includes newlines), TrailingSpace (which may follow an operand), Prefix, Infix and Primary.
#pragma once

#include "lang/expression_builder.hpp"
#include "lang/tokens.hpp"

namespace conjux::grammar {

struct CommonInfix
    : sor<AnyOf<"<=", ">=", "==", "!=", "≤", "≥", "≠">, one<'+', '/', '^', '<', '>', ':'>, Minus, Times> {};

template <typename Language>
struct Expression;

template <typename Language, typename Item>
struct CommaList : seq<Item, star<one<','>, typename Language::Space, Item>> {};

template <typename Language, auto Open, char Left, typename Content, char Right>
struct Bracketed : seq<WithAction<Open, one<Left>>, typename Language::Space, Content,
                       sor<WithAction<&ExpressionBuilder::close_bracket, one<Right>>,
                           WithAction<&ExpressionBuilder::throw_unclosed_bracket>>> {};

template <typename Language>
struct Item : WithAction<&ExpressionBuilder::append_item, Expression<Language>> {};

// An item that may be omitted, as in X[i, ], X[i, :] and T(0, ).
template <typename Language>
struct OptionalItem : sor<seq<WithAction<&ExpressionBuilder::append_empty_index, sor<one<':'>, at<one<',', ']', ')'>>>>,
                              typename Language::Space>,
                          Item<Language>> {};

template <typename Language>
struct Argument : seq<opt<at<typename Language::Name, typename Language::Space, one<'='>, not_at<one<'='>>>,
                          WithAction<&ExpressionBuilder::set_argument_keyword, typename Language::Name>,
                          typename Language::Space, one<'='>, typename Language::Space>,
                      Item<Language>> {};

template <typename Language>
struct Subscript
    : Bracketed<Language, &ExpressionBuilder::open_index, '[', CommaList<Language, OptionalItem<Language>>, ']'> {};

template <typename Language>
struct NameOrCall
    : seq<WithAction<&ExpressionBuilder::push_name, typename Language::Name>, typename Language::TrailingSpace,
          opt<Bracketed<Language, &ExpressionBuilder::open_call, '(',
                        sor<at<one<')'>>, CommaList<Language, Argument<Language>>>, ')'>>> {};

template <typename Language, typename Head>
struct Subscripted
    : seq<Head, typename Language::TrailingSpace, star<Subscript<Language>, typename Language::TrailingSpace>> {};

// The left-hand side of `~` or `=`. A call is accepted here so that the builder can report a specific error.
template <typename Language>
struct AssignmentTarget : Subscripted<Language, NameOrCall<Language>> {};

template <typename Language>
struct Operand
    : seq<star<sor<one<'+'>, WithAction<&ExpressionBuilder::push_prefix_operator, typename Language::Prefix>>,
               typename Language::Space>,
          Subscripted<Language,
                      Must<sor<WithAction<&ExpressionBuilder::push_number, Number>,
                               Bracketed<Language, &ExpressionBuilder::open_parenthesis, '(', Item<Language>, ')'>,
                               typename Language::Primary>,
                           "a value">>> {};

template <typename Language>
struct Expression : seq<WithAction<&ExpressionBuilder::begin_expression>, Operand<Language>,
                        star<WithAction<&ExpressionBuilder::push_infix_operator, typename Language::Infix>,
                             typename Language::Space, Operand<Language>>,
                        WithAction<&ExpressionBuilder::end_expression>> {};

}  // namespace conjux::grammar
