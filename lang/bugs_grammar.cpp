// The grammar of BUGS and JAGS model files.
#include "lang/grammars.hpp"
#include "lang/statement_rules.hpp"

namespace conjux::grammar {
namespace {

using Builder = ProgramBuilder;

struct Bugs {
  struct Space : Skip<Blank, Newline, LineComment, BlockComment> {};
  using TrailingSpace = Space;
  using Name = PlainName;
  struct Prefix : sor<Minus, one<'!'>> {};
  struct Infix : seq<not_at<Literal<"<-">>, sor<AnyOf<"**", "%*%", "&&", "||">, CommonInfix>> {};
  struct Primary : NameOrCall<Bugs> {};
};

using Space = Bugs::Space;

struct Bounds : WithAction<&Builder::apply_bounds, at<one<'T', 'I'>, Space, one<'('>>,
                           WithAction<&Builder::push_name, pegtl::any>, Space,
                           Bracketed<Bugs, &Builder::open_call, '(', CommaList<Bugs, OptionalItem<Bugs>>, ')'>> {};

struct Relation
    : seq<AssignmentTarget<Bugs>,
          Must<sor<seq<WithAction<&Builder::add_stochastic_statement, Tilde, Space, Expression<Bugs>>, opt<Bounds>>,
                   WithAction<&Builder::add_deterministic_statement, sor<seq<one<'<'>, Minus>, Literal<"←">, one<'='>>,
                              Space, Expression<Bugs>>>,
               "'~' or '<-'", "If this continues the previous statement, an operator such as '*' is missing.">> {};

struct Statement;
struct Loop
    : WithAction<&Builder::close_loop, Keyword<"for">, Space, Must<one<'('>, "'('", "Write 'for (i in 1:n) { ... }'.">,
                 Space, LoopHeader<Bugs>, Must<one<')'>, "')'">, Block<Bugs, Statement>> {};

struct Conditional
    : ErrorProduction<seq<Keyword<"if">, at<Space, one<'('>>>, "BUGS has no 'if'", "Write ifelse(c, a, b)."> {};
struct Statement : Must<sor<Loop, Conditional, Relation>, "a statement"> {};

struct VarDeclarator
    : WithAction<&Builder::add_shape_declaration, Must<WithAction<&Builder::push_name, PlainName>, "a name">, Space,
                 opt<Subscript<Bugs>>, Space> {};
struct VarStatement : seq<Keyword<"var">, Space, CommaList<Bugs, VarDeclarator>, Separators<Bugs>> {};
struct DataBlock : WithAction<&Builder::finish_data_block, Keyword<"data">, Block<Bugs, Statement>, Separators<Bugs>> {
};
struct ModelHeader : seq<Keyword<"model">, Separators<Bugs>, at<one<'{'>>> {};

struct LegacyHeader
    : ErrorProduction<seq<Keyword<"model">, Space, PlainName, Space, one<';'>>, "this is the syntax of BUGS 0.6",
                      "Put the statements in 'model { }', and move the constants into the data file."> {};

struct File : seq<Space, opt<LegacyHeader>, star<VarStatement>, opt<DataBlock>, star<VarStatement>,
                  Must<ModelHeader, "'model {'", "Only 'var' declarations and one data { } block may come before it.">,
                  Block<Bugs, Statement>, Separators<Bugs>,
                  Must<pegtl::eof, "nothing after the model", "Check the braces. Data go in a file of their own.">> {};

struct UntilModelHeader : until<sor<ModelHeader, LegacyHeader>, sor<LineComment, BlockComment, PlainName, pegtl::any>> {
};

}  // namespace

bool has_model_block(const Source& source) {
  Cursor cursor(source);
  return parse_grammar<UntilModelHeader>(cursor);
}

void parse_bugs(const Source& source, syntax::Program& program) {
  program.dialect = syntax::Dialect::Bugs;
  Builder builder(source, program);
  parse_grammar<File>(builder);
}

}  // namespace conjux::grammar
