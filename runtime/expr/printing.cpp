#include "runtime/expr/printing.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <utility>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/dynamic_gather.hpp"
#include "runtime/expr/polynomial.hpp"
#include "runtime/expr/scan.hpp"

namespace conjux {
namespace {

constexpr std::string_view kCountName = "n";

std::size_t get_identity(const Expr& e) { return std::hash<const Node*>{}(&*e); }

Formula make_formula_node(Formula::Kind kind, std::string_view text, std::vector<Formula> parts = {}) {
  return {.kind = kind, .text = std::string(text), .parts = std::move(parts)};
}

Formula make_call(std::string_view name, const std::vector<Polynomial>& args) {
  Formula result = make_formula_node(Formula::Kind::Call, name);
  for (const Polynomial& arg : args) result.parts.push_back(make_formula(arg));
  return result;
}

// The name of an operation that prints as a function call; empty for any other.
std::string_view get_function_name(Op op) {
  constexpr std::pair<Op, std::string_view> kNames[]{{Op::Abs, "abs"},
                                                     {Op::Sqrt, "sqrt"},
                                                     {Op::Exp, "exp"},
                                                     {Op::Log, "log"},
                                                     {Op::Phi, "Phi"},
                                                     {Op::InvLogit, "inv_logit"},
                                                     {Op::Probit, "probit"},
                                                     {Op::LogGamma, "lgamma"},
                                                     {Op::Digamma, "digamma"},
                                                     {Op::Trigamma, "trigamma"},
                                                     {Op::Floor, "floor"},
                                                     {Op::Sin, "sin"},
                                                     {Op::Cos, "cos"},
                                                     {Op::Asin, "asin"},
                                                     {Op::Atan, "atan"},
                                                     {Op::Tanh, "tanh"},
                                                     {Op::Asinh, "asinh"},
                                                     {Op::LogBesselI0, "log_bessel_i0"},
                                                     {Op::Min, "min"},
                                                     {Op::LogGammaP, "log_gamma_p"},
                                                     {Op::Max, "max"},
                                                     {Op::LogGammaQ, "log_gamma_q"},
                                                     {Op::LogBetaI, "log_beta_i"}};
  const auto* entry = std::ranges::find(kNames, op, &std::pair<Op, std::string_view>::first);
  return entry == std::end(kNames) ? "" : entry->second;
}

bool is_comparison(const Expr& e) { return e.is(Op::Less) || e.is(Op::LessEqual) || e.is(Op::Equal); }

Formula make_comparison(Op op, const Polynomial& a, const Polynomial& b, bool is_true) {
  const char* symbol = op == Op::Less        ? (is_true ? "<" : ">=")
                       : op == Op::LessEqual ? (is_true ? "<=" : ">")
                       : is_true             ? "=="
                                             : "!=";
  return make_infix(symbol, {make_formula(a), make_formula(b)});
}

Polynomial make_indicator(Formula condition, std::size_t identity) {
  return make_polynomial(make_formula_node(Formula::Kind::Indicator, "", {std::move(condition)}), identity);
}

Polynomial print_operation(Op op, const std::vector<Polynomial>& args, std::size_t identity) {
  const auto make_unary_call = [=](std::string_view name, const Polynomial& arg, std::size_t part = 0) {
    return make_polynomial(make_call(name, {arg}), mix_hash(identity, part));
  };
  const Polynomial& a = args.front();
  const Polynomial& b = args.back();
  switch (op) {
    case Op::Neg:
      return Polynomial() - a;
    case Op::Square:
      return raise_to_power(a, 2);
    case Op::Add:
      return a + b;
    case Op::Sub:
      return a - b;
    case Op::Mul:
      return a * b;
    case Op::Div:
      return a / b;
    case Op::Pow: {
      Formula exponent = make_formula(b);
      const bool is_integer = exponent.kind == Formula::Kind::Number && std::remainder(exponent.number, 1) == 0;
      return is_integer ? raise_to_power(a, exponent.number)
                        : make_polynomial(make_infix("^", {make_formula(a), std::move(exponent)}), identity);
    }
    case Op::Expm1:
      return make_unary_call("exp", a) - make_polynomial(1);
    case Op::Log1p:
      return make_unary_call("log", make_polynomial(1) + a);
    case Op::Log1mExp:
      return make_unary_call("log", make_polynomial(1) - make_unary_call("exp", a));
    case Op::Softplus:
      return make_unary_call("log", make_polynomial(1) + make_unary_call("exp", a));
    case Op::LogPhi:
      return make_unary_call("log", make_unary_call("Phi", a));
    case Op::LogAddExp:
      return make_unary_call("log", make_unary_call("exp", a) + make_unary_call("exp", b, 1));
    case Op::LogPoisson:
      return a * make_unary_call("log", b) - b - make_unary_call("lgamma", a + make_polynomial(1), 1);
    case Op::Less:
    case Op::LessEqual:
    case Op::Equal:
      return make_indicator(make_comparison(op, a, b, true), identity);
    default:
      return make_polynomial(make_call(get_function_name(op), args), identity);
  }
}

// The same formula with new identities, for a different set of rows.
Polynomial rehash_identities(Polynomial sum, std::size_t seed) {
  for (Summand& term : sum.terms) {
    for (Multiplicand& factor : term.factors) {
      factor.identity = mix_hash(factor.identity, seed);
      factor.terms = rehash_identities({std::move(factor.terms)}, seed).terms;
    }
  }
  return sum;
}

class Printer {
 public:
  Printer(const PrintOptions& options, bool use_count_name)
      : options_(options),
        use_count_name_(use_count_name),
        node_budget_(options.max_nodes),
        visit_budget_(kMaxAttempts * options.max_nodes) {}

