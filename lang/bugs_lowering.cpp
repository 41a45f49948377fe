// Lowers a BUGS syntax tree to the native language, by instantiating the templates of bugs_translations.cpp.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "lang/bugs_translations.hpp"
#include "lang/error.hpp"
#include "lang/grammars.hpp"

namespace conjux::grammar {
namespace {

using syntax::Expression;
using syntax::Kind;

constexpr std::string_view kVariadic = "args";

// A template that uses a parameter twice copies the argument, so nested calls to it grow exponentially.
constexpr std::size_t kMaxCopiesPerByte = 4;

std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> result;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find_first_of(", ", begin), text.size());
    if (end > begin) result.emplace_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return result;
}

struct RewriteRule {
  std::string parameters;
  std::string native;
  std::optional<Expression> pattern;  // `native`, parsed on first use; its spans are never read
};
using RewriteTable = std::map<std::string, RewriteRule>;

RewriteTable make_rewrite_table(std::span<const BugsTranslation> translations) {
  RewriteTable rules;
  for (const BugsTranslation& translation : translations) {
    for (const std::string& name : split_words(translation.names)) {
      rules.emplace(name, RewriteRule{std::string(translation.parameters), std::string(translation.native), {}});
    }
  }
  return rules;
}

// From dnorm, generates logdensity.norm, dnorm, pnorm and qnorm.
void add_distribution_functions(const RewriteTable& distributions, RewriteTable& functions) {
  for (const auto& [name, distribution] : distributions) {
    if (functions.contains(name)) continue;  // observable functions have no density
    for (const BugsTranslation& form : get_bugs_distribution_functions()) {
      std::string native(form.native);
      native.replace(native.find('D'), 1, distribution.native);
      std::string parameters(form.parameters);
      if (!distribution.parameters.empty()) parameters += ", " + distribution.parameters;
      functions.emplace(std::string(form.names) + name.substr(1), RewriteRule{parameters, native, {}});
    }
  }
}

std::size_t count_nodes(const Expression& tree, const auto& predicate) {
  std::size_t count = predicate(tree) ? 1 : 0;
  for (const Expression& child : tree.children) count += count_nodes(child, predicate);
  return count;
}

// A balanced tree keeps the depth logarithmic in the number of terms.
Expression make_balanced_sum(std::span<Expression> terms) {
  if (terms.size() == 1) return std::move(terms.front());
  Expression sum{.kind = Kind::Call, .span = terms.front().span, .name = "+"};
  sum.span.end = terms.back().span.end;
  const std::size_t half = (terms.size() + 1) / 2;
  sum.children.push_back(make_balanced_sum(terms.first(half)));
  sum.children.push_back(make_balanced_sum(terms.subspan(half)));
  return sum;
}

bool is_operator(const Expression& call) {
  static const std::vector<std::string> kOperators = split_words("+ - * / ^ @ < <= > >= == != and or not neg");
  return std::ranges::count(kOperators, call.name) > 0 &&
         call.children.size() == (call.name == "not" || call.name == "neg" ? 1U : 2U);
}

class Lowering {
 public:
  explicit Lowering(const Source& source) : remaining_copy_budget_(kMaxCopiesPerByte * source.text.size()) {
    add_distribution_functions(distributions_, functions_);
  }

  void lower_statement(syntax::Statement& statement) {
    for (auto& loop : statement.loops) lower_loop(loop);
    if (statement.is_stochastic) {
      lower_distribution(statement.value);
    } else {
      lower_expression(statement.value);
    }
    if (statement.target.kind == Kind::Call) {
      // logit(p) <- eta is the link's inverse applied to eta.
      Expression link = std::move(statement.target);
      RewriteRule& inverse_rule = find_rule(link, links_, "link function");
      statement.target = std::exchange(link.children.front(), std::move(statement.value));
      link.span = statement.span;
      statement.value = apply_rule(inverse_rule, link);
    }
    lower_expression(statement.target);
  }

  void lower_expression(Expression& tree) {
    for (Expression& child : tree.children) lower_expression(child);
    if (tree.kind == Kind::Call && !is_operator(tree)) translate_call(tree, functions_, "function");
  }

 private:
  // Memoised, so that the statements of one loop still share its node.
  void lower_loop(std::shared_ptr<const syntax::Loop>& loop) {
    auto& lowered = lowered_loops_[loop];
    if (!lowered) {
      syntax::Loop copy = *loop;
      lower_expression(copy.values);
      lowered = std::make_shared<const syntax::Loop>(std::move(copy));
    }
    loop = lowered;
  }

