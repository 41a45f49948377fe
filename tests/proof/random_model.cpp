// Generates a small random model in two representations: source text and C++ functions.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "tests/proof/model_fragment.hpp"
#include "tests/proof/toy_distributions.hpp"

namespace conjux::toy {
namespace {

enum class Domain : std::uint8_t { Real, Positive, Probability, Binary, Label, Count, Simplex };
enum class Level : std::uint8_t { Scalar, Group, Row };

struct Variable {
  std::string name;
  Domain domain;
  Level level;
  std::size_t first_node;  // its first node
};

class ModelGenerator {
 public:
  explicit ModelGenerator(std::uint64_t seed) : random_(seed) {
    all_finite_ = draw_one_in(8);
    group_count_ = 2 + draw_index(2);
    row_count_ = draw_one_in(6) ? 36 : 2 + draw_index(4);
    leaf_weight_ = 2 + draw_index(8);
    is_conjugate_ = draw_one_in(2);
  }

  RandomModel generate_model() && {
    row_data_ =
        add_data_column("x", Level::Row, [&](std::size_t) { return (static_cast<double>(draw_index(9)) - 4) / 4; });
    group_data_ = add_data_column("c", Level::Group, [&](std::size_t k) { return static_cast<double>(k) - 0.5; });
    group_index_ = add_data_column("g", Level::Row,
                                   [&](std::size_t) { return static_cast<double>(1 + draw_index(group_count_)); });
    for (std::size_t count = 1 + draw_index(3); count > 0; --count) add_observed_variable();
    const Values values = draw_plausible_values(model_.nodes, random_);
    for (const Variable& data : observed_) {
      std::vector<std::string> elements;
      for (std::size_t k = data.first_node; k < data.first_node + get_element_count(data.level); ++k) {
        const bool is_missing = k > data.first_node && !all_finite_ && draw_one_in(4 * row_count_);
        elements.push_back(is_missing ? "NA" : fmt::format("{:.4g}", values[k]));
        if (!is_missing) model_.nodes[k].observed = std::stod(elements.back());
      }
      model_.text += fmt::format("data {} = [{}]\n", data.name, fmt::join(elements, ", "));
    }
    return std::move(model_);
  }

 private:
  std::size_t draw_index(std::size_t n) { return random_() % n; }
  bool draw_one_in(std::size_t n) { return draw_index(n) == 0; }
  // Chooses one of `count` forms. If `is_conjugate_`, only forms that admit conjugate updates and exact posteriors.
  std::size_t choose_form(std::size_t count, std::initializer_list<std::size_t> conjugate_forms) {
    return is_conjugate_ ? conjugate_forms.begin()[draw_index(conjugate_forms.size())] : draw_index(count);
  }
  Term choose_constant(std::initializer_list<double> numbers) {
    return make_constant_term(numbers.begin()[draw_index(numbers.size())]);
  }
  [[nodiscard]] std::size_t get_element_count(Level level) const {
    return level == Level::Scalar ? 1 : level == Level::Group ? group_count_ : row_count_;
  }

  Term add_data_column(const std::string& name, Level level, const std::function<double(std::size_t)>& generate_value) {
    Values values;
    while (values.size() < get_element_count(level)) values.push_back(generate_value(values.size()));
    model_.text += fmt::format("data {} = [{}]\n", name, fmt::join(values, ", "));
    return {name + "[i]", [values](const Values&, std::size_t row) { return values[row]; }};
  }

  static Term make_loop_index() {
    return {"i", [](const Values&, std::size_t row) { return static_cast<double>(row + 1); }};
  }

  static Term make_element(const Variable& variable, const Term& index) {
    return {variable.level == Level::Scalar ? variable.name : fmt::format("{}[{}]", variable.name, index.text),
            [first_node = variable.first_node, at = index.evaluate](const Values& values, std::size_t row) {
              return values[first_node + static_cast<std::size_t>(at(values, row)) - 1];
            }};
  }