  Polynomial print(const Expr& e) {
    if (auto custom = options_.print_override ? options_.print_override(e) : std::nullopt) return *custom;
    const bool is_leaf = e->args.empty() && !e->origin;
    if (is_budget_exhausted() || (depth_ >= kMaxDepth && !is_leaf))
      return make_polynomial(make_ellipsis(), get_identity(e));
    --node_budget_;
    --visit_budget_;
    ++depth_;
    Polynomial result = print_node(e);
    --depth_;
    result.identity = get_identity(e);
    return result;
  }

  // Whether both a model variable `n` and the row count `n` appear.
  [[nodiscard]] bool is_ambiguous() const { return counted_groups_ && model_uses_count_name_; }

 private:
  static constexpr int kMaxDepth = 60;
  static constexpr std::size_t kMaxAttempts = 20;
  static constexpr std::size_t kMaxListedValues = 4;

  // Active while a Select branch is tested as the pattern for all branches: its leaves are indexed by the selector.
  struct Pattern {
    std::vector<Expr> branch_leaves;
    Formula position;
    Formula selector;
  };

  [[nodiscard]] bool is_budget_exhausted() const { return node_budget_ == 0 || visit_budget_ == 0; }

  Polynomial print_node(const Expr& e) {
    switch (e->kind) {
      case Kind::Constant:
        return print_constant(e);
      case Kind::Load:
        if (!e->label.empty()) return print_leaf(e, e->label);
        if (options_.format_elements) return print_leaf(e, options_.format_elements(e->index));
        return print_leaf(e, "cell[" + (e.is_uniform() ? std::to_string(e->index[0]) : "i") + "]");
      case Kind::UniformDraw:
        return make_polynomial(make_call("uniform", {make_polynomial(0), make_polynomial(1)}), get_identity(e));
      case Kind::Apply:
        if (e.is(Op::Equal) && is_comparison(e[0]) && (e[1].equals(0) || e[1].equals(1))) {
          const std::vector<Polynomial> sides = print_args(e[0]);
          return make_indicator(make_comparison(e[0]->op, sides[0], sides[1], e[1].equals(1)), get_identity(e));
        }
        return print_operation(e->op, print_args(e), get_identity(e));
      case Kind::Select:
        return is_comparison(e[0]) && e->first == 0 && e->args.size() == 3 ? print_condition(e) : print_select(e);
      case Kind::Lookup:
        return print_lookup(e);
      case Kind::Gather:
        return rehash_identities(print(e[0]), e->index.get_hash());
      case Kind::Concat:
        return print_concat(e);
      case Kind::Reduce:
        return print_reduction(e);
      case Kind::Scan:
        return make_polynomial(make_call("scan", {print(instantiate_body(e, e->args))}), get_identity(e));
      case Kind::Placeholder:
        return print_leaf(e, "previous");
      case Kind::DynamicGather:
        return print_dynamic_gather(e);
      case Kind::ScatterAdd:
        return print_scatter_add(e);
      default:
        return make_polynomial(make_call(e->block_function->name, print_args(e)), get_identity(e));
    }
  }