  void lower_distribution(Expression& call) {
    if (call.kind != Kind::Call || is_operator(call)) {
      throw Error(call.span, "expected a distribution after '~'",
                  "Write one such as dnorm(mu, tau), or define with '<-'.");
    }
    if (call.name != kTruncation && call.name != kRestriction) {
      for (Expression& argument : call.children) lower_expression(argument);
      translate_call(call, distributions_, "distribution");
      return;
    }
    call.name = call.name == kTruncation ? "Truncated" : "Restricted";
    lower_distribution(call.children[0]);
    lower_expression(call.children[1]);
    lower_expression(call.children[2]);
    call.children[1].keyword = "lower";
    call.children[2].keyword = "upper";
    std::erase_if(call.children, [](const Expression& bound) { return bound.kind == Kind::All; });
    if (call.children.size() == 1) call = Expression(std::move(call.children[0]));
  }

  static RewriteRule& find_rule(const Expression& call, RewriteTable& rules, std::string_view category) {
    if (const auto rule = rules.find(call.name); rule != rules.end()) return rule->second;
    std::vector<std::string> names;
    for (const auto& rule : rules) names.push_back(rule.first);
    const std::string suggestion = suggest_spelling(call.name, names);
    throw Error(call.span, fmt::format("unknown {} '{}'", category, call.name),
                suggestion.empty() ? "docs/jags-functions.md lists the supported names." : suggestion);
  }

  void translate_call(Expression& call, RewriteTable& rules, std::string_view category) {
    call = apply_rule(find_rule(call, rules, category), call);
  }

  struct Binding {
    std::span<Expression> arguments;
    std::size_t remaining_use_count = 0;
  };
  using Bindings = std::map<std::string, Binding>;

  Expression apply_rule(RewriteRule& rule, Expression& call) {
    const std::vector<std::string> parameters = split_words(rule.parameters);
    const bool is_variadic = rule.parameters == kVariadic;
    const std::span<Expression> arguments = call.children;
    if (is_variadic ? arguments.empty() : arguments.size() != parameters.size()) {
      throw Error(call.span,
                  fmt::format("{} takes {}{} argument{}, not {}", call.name, is_variadic ? "at least " : "",
                              parameters.size(), parameters.size() == 1 ? "" : "s", arguments.size()),
                  fmt::format("Write {}({}).", call.name, is_variadic ? "a, b, ..." : rule.parameters));
    }
    if (!rule.pattern) rule.pattern = parse_native_expression({call.name, rule.native});
    Bindings bindings;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const auto is_use = [&](const Expression& node) { return node.kind == Kind::Name && node.name == parameters[i]; };
      bindings[parameters[i]] = {is_variadic ? arguments : arguments.subspan(i, 1), count_nodes(*rule.pattern, is_use)};
    }
    return instantiate_pattern(*rule.pattern, bindings, call.span);
  }

  // Arguments keep their spans; every other node gets `call_span`.
  Expression instantiate_pattern(const Expression& pattern, Bindings& bindings, const Span& call_span) {
    Expression node{pattern.kind, call_span, pattern.number, pattern.name, pattern.keyword, {}};
    for (const Expression& child : pattern.children) {
      if (child.kind != Kind::Name) {
        node.children.push_back(instantiate_pattern(child, bindings, call_span));
        continue;
      }
      Binding& binding = bindings.at(child.name);
      const bool is_last_use = --binding.remaining_use_count == 0;
      for (Expression& argument : binding.arguments) {
        node.children.push_back(is_last_use ? std::move(argument) : copy_argument(argument));
        node.children.back().keyword = child.keyword;
      }
    }
    if (node.name == "add") return make_balanced_sum(node.children);
    return node;
  }

  Expression copy_argument(const Expression& argument) {
    const std::size_t node_count = count_nodes(argument, [](const Expression&) { return true; });
    if (node_count > remaining_copy_budget_)
      throw Error(argument.span, "these calls are nested too deeply", "Assign the inner calls to variables.");
    remaining_copy_budget_ -= node_count;
    return argument;
  }

  RewriteTable functions_ = make_rewrite_table(get_bugs_functions());
  RewriteTable links_ = make_rewrite_table(get_bugs_links());
  RewriteTable distributions_ = make_rewrite_table(get_bugs_distributions());
  std::map<std::shared_ptr<const syntax::Loop>, std::shared_ptr<const syntax::Loop>> lowered_loops_;
  std::size_t remaining_copy_budget_;
};

}  // namespace

void lower_bugs(syntax::Program& program) {
  Lowering lowering(*program.sources.front());
  for (syntax::ShapeDeclaration& shape : program.shapes) {
    for (Expression& extent : shape.extents) lowering.lower_expression(extent);
  }
  for (syntax::Statement& statement : program.data_block) lowering.lower_statement(statement);
  for (syntax::Statement& statement : program.statements) lowering.lower_statement(statement);
}

}  // namespace conjux::grammar