  Term generate_index(Level level, Level loop_level) {
    if (level == Level::Scalar) return make_constant_term(1);
    if (level == loop_level && !draw_one_in(10)) return make_loop_index();
    if (level == loop_level)
      return TERM("{} - {}", a - b, make_constant_term(static_cast<double>(get_element_count(level) + 1)),
                  make_loop_index());
    if (level == Level::Row || draw_one_in(10))
      return make_constant_term(static_cast<double>(1 + draw_index(get_element_count(level))));
    if (loop_level == Level::Row && draw_one_in(2)) return group_index_;
    return draw_one_in(4) ? TERM("1 + {}", 1 + a, generate_term(Domain::Binary, loop_level))
                          : generate_term(Domain::Label, loop_level);
  }

  // Returns an existing latent variable, or defines a new one.
  std::optional<Variable> choose_variable(Domain domain, Level loop_level) {
    constexpr std::size_t kMaxElements = 9;
    const bool is_finite = domain == Domain::Binary || domain == Domain::Label;
    if (all_finite_ && !is_finite) return std::nullopt;
    std::vector<Variable> candidates;
    std::ranges::copy_if(latent_, std::back_inserter(candidates),
                         [&](const Variable& v) { return v.domain == domain; });
    auto level =
        static_cast<Level>(is_finite && !draw_one_in(3) ? static_cast<std::size_t>(loop_level)
                                                        : draw_index(static_cast<std::size_t>(loop_level) + 1));
    if (domain == Domain::Simplex || (level == Level::Row && row_count_ > 9)) level = Level::Group;
    if (element_count_ + get_element_count(level) <= (row_count_ > 9 ? 4 : kMaxElements) &&
        (candidates.empty() || draw_one_in(is_conjugate_ ? 4 : 2)))
      return define_variable(domain, level);
    return candidates.empty() ? std::nullopt : std::optional(candidates[draw_index(candidates.size())]);
  }

  Term generate_leaf(Domain domain, Level loop_level) {
    if (previous_ && previous_->domain == domain && !draw_one_in(4))
      return make_element(*previous_, TERM("{} - 1", a - 1, make_loop_index()));
    // The probability of a constant increases with the depth of the hierarchy.
    if (draw_index((is_conjugate_ ? 3 : 1) * depth_ + 1) == 0 || domain == Domain::Label || domain == Domain::Binary) {
      if (const auto result = choose_variable(domain, loop_level))
        return make_element(*result, generate_index(result->level, loop_level));
    }
    if (domain == Domain::Real && loop_level != Level::Scalar && draw_one_in(3))
      return loop_level == Level::Row ? row_data_ : group_data_;
    if (domain == Domain::Real) return choose_constant({0, 0, 0.5, 1});
    if (domain == Domain::Positive) return choose_constant({0.5, 1, 1, 2});
    if (domain == Domain::Probability) return choose_constant({0.3, 0.5, 0.8});
    return domain == Domain::Binary ? choose_constant({0, 1}) : choose_constant({1, 2});
  }