  std::vector<Polynomial> print_args(const Expr& e) {
    std::vector<Polynomial> args;
    for (const Expr& arg : e->args) {
      const bool is_last = is_budget_exhausted() && e->kind != Kind::Apply;
      args.push_back(print(arg));
      if (is_last) break;
    }
    return args;
  }

  Polynomial print_leaf(const Expr& e, std::string_view label) {
    Formula name = parse_label(label);
    model_uses_count_name_ |= name.text == kCountName;
    leaves_.push_back(e);
    for (const Pattern& pattern : patterns_) {
      if (std::ranges::find(pattern.branch_leaves, e) == pattern.branch_leaves.end()) continue;
      auto index = std::ranges::find(name.parts, pattern.position);
      if (name.parts.size() == 1 && name.parts[0].kind != Formula::Kind::Number) index = name.parts.begin();
      if (index != name.parts.end()) *index = pattern.selector;
      has_mismatch_ |= std::ranges::find(name.parts, pattern.selector) == name.parts.end();
    }
    return make_polynomial(std::move(name), get_identity(e));
  }

  Polynomial print_constant(const Expr& e) {
    if (!(options_.inline_constants && e.is_uniform())) {
      if (!e->label.empty()) return print_leaf(e, e->label);
      // Rows taken from a column keep its origin.
      if (e->origin)
        return (*e->origin)->row_count == 1 ? print(*e->origin) : rehash_identities(print(*e->origin), get_identity(e));
    }
    if (e.is_uniform()) return make_polynomial(e.at(0));
    Formula list = make_call("c", {});
    for (std::size_t i = 0; i < std::min(e->row_count, kMaxListedValues); ++i)
      list.parts.push_back(make_formula(make_polynomial(e.at(i))));
    if (e->row_count > kMaxListedValues) list.parts.push_back(make_ellipsis());
    return make_polynomial(std::move(list), get_identity(e));
  }

  Polynomial print_condition(const Expr& e) {
    const Expr& predicate = e[0];
    if (predicate.is(Op::Equal) && predicate[0] == predicate[1]) return print(e[2]);  // a guard against NaN
    if (std::isnan(e[1].get_number().value_or(0))) return print(e[2]);                // a guard on the formula's domain
    const std::vector<Polynomial> sides = print_args(predicate);
    const std::size_t identity = get_identity(e);
    for (const bool is_true : {true, false}) {
      const Expr& other = e[is_true ? 1 : 2];
      if (!other.equals(0) && !other.equals(-kInfinity)) continue;
      const Polynomial taken = make_indicator(make_comparison(predicate->op, sides[0], sides[1], is_true), identity);
      const Polynomial value = print(e[is_true ? 2 : 1]);
      return other.equals(0) ? taken * value : value + make_polynomial(make_call("log", {taken}), identity);
    }
    const Polynomial condition = make_polynomial(make_comparison(predicate->op, sides[0], sides[1], true), identity);
    return make_polynomial(make_call("ifelse", {condition, print(e[2]), print(e[1])}), identity);
  }

