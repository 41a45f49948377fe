// Gradients against finite differences, and matrix functions against their definitions.
#include "runtime/expr/derivative.hpp"

#include <cmath>
#include <functional>

#include "runtime/expr/matrix.hpp"
#include "tests/catch.hpp"
#include "tests/expr/random_graph.hpp"

namespace conjux {
namespace {

using reference::Values;

Expr load_scalar(std::size_t address) { return make_load(IndexList::make_single(address)); }

Values make_irregular_values(std::size_t count) {
  Values values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = std::sin(static_cast<double>(i * i + 1));
  return values;
}

// A scalar that depends on every row.
Expr make_weighted_sum(const Expr& e, std::size_t row_count) {
  return sum_rows(make_constant(make_irregular_values(row_count)) * e, row_count);
}

void require_gradient(const Expr& scalar, const IndexList& elements, const Values& point, double tolerance) {
  State state = reference::make_state(point);
  const Values actual = evaluate({make_gradient(scalar, elements), elements.size()}, state);
  Evaluator evaluator(Program({{scalar, 1}}), state);
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const auto evaluate_shifted = [&](double offset) {
      state[elements[i]] = point[elements[i]] + offset;
      evaluator.run();
      const double value = evaluator[0][0];
      state[elements[i]] = point[elements[i]];
      return value;
    };
    // A large step may cross a non-differentiable point, and a small one is dominated by rounding error.
    const auto matches_difference = [&](double step) {
      return reference::is_close(actual[i], (evaluate_shifted(step) - evaluate_shifted(-step)) / (2 * step), tolerance);
    };
    CAPTURE(i, actual[i], (evaluate_shifted(1e-5) - evaluate_shifted(-1e-5)) / 2e-5);
    REQUIRE(std::isfinite(actual[i]));
    REQUIRE((matches_difference(1e-5) || matches_difference(1e-3) || matches_difference(1e-4) ||
             matches_difference(1e-6) || matches_difference(1e-7)));
  }
}

void require_first_and_second_derivatives(const Expr& scalar, const IndexList& elements, const Values& point,
                                          double second_tolerance = 1e-5) {
  require_gradient(scalar, elements, point, 1e-5);
  INFO("second order");
  require_gradient(make_weighted_sum(make_gradient(scalar, elements), elements.size()), elements, point,
                   second_tolerance);
}

Array load_matrices(std::size_t first, std::size_t m, std::size_t n, std::size_t row_count) {
  return {make_load(IndexList::make_strided(first, row_count * m * n)), {m, n}, row_count};
}

Array make_positive_definite(std::size_t size, std::size_t row_count) {
  Values identity(size * size);
  for (std::size_t i = 0; i < size; ++i) identity[i * size + i] = 1;
  const Array root = load_matrices(0, size, size, row_count);
  return map(matmul(root, transpose(root)), {make_constant(identity), {size, size}}, std::plus<>());
}

Values evaluate_array(const Array& a, const Values& point) {
  return evaluate(a.to_column(), reference::make_state(point));
}

void require_close(const Values& actual, const Values& expected) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) REQUIRE(actual[i] == Approx(expected[i]).margin(1e-10));
}

TEST_CASE("first and second derivatives of random graphs match finite differences") {
  const IndexList elements({0, 1, 2, 3, 5, 11, 8, 200});
  for (unsigned seed = 0; seed < 450; ++seed) {
    CAPTURE(seed);
    RandomGraph graph(seed, true);
    const std::size_t row_count = kRowCounts[seed % kRowCounts.size()];
    // Some first derivatives are finite differences, so the second derivatives are less accurate.
    require_first_and_second_derivatives(make_weighted_sum(graph.generate_column(row_count, 3).e, row_count), elements,
                                         graph.states[0], 2e-3);
  }
}

TEST_CASE("rows that tie for an extremum count once") {
  const Expr largest = reduce(Op::Max, exp(make_load(IndexList({0, 1, 0, 0}))), IndexList::make_repeated(0, 4), 1);
  require_close(evaluate({make_gradient(largest, IndexList::make_identity(2)), 2}, reference::make_state({2, 1})),
                {std::exp(2), 0});
}

TEST_CASE("a mixture term with negligible weight keeps its derivative") {
  const Expr mixture = log_add_exp(load_scalar(0), log(load_scalar(1)));
  CHECK(evaluate(make_gradient(mixture, IndexList::make_single(1)), reference::make_state({0, 1e-20})) == Approx(1));
}

TEST_CASE("an unselected branch affects neither values nor derivatives") {
  const Values point{-1, 0, 2, -3, 0, 0, 0, 0};
  const IndexList elements = IndexList::make_identity(point.size());
  const Expr x = make_load(IndexList::make_identity(4));
  const Array singular = load_matrices(4, 2, 2, 1);
  const std::vector<Expr> invalid{log(x),
                                  sqrt(x) * x,
                                  x / (x - abs(x)) * less(x, 1) + 1 / x,
                                  exp(-1000 * x),
                                  less(x, 1) * log(load_scalar(0)),
                                  less(x, 1) * sum(inverse(singular)),
                                  less(x, 1) * log_det(singular),
                                  less(x, 1) * sum(cholesky(singular))};
  for (std::size_t k = 0; k < invalid.size(); ++k) {
    CAPTURE(k);
    const Expr sum = sum_rows(sin(if_else(less(5, x), invalid[k], square(x))), 4);
    CHECK(evaluate(sum, reference::make_state(point)) == Approx(std::sin(1) + std::sin(4) + std::sin(9)));
    require_first_and_second_derivatives(sum, elements, point);
  }
}