  Term generate_compound(Domain domain, Level loop_level) {
    const auto generate_real = [&] { return generate_term(Domain::Real, loop_level); };
    const auto generate_positive = [&] { return generate_term(Domain::Positive, loop_level); };
    const auto generate_probability = [&] { return generate_term(Domain::Probability, loop_level); };
    const auto generate_binary = [&] { return generate_term(Domain::Binary, loop_level); };
    const Term covariate = loop_level == Level::Row     ? row_data_
                           : loop_level == Level::Group ? group_data_
                                                        : make_constant_term(0.5);
    if (domain == Domain::Label || draw_one_in(all_finite_ ? 2 : 6))
      return TERM("(if {} then {} else {})", a != 0 ? b : c, generate_binary(), generate_term(domain, loop_level),
                  generate_term(domain, loop_level));
    if (domain == Domain::Count) return TERM("({} + {})", a + b, generate_leaf(domain, loop_level), generate_binary());
    if (domain == Domain::Binary) {
      switch (draw_index(6)) {
        case 0:
          return TERM("(1 - {})", 1 - a, generate_binary());
        case 1:
          return TERM("({} * {})", a * b, generate_binary(), generate_binary());
        case 2:
          return TERM("({} == {})", a == b, generate_term(Domain::Label, loop_level),
                      generate_term(Domain::Label, loop_level));
        case 3:
          return TERM("({} > {} + 0.1)", a > b + 0.1, generate_real(), covariate);
        case 4:
          return TERM("({} or {})", a != 0 || b != 0, generate_binary(), generate_binary());
        default:
          return TERM("({} <= {})", a <= b, loop_level == Level::Scalar ? make_constant_term(2) : make_loop_index(),
                      generate_term(Domain::Count, Level::Scalar));
      }
    }
    if (domain == Domain::Probability) {
      switch (choose_form(6, {0, 1})) {
        case 0:
          return TERM("(1 - {})", 1 - a, generate_probability());
        case 1:
          return TERM("({} * {})", a * b, generate_probability(), generate_probability());
        case 2:
          return TERM("Phi({} / 2)", normal_ccdf(-a / 2), generate_real());
        case 3:
          return TERM("{}^2", a * a, TERM("({})", a, generate_probability()));
        default:
          return TERM("inv_logit({})", 1 / (1 + std::exp(-a)), generate_real());
      }
    }
    if (domain == Domain::Positive) {
      switch (choose_form(8, {1, 2, 2})) {
        case 0:
          return TERM("({} + {})", a + b, generate_positive(), generate_positive());
        case 1:
          return TERM("({} * {})", a * b, generate_positive(), generate_positive());
        case 2:
          return TERM("({} * (2 + {}))", a * (2 + b), generate_positive(), covariate);
        case 3:
          return TERM("sqrt({})", std::sqrt(a), generate_positive());
        case 4:
          return TERM("(0.5 + {})", 0.5 + a, generate_term(Domain::Count, loop_level));
        case 5:
          return TERM("(3 * {})", 3 * a, generate_probability());
        default:
          return TERM("exp({} / 3)", std::exp(a / 3), generate_real());
      }
    }
    switch (choose_form(12, {0, 3, 8, 9, 9, 9})) {
      case 0:
        return TERM("({} - {})", a - b, generate_real(), generate_real());
      case 1:
        return TERM("({} * {})", a * b, generate_real(), generate_real());
      case 2:
        return TERM("({} * {})", a * b, generate_binary(), generate_real());
      case 3:
        return TERM("({} + {} * {})", a + b * c, generate_real(), generate_binary(), generate_real());
      case 4:
        return TERM("log({})", std::log(a), generate_positive());
      case 5:
        return TERM("abs({})", std::abs(a), generate_real());
      case 6:
        return TERM("max({}, {})", std::max(a, b), generate_real(), generate_real());
      case 7:
        return generate_term(static_cast<Domain>(1 + draw_index(5)), loop_level);
      case 8:
        return make_sum(choose_variable(draw_one_in(2) ? Domain::Real : Domain::Binary, loop_level));
      default:
        return TERM("({} + {} * {})", a + b * c, generate_real(), generate_real(), covariate);
    }
  }

  Term make_sum(const std::optional<Variable>& variable) {
    if (!variable) return make_constant_term(1);
    return {fmt::format("sum({})", variable->name),
            [first_node = variable->first_node, count = get_element_count(variable->level)](const Values& values,
                                                                                            std::size_t) {
              return std::reduce(&values[first_node], &values[first_node] + count);
            }};
  }

  Term generate_term(Domain domain, Level loop_level) {
    const bool is_leaf =
        nesting_ >= 3 || draw_index(leaf_weight_ + 2 * nesting_ + depth_) > (domain == Domain::Real ? 2 : 0);
    ++nesting_;
    Term result = is_leaf ? generate_leaf(domain, loop_level) : generate_compound(domain, loop_level);
    --nesting_;
    return result;
  }

  Call generate_label_distribution(Level loop_level) {
    const auto count = static_cast<double>(group_count_);
    if (const auto weights = draw_one_in(2) ? choose_variable(Domain::Simplex, loop_level) : std::nullopt) {
      return {fmt::format("Categorical({})", weights->name),
              [count, at = weights->first_node](const Values& v, std::size_t) {
                return make_categorical({v[at], v[at + 1], count > 2 ? v[at + 2] : 0}, count);
              }};
    }
    if (draw_one_in(4))
      return CALL("DiscreteUniform(1, {})", make_categorical({1 / a, 1 / a, 1 / a}, a), make_constant_term(count));
    if (group_count_ == 2)
      return CALL("Categorical([{0}, 1 - {0}])", make_categorical({a, 1 - a}, 2),
                  generate_term(Domain::Probability, loop_level));
    return CALL("Categorical([{0} / 2, 1 - {0}, {0} / 2])", make_categorical({a / 2, 1 - a, a / 2}, 3),
                generate_term(Domain::Probability, loop_level));
  }

