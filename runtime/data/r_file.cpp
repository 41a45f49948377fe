// Finds the named values of an R dump, an R dput or a WinBUGS data file.
#include <vector>

#include "runtime/data/r_syntax.hpp"
#include "runtime/data/r_value.hpp"
#include "runtime/data/read_context.hpp"

namespace conjux::data {
namespace {

// The members of list(...), or of structure(list(...), ...), which is how R writes a data frame.
std::optional<std::vector<NamedExpression>> parse_list_members(const ReadContext& context,
                                                               std::string_view expression) {
  std::string_view names;
  std::optional<CallParser> call = CallParser::parse_call(context, expression);
  if (call && call->get_function_name() == "structure") {
    const std::optional<NamedExpression> data = call->parse_next_argument();
    if (!data) return std::nullopt;
    while (const std::optional<NamedExpression> attribute = call->parse_next_argument()) {
      if (attribute->name == ".Names" || attribute->name == "names") names = attribute->value;
    }
    call = CallParser::parse_call(context, data->value);
  }
  if (!call || (call->get_function_name() != "list" && call->get_function_name() != "data.frame")) return std::nullopt;

  std::vector<NamedExpression> members;
  while (std::optional<NamedExpression> member = call->parse_next_argument()) members.push_back(std::move(*member));
  if (!names.empty()) {
    std::vector<std::string> labels = evaluate_r_labels(context, names);
    if (labels.size() != members.size()) context.throw_error(names, "the list does not have one name for each member");
    for (std::size_t i = 0; i < members.size(); ++i) members[i].name = std::move(labels[i]);
  }
  return members;
}

}  // namespace

void read_r(ReadContext& context, std::string_view text, ArrayOrder order) {
  const auto read_variable = [&](const NamedExpression& entry, ExpressionContext expression_context) {
    if (const std::string* name = context.register_name(entry.name)) {
      context.store_array(*name, evaluate_r(context, *name, entry.value, expression_context, order));
    }
  };
  while (!(text = skip_comments(text)).empty()) {
    if (starts_with_rectangular_table(text)) {
      text = read_rectangular_table(context, text);
      continue;
    }
    std::optional<NamedExpression> assignment = split_assignment(text);
    if (assignment) text = assignment->value;
    const std::string_view expression = consume_expression(context, text, ";\r\n");
    const bool is_requested = assignment && context.find_requested_name(assignment->name) != nullptr;
    if (const auto members = is_requested ? std::nullopt : parse_list_members(context, expression)) {
      for (const NamedExpression& member : *members) {
        if (!member.name.empty()) {
          read_variable(member, assignment ? ExpressionContext::AssignedList : ExpressionContext::BareList);
        } else if (!assignment) {
          context.throw_error(member.value, "this member of the list has no name",
                              "Write list(n = 3, x = c(1, 2, 3)).");
        }
      }
    } else if (assignment) {
      read_variable({std::move(assignment->name), expression}, ExpressionContext::Assignment);
    } else if (!expression.empty()) {
      context.throw_error(expression, "expected name <- value, or list(name = value, ...)",
                          "Data files are not run as programs. Start a comment with #.");
    }
  }
}

}  // namespace conjux::data
