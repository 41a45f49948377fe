#include "runtime/expr/polynomial.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/expr/index_list.hpp"

namespace conjux {
namespace {

Formula make_number(double value) { return {.kind = Formula::Kind::Number, .number = value}; }

bool has_same_base(const Multiplicand& a, const Multiplicand& b) {
  return a.identity == b.identity && a.base == b.base;
}

bool are_like_terms(const Summand& a, const Summand& b) {
  return std::is_permutation(
      a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
      [](const Multiplicand& x, const Multiplicand& y) { return has_same_base(x, y) && x.power == y.power; });
}

bool is_number(const Polynomial& sum) { return sum.terms.size() == 1 && sum.terms[0].factors.empty(); }

bool is_elided(const Summand& term) { return term.factors.size() == 1 && term.factors[0].base == make_ellipsis(); }

Polynomial scale_polynomial(Polynomial sum, double factor) {
  for (Summand& term : sum.terms) term.coefficient *= factor;
  sum.identity = mix_hash(sum.identity, std::hash<double>{}(factor));
  return sum;
}

auto count_explicit_coefficients(const Polynomial& sum) {
  return std::ranges::count_if(
      sum.terms, [](const Summand& term) { return !term.factors.empty() && std::abs(term.coefficient) != 1; });
}

Summand to_term(const Polynomial& sum) {
  if (sum.terms.empty()) return {0};
  if (sum.terms.size() == 1) return sum.terms[0];
  const bool is_negative = std::ranges::all_of(sum.terms, [](const Summand& term) { return term.coefficient < 0; });
  const Polynomial inner = is_negative ? scale_polynomial(sum, -1) : sum;
  return {is_negative ? -1.0 : 1.0, {{make_formula(inner), inner.identity, 1, inner.terms}}};
}

// A coefficient is distributed over a sum unless that increases the number of explicit coefficients.
Polynomial from_term(Summand term) {
  if (term.coefficient == 0) return {};
  if (term.factors.size() == 1 && term.factors[0].power == 1 && !term.factors[0].terms.empty()) {
    const Polynomial inner{term.factors[0].terms, term.factors[0].identity};
    Polynomial distributed = scale_polynomial(inner, term.coefficient);
    if (std::isfinite(term.coefficient) &&
        count_explicit_coefficients(distributed) <= count_explicit_coefficients(inner))
      return distributed;
  }
  return {{std::move(term)}};
}

Formula join_infix(const char* symbol, std::vector<Formula> parts) {
  return parts.size() == 1 ? std::move(parts[0]) : make_infix(symbol, std::move(parts));
}

// The formula of `term` without its sign.
Formula make_magnitude_formula(const Summand& term) {
  constexpr double kMaxDivisor = 1e6;
  const double magnitude = std::abs(term.coefficient);
  const bool is_decimal = std::abs(std::remainder(magnitude * kMaxDivisor, 1)) < 1e-6;
  const double divisor = std::round(1 / magnitude);
  const bool is_unit_fraction = divisor > 1 && divisor <= kMaxDivisor && std::abs(magnitude * divisor - 1) < 1e-15;
  if (term.factors.empty() && (is_decimal || !is_unit_fraction)) return make_number(magnitude);
  std::vector<Formula> numerator;
  std::vector<Formula> denominator;
  if (is_unit_fraction) {
    denominator.push_back(make_number(divisor));
  } else if (magnitude != 1) {
    numerator.push_back(make_number(magnitude));
  }
  // A summation comes last, where it needs no parentheses.
  std::vector<Multiplicand> factors = term.factors;
  std::stable_partition(factors.begin(), factors.end(),
                        [](const Multiplicand& factor) { return factor.base.kind != Formula::Kind::Reduction; });
  for (const Multiplicand& factor : factors) {
    const double power = std::abs(factor.power);
    (factor.power > 0 ? numerator : denominator)
        .push_back(power == 1 ? factor.base : make_infix("^", {factor.base, make_number(power)}));
  }
  Formula numerator_formula = numerator.empty() ? make_number(1) : join_infix("*", std::move(numerator));
  return denominator.empty() ? numerator_formula
                             : make_infix("/", {std::move(numerator_formula), join_infix("*", std::move(denominator))});
}

}  // namespace

Polynomial make_polynomial(double number) { return from_term({number}); }

Polynomial make_polynomial(Formula formula, std::size_t identity) {
  return {{Summand{1, {{std::move(formula), identity}}}}, identity};
}

Polynomial operator+(Polynomial a, const Polynomial& b) {
  for (const Summand& term : b.terms) {
    const auto match = std::ranges::find_if(a.terms, [&](const Summand& other) { return are_like_terms(term, other); });
    if (match == a.terms.end()) {
      a.terms.push_back(term);
    } else if ((match->coefficient += term.coefficient) == 0) {
      a.terms.erase(match);
    }
  }
  a.identity = mix_hash(mix_hash(1, a.identity), b.identity);
  return a;
}

Polynomial operator-(Polynomial a, const Polynomial& b) { return std::move(a) + scale_polynomial(b, -1); }

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  if (a.terms.empty() || b.terms.empty()) return {};
  if (is_number(a) && std::abs(a.terms[0].coefficient) == 1) return scale_polynomial(b, a.terms[0].coefficient);
  Summand product = to_term(a);
  Summand other = to_term(b);
  product.coefficient *= other.coefficient;
  for (Multiplicand& factor : other.factors) {
    const auto match =
        std::ranges::find_if(product.factors, [&](const Multiplicand& f) { return has_same_base(f, factor); });
    if (match == product.factors.end()) {
      product.factors.push_back(std::move(factor));
    } else if ((match->power += factor.power) == 0) {
      product.factors.erase(match);
    }
  }
  return from_term(std::move(product));
}