  Call generate_distribution(Domain domain, Level loop_level, bool is_observed) {
    const auto generate_real = [&] { return generate_term(Domain::Real, loop_level); };
    const auto generate_positive = [&] { return generate_term(Domain::Positive, loop_level); };
    const auto generate_probability = [&] { return generate_term(Domain::Probability, loop_level); };
    if (domain == Domain::Label) return generate_label_distribution(loop_level);
    if (draw_one_in(12) && !is_in_conditional_) {
      is_in_conditional_ = true;
      const Term condition = generate_term(Domain::Binary, loop_level);
      const Call then_call = generate_distribution(domain, loop_level, false);
      const Call else_call = generate_distribution(domain, loop_level, false);
      is_in_conditional_ = false;
      return {fmt::format("if {} then {} else {}", condition.text, then_call.text, else_call.text),
              [=](const Values& v, std::size_t row) {
                return (condition.evaluate(v, row) != 0 ? then_call : else_call).evaluate(v, row);
              }};
    }
    if (domain == Domain::Binary) {
      return draw_one_in(3) ? CALL("Bernoulli(logit = {})", make_binomial(1, 1 / (1 + std::exp(-a))), generate_real())
                            : CALL("Bernoulli({})", make_binomial(1, a), generate_probability());
    }
    if (domain == Domain::Probability) {
      if (draw_one_in(6)) return CALL("Uniform({}, 0.9)", make_uniform(a, 0.9), choose_constant({0, 0.2}));
      return CALL("Beta({} + 1, {} + 1)", make_beta(a + 1, b + 1), generate_positive(), generate_positive());
    }
    if (domain == Domain::Count) {
      switch (choose_form(6, {0, 1, 4, 4})) {
        case 0:
          return CALL("Binomial({}, {})", make_binomial(a, b), generate_term(Domain::Count, loop_level),
                      generate_probability());
        case 1:
          return CALL("Binomial({}, {})", make_binomial(a, b), choose_constant({3, 14}), generate_probability());
        case 2:
          return CALL("NegBinomial({}, p = 0.4 + {} / 2)", make_negative_binomial(a, 0.4 + b / 2), generate_positive(),
                      generate_probability());
        case 3:
          return CALL("Truncated(Poisson({}), lower = 1, upper = 5)", make_poisson(a, 1, 5), generate_positive());
        default:
          return CALL("Poisson({})", make_poisson(a), generate_positive());
      }
    }
    if (domain == Domain::Positive) {
      switch (choose_form(11, {0, 1, 6, 8, 8})) {
        case 0:
          return CALL("InvGamma(6, 5 * {})", make_inverse_gamma(6, 5 * a), generate_positive());
        case 1:
          return CALL("InvChi2(12, {})", make_inverse_gamma(6, 6 * a), generate_positive());
        case 2:
          return CALL("LogNormal({} / 3, sd = 0.5)", make_log_normal(a / 3, 0.5), generate_real());
        case 3:
          return CALL("HalfNormal({})", make_truncated_normal(0, a, 0, kUnbounded), generate_positive());
        case 4:
          return CALL("Uniform(0.2, 0.5 + {})", make_uniform(0.2, 0.5 + a), generate_positive());
        case 5:
          return CALL("Weibull(2, scale = {})", make_weibull(2, a), generate_positive());
        case 6:
          return CALL("Exponential(scale = {})", make_gamma(1, 1 / a), generate_positive());
        case 7:
          return CALL("Gamma(2 + {}, scale = 0.4)", make_gamma(2 + a, 2.5), generate_positive());
        default:
          return CALL("Gamma(4, rate = 4 * {})", make_gamma(4, 4 * a), generate_positive());
      }
    }
    switch (choose_form(is_observed ? 14 : 13, {5, 8, 8, 11, 11})) {
      case 0:
        return CALL("StudentT(7, {}, {})", make_student_t7(a, b), generate_real(), generate_positive());
      case 1:
        return CALL("Laplace({}, {})", make_laplace(a, b), generate_real(), generate_positive());
      case 2:
        return CALL("Uniform({0} - 2, {0} + 2)", make_uniform(a - 2, a + 2), generate_real());
      case 3:
        return CALL("Truncated(Normal({}, sd = 1.5), lower = {} - 1)", make_truncated_normal(a, 1.5, b - 1, kUnbounded),
                    generate_real(), generate_real());
      case 4:
        return CALL("Truncated(Normal({}, sd = 1.5), lower = -1, upper = 2)", make_truncated_normal(a, 1.5, -1, 2),
                    generate_real());
      case 5:
      case 6:
      case 7:
        return CALL("Normal({}, sd = {})", make_normal(a, b), generate_real(), generate_positive());
      case 8:
      case 9:
      case 10:
        return CALL("Normal({}, var = {})", make_normal(a, std::sqrt(b)), generate_real(), generate_positive());
      case 11:
      case 12:
        return CALL("Normal({}, prec = {})", make_normal(a, 1 / std::sqrt(b)), generate_real(), generate_positive());
      default:
        return CALL("Censored(Normal({}, sd = {}), upper = 1)", make_censored_normal(a, b, 1), generate_real(),
                    generate_positive());
    }
  }

