// The grammar of .cjx files.
#include "lang/grammars.hpp"
#include "lang/statement_rules.hpp"

namespace conjux::grammar {
namespace {

using Builder = ProgramBuilder;

struct Native {
  struct Space : Skip<Blank, Newline, LineComment> {};
  struct InlineSpace : Skip<Blank, LineComment> {};
  struct TrailingSpace : sor<seq<WithAction<&Builder::is_in_brackets>, Space>, InlineSpace> {};
  struct Name : sor<seq<not_at<Keyword<"if", "then", "else", "and", "or", "not", "NA">>, PlainName>,
                    seq<not_at<Literal<"``">>, Quoted<'`'>>> {};
  struct Prefix : sor<Minus, Keyword<"not">> {};
  struct Infix
      : seq<not_at<AnyOf<"**", "%*%", "%%", "//", "/*">>, sor<CommonInfix, one<'%', '@'>, Keyword<"and", "or">>> {};
  struct Primary;
};

using Space = Native::Space;
using InlineSpace = Native::InlineSpace;
using Name = Native::Name;
using Value = Expression<Native>;

struct Conditional
    : seq<WithAction<&Builder::open_if, Keyword<"if">>, Space, Item<Native>, Space,
          Must<Keyword<"then">, "'then'", "Write 'if c then a else b', and compare with '=='.">, Space, Item<Native>,
          Space, Must<Keyword<"else">, "'else'", "An 'if' is an expression, so it needs both branches.">, Space,
          Item<Native>, WithAction<&Builder::close_if>> {};

struct List : Bracketed<Native, &Builder::open_list, '[', sor<at<one<']'>>, CommaList<Native, Item<Native>>>, ']'> {};

struct Native::Primary
    : sor<NameOrCall<Native>, List, Conditional, WithAction<&Builder::push_missing_value, Keyword<"NA">>,
          WithAction<&Builder::push_string, Quoted<'"'>>> {};

struct StatementEnd
    : seq<InlineSpace,
          sor<at<sor<Newline, one<';', '}'>, pegtl::eof>>, WithAction<&Builder::throw_unterminated_statement>>> {};

// No statement's keyword is reserved: `data = 1` defines a variable.
template <FixedString Word>
struct StatementKeyword : seq<Keyword<Word>, not_at<InlineSpace, sor<Tilde, one<'=', '['>>>> {};
template <FixedString Word>
struct Declaration : seq<WithAction<&Builder::check_declaration_scope, StatementKeyword<Word>>, InlineSpace> {};

struct DataDeclarator
    : seq<Must<WithAction<&Builder::add_data_declaration, Name>, "a name">, InlineSpace,
          opt<one<'='>, Space, WithAction<&Builder::set_data_value, Value>>,
          opt<ErrorProduction<one<'['>, "data take their shape from their values", "Write the name alone.">>> {};
struct DataStatement : seq<Declaration<"data">, CommaList<Native, DataDeclarator>> {};

struct Estimate : WithAction<&Builder::add_estimate, Declaration<"estimate">, Value,
                             Must<Keyword<"by">, "'by'", "Write 'estimate theta by mean(x)'.">, Space, Value> {};

struct Import
    : seq<Declaration<"import">, Must<WithAction<&Builder::add_import, Quoted<'"'>>, "a file name in double quotes">> {
};

struct Parameter
    : seq<Must<WithAction<&Builder::add_parameter, Name>, "a parameter's name">, Space,
          opt<WithAction<&Builder::mark_vector_parameter, one<'['>, Space, Must<one<']'>, "']'">>, Space>> {};
struct Signature
    : seq<Must<WithAction<&Builder::begin_definition, Name>, "a name">, InlineSpace, Must<one<'('>, "'('">, Space,
          sor<one<')'>, seq<CommaList<Native, Parameter>, Must<one<')'>, "',' or ')'">>>, InlineSpace> {};

struct Function : seq<Declaration<"function">, Signature, Must<one<'='>, "'='", "Write 'function f(a, b) = a * b'.">,
                      Space, WithAction<&Builder::add_function, Value>> {};

struct Require : seq<Keyword<"require">, InlineSpace, CommaList<Native, WithAction<&Builder::add_requirement, Value>>> {
};
struct Support : seq<WithAction<&Builder::begin_clause, Keyword<"support">>, InlineSpace,
                     Must<WithAction<&Builder::set_support_variable, Name>, "a name for the value",
                          "Write 'support x in [0, inf]'.">,
                     InlineSpace, Must<Keyword<"in">, "'in'">, Space, WithAction<&Builder::set_support, Value>> {};
struct Formula : seq<WithAction<&Builder::begin_clause, Keyword<"logpdf", "cdf", "random">>, Space,
                     WithAction<&Builder::set_clause_formula, Value>> {};
struct Clause
    : seq<Must<sor<Require, Support, Formula>, "'require', 'support', 'logpdf', 'cdf' or 'random'">, StatementEnd> {};
struct DistributionStatement
    : WithAction<&Builder::add_distribution, Declaration<"distribution">, Signature, Block<Native, Clause>> {};

struct Statement;
struct Loop
    : WithAction<&Builder::close_loop, StatementKeyword<"for">, InlineSpace,
                 opt<ErrorProduction<one<'('>, "a loop header takes no brackets", "Write 'for i in 1:n { ... }'.">>,
                 LoopHeader<Native>, Block<Native, Statement>> {};

struct Relation
    : seq<AssignmentTarget<Native>,
          Must<sor<WithAction<&Builder::add_stochastic_statement, Tilde, Space, Value>,
                   WithAction<&Builder::add_deterministic_statement, one<'='>, not_at<one<'='>>, Space, Value>>,
               "'~' or '='">> {};

struct InvalidStatement
    : sor<ErrorProduction<seq<Keyword<"model">, at<Space, one<'{'>>>, "a .cjx file has no 'model' block",
                          "Write the statements alone. For a BUGS or JAGS model, name the file *.bug.">,
          ErrorProduction<Keyword<"if">, "'if' is an expression, not a statement",
                          "Write 'y ~ if c then A(...) else B(...)'.">,
          ErrorProduction<one<'}'>, "this '}' is unmatched", "Remove it, or add the opening brace.">,
          ErrorProduction<Native::Infix, "a statement cannot start with an operator",
                          "To continue a line, end it with the operator.">> {};

struct Statement
    : sor<Loop, DistributionStatement,
          seq<Must<sor<DataStatement, Estimate, Import, Function, InvalidStatement, Relation>, "a statement">,
              StatementEnd>> {};

struct File : seq<Separators<Native>, until<pegtl::eof, Statement, Separators<Native>>> {};

}  // namespace

std::vector<Span> parse_native(const Source& source, syntax::Program& program) {
  Builder builder(source, program);
  parse_grammar<File>(builder);
  return builder.get_imports();
}

syntax::Expression parse_native_expression(const Source& source) {
  syntax::Program unused;
  Builder builder(source, unused);
  parse_grammar<seq<Value, StatementEnd>>(builder);
  return builder.pop_expression();
}

}  // namespace conjux::grammar