  // mu[z], if the branches are mu[1], mu[2], ... or the same formula of such elements.
  std::optional<Polynomial> find_common_pattern(const Expr& e, const Formula& selector) {
    const std::size_t count = e->args.size() - 1;
    const std::size_t saved_budget = node_budget_;
    const auto collect_leaves = [&](std::size_t branch) {
      const std::vector<Expr> outer_leaves = std::exchange(leaves_, {});
      node_budget_ = saved_budget;
      print(e[1 + branch]);
      return std::exchange(leaves_, outer_leaves);
    };
    const bool outer_mismatch = std::exchange(has_mismatch_, false);
    std::optional<Polynomial> pattern;
    for (std::size_t k = 0; k < count && !has_mismatch_; ++k) {
      std::vector<Expr> branch_leaves = collect_leaves(k);
      for (const Expr& shared : collect_leaves(k == 0 ? 1 : 0)) std::erase(branch_leaves, shared);
      patterns_.push_back(
          {std::move(branch_leaves), make_formula(make_polynomial(e->first + static_cast<double>(k))), selector});
      node_budget_ = saved_budget;
      const Polynomial branch = print(e[1 + k]);
      patterns_.pop_back();
      has_mismatch_ |= is_budget_exhausted() || (pattern && make_formula(*pattern) != make_formula(branch));
      pattern = branch;
    }
    if (!std::exchange(has_mismatch_, outer_mismatch)) return rehash_identities(*pattern, get_identity(e));
    node_budget_ = saved_budget;
    return std::nullopt;
  }

  Polynomial print_select(const Expr& e) {
    const Polynomial selector = print(e[0]);
    if (auto pattern = find_common_pattern(e, make_formula(selector))) return *pattern;
    Polynomial sum;
    for (std::size_t k = 1; k < e->args.size(); ++k) {
      if (is_budget_exhausted()) return sum + make_polynomial(make_ellipsis(), get_identity(e));
      const Polynomial value = make_polynomial(e->first + static_cast<double>(k) - 1);
      sum = std::move(sum) +
            make_indicator(make_comparison(Op::Equal, selector, value, true), get_identity(e[0])) * print(e[k]);
    }
    return sum;
  }

  Polynomial print_lookup(const Expr& e) {
    const Polynomial table = print(e[1]);
    const Polynomial position = print(e[0]) + make_polynomial(1);
    Formula name = make_formula(table);
    if (name.kind != Formula::Kind::Name)
      return make_polynomial(make_call("element", {table, position}), get_identity(e));
    name.parts = {make_formula(position)};
    return make_polynomial(std::move(name), get_identity(e));
  }

  Polynomial print_dynamic_gather(const Expr& e) {
    constexpr Position kMaxPrintedBranches = 32;
    if (e->extent <= kMaxPrintedBranches) return print(expand_dynamic_index(e));
    const Polynomial position = print(e[0]) + make_polynomial(1 - e->first);
    return make_polynomial(make_call("element", {print(e[1]), position}), get_identity(e));
  }

  Polynomial print_scatter_add(const Expr& e) {
    const Polynomial group = make_polynomial(parse_label(options_.group_index), get_identity(e));
    const Polynomial position = print(e[0]) + make_polynomial(1 - e->first);
    const Polynomial term =
        make_indicator(make_comparison(Op::Equal, position, group, true), get_identity(e[0])) * print(e[1]);
    return make_polynomial(make_formula_node(Formula::Kind::Reduction, "sum", {make_formula(term)}), get_identity(e));
  }

  Polynomial print_concat(const Expr& e) {
    Polynomial sum;
    std::vector<Formula> seen;
    for (const Polynomial& segment : print_args(e)) {
      Formula formula = make_formula(segment);
      if (std::ranges::find(seen, formula) != seen.end()) continue;
      seen.push_back(std::move(formula));
      sum = std::move(sum) + rehash_identities(segment, mix_hash(get_identity(e), seen.size()));
    }
    return sum;
  }