  void add_nodes(const Variable& variable, const Call& call, std::size_t begin_row, std::size_t end_row) {
    for (std::size_t row = begin_row; row < end_row; ++row) {
      model_.nodes.push_back({make_element(variable, make_constant_term(static_cast<double>(row + 1))).text,
                              [at = call.evaluate, row](const Values& values) { return at(values, row); }});
    }
  }

  // Writes a loop or, where it is equivalent, one vectorised statement.
  void write_statement(const Variable& variable, const Call& call, std::size_t begin_row) {
    const std::size_t count = get_element_count(variable.level);
    std::string vectorised_text = call.text;
    for (std::size_t at = 0; (at = vectorised_text.find("[i]")) != std::string::npos;) vectorised_text.erase(at, 3);
    const auto has_substring = [&](std::string_view text) { return vectorised_text.find(text) != std::string::npos; };
    if (variable.level == Level::Scalar) {
      model_.text += fmt::format("{} ~ {}\n", variable.name, call.text);
    } else if (begin_row == 0 && !has_substring("(i ") && !has_substring(" i]") && !has_substring("max(") &&
               !has_substring("([") && draw_one_in(2)) {
      model_.text += fmt::format("{}[1:{}] ~ {}\n", variable.name, count, vectorised_text);
    } else {
      model_.text += fmt::format("for i in {}:{} {{ {}[i] ~ {} }}\n", begin_row + 1, count, variable.name, call.text);
    }
  }

  void define_simplex(Variable& result) {
    const double first_concentration = 1 + static_cast<double>(draw_index(2));
    result.first_node = model_.nodes.size();
    model_.text +=
        fmt::format("{} ~ Dirichlet([{}, 2{}])\n", result.name, first_concentration, group_count_ == 2 ? "" : ", 2");
    const auto make_conditional = [first_concentration, first_node = result.first_node, last = group_count_ - 1](
                                      const Values& values, std::size_t k) {
      const double remainder = 1 - std::reduce(&values[first_node], &values[first_node] + k);
      return k == last
                 ? make_point_mass(remainder)
                 : make_scaled_beta(k == 0 ? first_concentration : 2, 2 * static_cast<double>(last - k), remainder);
    };
    add_nodes(result, {"", make_conditional}, 0, group_count_);
  }