TEST_CASE("matrix products follow their definition") {
  const Values point = make_irregular_values(2000);
  const std::vector<std::array<std::size_t, 4>> cases{{1, 1, 1, 1}, {2, 3, 4, 1},  {2, 3, 1, 5},   {5, 6, 7, 1},
                                                      {5, 5, 5, 3}, {1, 40, 1, 1}, {3, 300, 1, 1}, {50, 9, 1, 2}};
  for (const auto& sizes : cases) {
    const auto [m, k, n, row_count] = sizes;
    CAPTURE(sizes);
    Values expected(row_count * m * n);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      for (std::size_t j = 0; j < k; ++j) expected[i] += point[i / n * k + j] * point[1000 + j * n + i % n];
    }
    const Array product = matmul(load_matrices(0, m, k, row_count), load_matrices(1000, k, n, 1));
    require_close(evaluate_array(product, point), expected);
    const IndexList elements({0, 1, 4, 1000, 1002});
    require_first_and_second_derivatives(make_weighted_sum(sin(product.cells), expected.size()), elements, point);
    require_first_and_second_derivatives(
        make_weighted_sum(sin(take_rows(product, IndexList::make_single(0)).cells), m * n), elements, point);
  }
}

TEST_CASE("matrix functions match their definitions and have correct derivatives") {
  const std::size_t size = GENERATE(1, 2, 3, 6);
  const std::size_t row_count = GENERATE(1, 3);
  CAPTURE(size, row_count);
  const Values point = make_irregular_values(200);
  const Array base_matrix = make_positive_definite(size, row_count);
  const Array switched = base_matrix.with_values(if_else(less(load_scalar(199), 2), base_matrix.cells, 1));
  const Array x{make_load(IndexList::make_strided(150, row_count * size)), {size}, row_count};
  for (const Array& a : {base_matrix, base_matrix.with_values(exp(load_scalar(1)) * base_matrix.cells), switched}) {
    const Array lower = cholesky(a);
    const Array pivots = diagonal(lower);
    require_close(evaluate_array(matmul(lower, transpose(lower)), point), evaluate_array(a, point));
    require_close(evaluate_array(matmul(inverse(a), matmul(a, x)), point), evaluate_array(x, point));
    require_close(evaluate_array({log_det(a), {}, row_count}, point),
                  evaluate_array({2 * sum(pivots.with_values(log(pivots.cells))), {}, row_count}, point));
    require_close(evaluate_array({quadratic_form(x, a), {}, row_count}, point),
                  evaluate_array(matmul(x, matmul(a, x)), point));
    const Expr mixed = make_weighted_sum(lower.cells + inverse(a).cells, row_count * size * size) +
                       make_weighted_sum(log_det(a) + quadratic_form(x, inverse(a)), row_count);
    require_first_and_second_derivatives(mixed, IndexList({0, 1, 3, 8, 40, 150, 151}), point);
  }
  const Array general = load_matrices(0, size, size, row_count);
  require_close(evaluate_array(matmul(inverse(general), matmul(general, x)), point), evaluate_array(x, point));
  require_first_and_second_derivatives(make_weighted_sum(inverse(general).cells, row_count * size * size),
                                       IndexList::make_identity(4), point, 1e-4);
}

TEST_CASE("vector functions work within each row") {
  const Values point{3, 1, 2, -1, 5, 0, 2, 1};
  const Array a{make_load(IndexList::make_identity(6)), {3}, 2};
  require_close(evaluate_array(sort_elements(a), point), {1, 2, 3, -1, 0, 5});
  require_close(evaluate_array(argsort(a), point), {2, 3, 1, 1, 3, 2});
  require_close(evaluate_array(make_scalar(select_element(a, make_load(IndexList::make_strided(6, 2)))), point),
                {2, 5});
  require_close(evaluate_array(make_scalar(select_element(a, make_constant({1, 0}))), point), {1, -1});
  require_close(evaluate_array(concatenate_arrays(std::array{a, make_scalar(load_scalar(7))}), point),
                {3, 1, 2, 1, -1, 5, 0, 1});
  require_close(evaluate_array(make_scalar(log_sum_exp(a)), point),
                {std::log(std::exp(3) + std::exp(1) + std::exp(2)), std::log(std::exp(-1) + std::exp(5) + 1)});
  require_first_and_second_derivatives(make_weighted_sum(sin(sort_elements(a).cells), 6) + sum_rows(log_sum_exp(a), 2),
                                       IndexList::make_identity(6), point);
}

}  // namespace
}  // namespace conjux
