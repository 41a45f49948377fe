// Sums of products of formulas, simplified as they are combined.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/types/formula.hpp"

namespace conjux {

struct Summand;

struct Multiplicand {
  Formula base;
  std::size_t identity = 0;    // distinguishes factors that print identically
  double power = 1;            // an integer
  std::vector<Summand> terms;  // of a base that is a sum
};

struct Summand {
  double coefficient = 1;
  std::vector<Multiplicand> factors;
};

// A sum; zero if `terms` is empty.
struct Polynomial {
  std::vector<Summand> terms;
  std::size_t identity = 0;  // used if the sum becomes a factor
};

Polynomial make_polynomial(double number);
Polynomial make_polynomial(Formula formula, std::size_t identity);

Polynomial operator+(Polynomial a, const Polynomial& b);
Polynomial operator-(Polynomial a, const Polynomial& b);
// Products of sums are not expanded.
Polynomial operator*(const Polynomial& a, const Polynomial& b);
// Clears coefficients of 1/2, and a divisor common to every term of `b`.
Polynomial operator/(const Polynomial& a, const Polynomial& b);
Polynomial raise_to_power(const Polynomial& base, double integer_power);

Formula make_formula(const Polynomial& sum);

Formula make_infix(std::string symbol, std::vector<Formula> parts);
// "…", the placeholder for omitted terms.
Formula make_ellipsis();

}  // namespace conjux