  void define_normal_pair(Variable& result) {
    const Terms arguments{generate_term(Domain::Real, Level::Scalar), generate_term(Domain::Positive, Level::Scalar)};
    result.first_node = model_.nodes.size();
    model_.text += fmt::format("{} ~ MvNormal([{}, 0], cov = {} * [[1, 0.6], [0.6, 1]])\n", result.name,
                               arguments.a.text, arguments.b.text);
    const auto make_conditional = [arguments, first_node = result.first_node](const Values& v, std::size_t k) {
      const double sd = std::sqrt(arguments.b.evaluate(v, 0));
      return k == 0 ? make_normal(arguments.a.evaluate(v, 0), sd)
                    : make_normal(0.6 * (v[first_node] - arguments.a.evaluate(v, 0)), 0.8 * sd);
    };
    add_nodes(result, {"", make_conditional}, 0, 2);
  }

  // Each element depends on the previous one, which can be referenced only after all the parents are defined.
  void define_chain(Variable& result) {
    const Call initial_call = generate_distribution(result.domain, Level::Scalar, false);
    const std::size_t saved_element_count = std::exchange(element_count_, 1000);
    result.first_node = model_.nodes.size();
    previous_ = result;
    const Call transition_call = generate_distribution(result.domain, result.level, false);
    element_count_ = saved_element_count;
    model_.text += fmt::format("{}[1] ~ {}\n", result.name, initial_call.text);
    write_statement(result, transition_call, 1);
    add_nodes(result, initial_call, 0, 1);
    add_nodes(result, transition_call, 1, get_element_count(result.level));
  }

  Variable define_variable(Domain domain, Level level, bool is_observed = false) {
    Variable result{fmt::format("{}{}", is_observed ? 'y' : "mspbznw"[static_cast<std::size_t>(domain)], ++name_count_),
                    domain, level, 0};
    const auto saved_context = std::tuple(std::exchange(previous_, {}), std::exchange(nesting_, 0), depth_);
    depth_ += is_observed ? 0 : 1;
    element_count_ += is_observed ? 0 : get_element_count(level);
    if (domain == Domain::Simplex) {
      define_simplex(result);
    } else if (domain == Domain::Real && get_element_count(level) == 2 && draw_one_in(3)) {
      define_normal_pair(result);
    } else if (level != Level::Scalar && get_element_count(level) < 9 && draw_one_in(is_observed ? 10 : 3)) {
      define_chain(result);
    } else {
      const Call call = generate_distribution(domain, level, is_observed);
      result.first_node = model_.nodes.size();
      write_statement(result, call, 0);
      add_nodes(result, call, 0, get_element_count(level));
    }
    std::tie(previous_, nesting_, depth_) = saved_context;
    (is_observed ? observed_ : latent_).push_back(result);
    return result;
  }

  void add_observed_variable() {
    constexpr std::array kDomains{Domain::Real,  Domain::Real,   Domain::Real,     Domain::Real,        Domain::Count,
                                  Domain::Count, Domain::Binary, Domain::Positive, Domain::Probability, Domain::Label};
    define_variable(kDomains[draw_index(kDomains.size())],
                    observed_.empty() || draw_one_in(3) ? Level::Row : Level::Group, true);
  }

  std::mt19937_64 random_;
  RandomModel model_;
  bool all_finite_ = false;
  bool is_conjugate_ = false;
  std::size_t group_count_ = 0;
  std::size_t row_count_ = 0;
  std::size_t leaf_weight_ = 0;  // smaller values give more compound terms
  Term row_data_;
  Term group_data_;
  Term group_index_;
  std::vector<Variable> latent_;
  std::vector<Variable> observed_;
  std::optional<Variable> previous_;  // the chain that is being defined
  std::size_t name_count_ = 0;
  std::size_t element_count_ = 0;
  std::size_t depth_ = 0;           // of the hierarchy
  std::size_t nesting_ = 0;         // of the term
  bool is_in_conditional_ = false;  // inside an if between two distributions
};

}  // namespace

RandomModel generate_random_model(std::uint64_t seed) {
  for (seed *= 100;; ++seed) {
    RandomModel model = ModelGenerator(seed).generate_model();
    const auto is_parameter = [](const Node& node) { return node.name[0] != 'y'; };
    const auto is_extreme = [](const Node& node) { return !(std::abs(node.observed.value_or(0)) < 1e3); };
    if (std::ranges::any_of(model.nodes, is_parameter) && std::ranges::none_of(model.nodes, is_extreme)) return model;
  }
}

}  // namespace conjux::toy