Polynomial operator/(const Polynomial& a, const Polynomial& b) {
  for (const Multiplicand& factor : b.terms.size() > 1 ? b.terms[0].factors : std::vector<Multiplicand>()) {
    const auto has_factor = [&](const Summand& term) {
      return std::ranges::any_of(term.factors,
                                 [&](const auto& f) { return has_same_base(f, factor) && f.power == factor.power; });
    };
    if (factor.power > 0 || !std::ranges::all_of(b.terms, has_factor)) continue;
    const auto clear_denominator = [multiplier = raise_to_power({{Summand{1, {factor}}}}, -1)](const Polynomial& sum) {
      Polynomial result;
      for (const Summand& term : sum.terms) result = std::move(result) + Polynomial{{term}} * multiplier;
      return result;
    };
    return clear_denominator(a) / clear_denominator(b);
  }
  const auto is_half = [](const Summand& term) { return term.factors.empty() || std::abs(term.coefficient) == 0.5; };
  const bool should_double = a.terms.size() > 1 && b.terms.size() > 1 && std::ranges::all_of(b.terms, is_half);
  return should_double ? scale_polynomial(a, 2) * raise_to_power(scale_polynomial(b, 2), -1)
                       : a * raise_to_power(b, -1);
}

Polynomial raise_to_power(const Polynomial& base, double integer_power) {
  if (integer_power == 0) return make_polynomial(1);
  Summand term = to_term(base);
  term.coefficient = std::pow(term.coefficient, integer_power);
  for (Multiplicand& factor : term.factors) factor.power *= integer_power;
  return from_term(std::move(term));
}

Formula make_formula(const Polynomial& sum) {
  std::vector<const Summand*> order;
  for (const Summand& term : sum.terms) {
    if (order.empty() || !is_elided(term) || !is_elided(*order.back())) order.push_back(&term);
  }
  if (order.empty()) return make_number(0);
  // The constant term comes last, unless it avoids a leading minus: x + 1, but 1 - x.
  std::stable_partition(order.begin(), order.end(), [](const Summand* term) { return !term->factors.empty(); });
  const auto leading_term = std::ranges::find_if(order, [](const Summand* term) { return term->coefficient > 0; });
  if (leading_term != order.end()) std::rotate(order.begin(), leading_term, leading_term + 1);

  Formula result = make_magnitude_formula(*order[0]);
  if (order[0]->coefficient < 0) {
    result = order[0]->factors.empty() ? make_number(order[0]->coefficient)
                                       : Formula{.kind = Formula::Kind::Negation, .parts = {std::move(result)}};
  }
  for (std::size_t i = 1; i < order.size(); ++i) {
    const std::string sign = order[i]->coefficient < 0 ? "-" : "+";
    if (i == 1 || result.text != sign) result = make_infix(sign, {std::move(result)});
    result.parts.push_back(make_magnitude_formula(*order[i]));
  }
  return result;
}

Formula make_infix(std::string symbol, std::vector<Formula> parts) {
  return {.kind = Formula::Kind::Infix, .text = std::move(symbol), .parts = std::move(parts)};
}

Formula make_ellipsis() { return {.kind = Formula::Kind::Text, .text = "…"}; }

}  // namespace conjux