  // Only one count can be called n.
  Polynomial print_count(const Expr& e) {
    if (!counted_groups_ && use_count_name_) counted_groups_ = e->index;
    const bool has_name = counted_groups_ == e->index;
    if (e->row_count == 1 && (!has_name || options_.inline_constants))
      return make_polynomial(static_cast<double>(e->index.size()));
    Formula name = make_formula_node(Formula::Kind::Name, has_name ? kCountName : "count");
    if (e->row_count > 1) name.parts = {parse_label(options_.group_index)};
    return make_polynomial(std::move(name), e->index.get_hash());
  }

  Polynomial print_reduction(const Expr& e) {
    const IndexList& groups = e->index;
    const bool is_sum = e->op == Op::Add;
    Polynomial body = print(e[0]);
    if (is_sum && e[0].is_uniform()) return print_count(e) * body;
    const bool is_scatter_only = groups.size() <= e->row_count && find_unique(groups).values.size() == groups.size();
    if (is_scatter_only) return rehash_identities(std::move(body), get_identity(e));
    const double coefficient = is_sum && body.terms.size() == 1 ? std::exchange(body.terms[0].coefficient, 1) : 1;
    Formula reduction =
        make_formula_node(Formula::Kind::Reduction, is_sum ? "sum" : get_function_name(e->op), {make_formula(body)});
    if (e->row_count > 1)
      reduction.parts.push_back(make_infix("∈", {parse_label("i"), parse_label(options_.group_index)}));
    return make_polynomial(coefficient) * make_polynomial(std::move(reduction), get_identity(e));
  }

  const PrintOptions& options_;
  bool use_count_name_;
  std::size_t node_budget_;
  std::size_t visit_budget_;  // unlike `node_budget_`, not restored after a pattern attempt
  int depth_ = 0;
  std::optional<IndexList> counted_groups_;
  bool model_uses_count_name_ = false;
  std::vector<Expr> leaves_;
  std::vector<Pattern> patterns_;
  bool has_mismatch_ = false;
};

}  // namespace

Polynomial make_polynomial(const Expr& e, const PrintOptions& options) {
  Printer printer(options, true);
  const Polynomial terms = printer.print(e);
  return printer.is_ambiguous() ? Printer(options, false).print(e) : terms;
}

Formula make_formula(const Expr& e, const PrintOptions& options) { return make_formula(make_polynomial(e, options)); }

Formula parse_label(std::string_view label) {
  label.remove_prefix(std::min(label.find_first_not_of(' '), label.size()));
  label = label.substr(0, label.find_last_not_of(' ') + 1);
  int number = 0;
  const auto [end, error] = std::from_chars(label.data(), label.data() + label.size(), number);
  if (error == std::errc() && end == label.data() + label.size()) return make_formula(make_polynomial(number));

  const std::size_t bracket_offset = label.find_first_of("[(");
  Formula unparsed = make_formula_node(Formula::Kind::Name, label);
  if (bracket_offset == std::string_view::npos || bracket_offset == 0 || label[bracket_offset] != '[') return unparsed;
  Formula name = make_formula_node(Formula::Kind::Name, label.substr(0, bracket_offset));
  int depth = 0;
  for (std::size_t offset = bracket_offset, start = bracket_offset + 1; offset < label.size(); ++offset) {
    if (label[offset] == '[' || label[offset] == '(') ++depth;
    if (label[offset] == ']' || label[offset] == ')') --depth;
    if (depth > 1 || (depth == 1 && label[offset] != ',')) continue;
    const std::string_view index = label.substr(start, offset - start);
    name.parts.push_back(parse_label(index.find_first_not_of(' ') == std::string_view::npos ? "·" : index));
    start = offset + 1;
    if (depth == 0) return start == label.size() ? name : unparsed;
  }
  return unparsed;
}

}  // namespace conjux
