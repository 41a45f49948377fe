// Fragments of model source, each with an equivalent C++ function.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>
#include <string_view>

#include "tests/proof/brute_force.hpp"

namespace conjux::toy {

// Source text, and a function that evaluates it with the loop variable i equal to `row` + 1.
template <class Result>
struct ModelFragment {
  std::string text;
  std::function<Result(const Values&, std::size_t row)> evaluate;
};
using Term = ModelFragment<double>;
using Call = ModelFragment<Distribution>;

inline Term make_constant_term(double x) {
  return {fmt::format("{}", x), [x](const Values&, std::size_t) { return x; }};
}

// Brace initialisation fixes the evaluation order, and so the order of the random draws.
struct Terms {
  Term a;
  Term b = make_constant_term(0);
  Term c = make_constant_term(0);
};

template <class Result>
ModelFragment<Result> make_fragment(std::string_view format_string, Result (*function)(double, double, double),
                                    const Terms& terms) {
  return {fmt::format(fmt::runtime(format_string), terms.a.text, terms.b.text, terms.c.text),
          [=](const Values& v, std::size_t row) {
            return function(terms.a.evaluate(v, row), terms.b.evaluate(v, row), terms.c.evaluate(v, row));
          }};
}

// `format_string` is the text, with {} for each of up to three terms, and `print_override` is the same in C++, where
// they are a, b, c.
#define TERM(form, meaning, ...)                                                     \
  make_fragment<double>(form,                                                        \
                        []([[maybe_unused]] double a, [[maybe_unused]] double b,     \
                           [[maybe_unused]] double c) -> double { return meaning; }, \
                        {__VA_ARGS__})
#define CALL(form, meaning, ...)                                                                                     \
  make_fragment<Distribution>(                                                                                       \
      form, []([[maybe_unused]] double a, [[maybe_unused]] double b, [[maybe_unused]] double c) { return meaning; }, \
      {__VA_ARGS__})

}  // namespace conjux::toy
