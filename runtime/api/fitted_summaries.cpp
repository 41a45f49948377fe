// Within each summary statistic, slices a full array to its original length.
#include "runtime/api/fitted_summaries.hpp"

#include <algorithm>
#include <array>

#include "runtime/api/names.hpp"
#include "runtime/api/shared_program.hpp"

namespace conjux {
namespace {

using syntax::Expression;

void substitute_arguments(Expression& body, const syntax::Function& function, const Expression& call) {
  for (Expression& child : body.children) substitute_arguments(child, function, call);
  const auto parameter = std::ranges::find(function.parameters, body.name);
  if (body.kind != syntax::Kind::Name || parameter == function.parameters.end()) return;
  std::string keyword = std::move(body.keyword);
  body = call.children[parameter - function.parameters.begin()];
  body.keyword = std::move(keyword);
}

// Inlines user-defined functions, which may summarise their arguments, as (x - mean(x)) / sd(x) does.
void inline_functions(Expression& e, const syntax::Program& program, std::size_t depth = 0) {
  const auto function = std::ranges::find(program.functions, e.name, &syntax::Function::name);
  const auto is_named = [](const Expression& argument) { return !argument.keyword.empty(); };
  if (e.kind == syntax::Kind::Call && function != program.functions.end() && depth < program.functions.size() &&
      e.children.size() == function->parameters.size() && std::ranges::none_of(e.children, is_named)) {
    Expression body = function->body;
    inline_functions(body, program, depth + 1);
    for (Expression& argument : e.children) inline_functions(argument, program, depth);
    substitute_arguments(body, *function, e);
    body.keyword = e.keyword;
    e = std::move(body);
  } else {
    for (Expression& child : e.children) inline_functions(child, program, depth);
  }
}

struct SummaryRewriter {
  const Model& model;
  std::size_t row_count;
  const std::set<std::string>& row_count_names;
  const std::set<std::string>& index_names;

  // max(g) of an index array is a group count, not a summary: it must include the new rows.
  [[nodiscard]] bool is_summary(const Expression& e) const {
    constexpr std::array<std::string_view, 9> kSummaryFunctions{"mean", "sd",  "var",    "sum",     "prod",
                                                                "min",  "max", "median", "midrange"};
    if (e.kind != syntax::Kind::Call || e.children.size() != 1 || std::ranges::count(kSummaryFunctions, e.name) == 0)
      return false;
    return e.name != "max" || !index_names.contains(get_indexed_base(e.children[0]).name);
  }

  void restrict_to_fitted_rows(Expression& e, bool is_in_summary) const {
    const bool is_index = e.kind == syntax::Kind::Index;
    const Variable* variable =
        get_indexed_base(e).kind == syntax::Kind::Name ? model.find_variable(get_indexed_base(e).name) : nullptr;
    for (std::size_t k = variable != nullptr ? 1 : 0; k < e.children.size(); ++k)
      restrict_to_fitted_rows(e.children[k], is_in_summary || is_summary(e));
    if (!is_in_summary || variable == nullptr) return;
    const auto make_number = [&](std::size_t value) {
      return Expression{syntax::Kind::Number, e.span, static_cast<double>(value)};
    };
    if (!is_index && row_count_names.contains(e.name)) {
      e = make_number(row_count);
    } else if (!variable->shape.empty() && (!is_index || e.children[1].kind == syntax::Kind::All)) {
      if (!is_index) {
        e = {.kind = syntax::Kind::Index, .span = e.span, .children = {e}};
        e.children.resize(1 + variable->shape.size(), {syntax::Kind::All, e.span});
      }
      e.children[1] = {
          .kind = syntax::Kind::Range, .span = e.span, .children = {make_number(1), make_number(variable->shape[0])}};
    }
  }
};

}  // namespace

std::shared_ptr<const syntax::Program> restrict_summaries_to_fitted_rows(const Model& model, std::size_t row_count,
                                                                         const std::set<std::string>& row_count_names,
                                                                         const std::set<std::string>& index_names) {
  return make_shared_program([&] {
    syntax::Program program = *model.program;
    for_each_formula(program, [&](Expression& e) {
      inline_functions(e, *model.program);
      SummaryRewriter{model, row_count, row_count_names, index_names}.restrict_to_fitted_rows(e, false);
    });
    return program;
  });
}

}  // namespace conjux
