// Scan, DynamicGather and ScatterAdd against plain loops, and their gradients against finite differences.
#include "runtime/expr/scan.hpp"

#include <array>
#include <cmath>
#include <vector>

#include "runtime/expr/derivative.hpp"
#include "runtime/expr/dynamic_gather.hpp"
#include "runtime/expr/matrix.hpp"
#include "runtime/expr/traverse.hpp"
#include "tests/catch.hpp"
#include "tests/expr/reference.hpp"

namespace conjux {
namespace {

using reference::Values;

Expr load_parameter(std::size_t address) { return make_load(IndexList::make_single(address)); }

Values make_sine_values(std::size_t count) {
  Values values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = std::sin(static_cast<double>(i * i + 1));
  return values;
}

Expr sum_with_sine_weights(const Expr& e) {
  return sum_rows(make_constant(make_sine_values(e->row_count)) * e, e->row_count);
}

void check_values(const Expr& e, const Values& point, const Values& expected) {
  const State state = reference::make_state(point);
  const Values compiled = evaluate({e, expected.size()}, state);
  const Values naive = reference::evaluate(e, state);
  for (std::size_t row = 0; row < expected.size(); ++row) {
    CAPTURE(row, expected[row], compiled[row]);
    REQUIRE(reference::is_close(compiled[row], expected[row], 1e-12));
    REQUIRE(reference::is_close(reference::get_row(naive, row), expected[row], 1e-12));
  }
}

// First and second derivatives with respect to the first `element_count` elements.
void check_derivatives(const Expr& e, const Values& point, std::size_t element_count) {
  Expr scalar = sum_with_sine_weights(square(e));
  for (const int order : {1, 2}) {
    const Expr gradient = make_gradient(scalar, IndexList::make_identity(element_count));
    const Values actual = evaluate({gradient, element_count}, reference::make_state(point));
    for (std::size_t i = 0; i < element_count; ++i) {
      const auto evaluate_shifted = [&](double offset) {
        Values shifted = point;
        shifted[i] += offset;
        return evaluate(scalar, reference::make_state(shifted));
      };
      const double expected = (evaluate_shifted(1e-6) - evaluate_shifted(-1e-6)) / 2e-6;
      CAPTURE(order, i, actual[i], expected);
      REQUIRE(reference::is_close(actual[i], expected, 1e-5));
    }
    scalar = sum_with_sine_weights(gradient);
  }
}

Expr get_carry_rows(std::size_t row_count, std::size_t first, std::size_t count) {
  return gather(make_carry(row_count), IndexList::make_strided(first, count));
}

// x[0] = initial, and x[t] = a x[t - 1] + b for t < row_count.
Expr make_autoregression(const Expr& initial, const Expr& a, const Expr& b, std::size_t row_count) {
  const Expr later = a * get_carry_rows(row_count, 0, row_count - 1) + b;
  return make_scan(concat(std::array{Column{initial, 1}, Column{later, row_count - 1}}), row_count);
}

TEST_CASE("A scan with two lags and a nonlinear body matches its loop") {
  constexpr std::size_t kRows = 40;
  const Values point{0.3, 0.6, -0.4};
  const Values data = make_sine_values(kRows - 2);
  const Expr lag1 = get_carry_rows(kRows, 1, kRows - 2);
  const Expr later = load_parameter(1) * lag1 + load_parameter(2) * atan(get_carry_rows(kRows, 0, kRows - 2)) +
                     if_else(less(lag1, 0), make_constant(data), load_parameter(0) * sin(lag1));
  const Expr scan = make_scan(concat(std::array{Column{load_parameter(0), 2}, Column{later, kRows - 2}}), kRows);
  Values x(kRows, point[0]);
  for (std::size_t t = 2; t < kRows; ++t)
    x[t] = point[1] * x[t - 1] + point[2] * std::atan(x[t - 2]) +
           (x[t - 1] < 0 ? data[t - 2] : point[0] * std::sin(x[t - 1]));
  check_values(scan, point, x);
  check_values(take(scan, IndexList({7, 39, 7})), point, {x[7], x[39], x[7]});
  check_derivatives(scan, point, 3);
}

TEST_CASE("A backward scan of vectors may reduce, look up and call block functions") {
  constexpr std::size_t kSteps = 12;
  constexpr std::size_t kRows = 2 * (kSteps + 1);
  const Values point{0.7, -0.2, 0.3};
  const Expr next = get_carry_rows(kRows, 2, 2 * kSteps);
  const IndexList steps = IndexList::repeat_each(kSteps, 2);
  const Expr largest = gather(reduce(Op::Max, next, steps, kSteps), steps);
  const Expr bonus = make_lookup(less(next, 0.4), {make_constant({-0.25, 0.5}), 2});
  const Expr earlier = load_parameter(2) * cumulative_sum({next, {2}, kSteps}).cells - 0.1 * square(largest) + bonus;
  const Expr scan = make_scan(
      concat(std::array{Column{earlier, 2 * kSteps}, Column{make_load(IndexList::make_identity(2)), 2}}), kRows);
  Values x(kRows);
  x[kRows - 2] = point[0];
  x[kRows - 1] = point[1];
  for (std::size_t i = 2 * kSteps; i-- > 0;) {
    const double first = x[i / 2 * 2 + 2];
    const double second = x[i / 2 * 2 + 3];
    x[i] = point[2] * (i % 2 == 0 ? first : first + second) - 0.1 * std::pow(std::max(first, second), 2) +
           (x[i + 2] < 0.4 ? 0.5 : -0.25);
  }
  check_values(scan, point, x);
  check_derivatives(scan, point, 3);
}

TEST_CASE("A scan has the same few nodes at any length, and one instruction for a linear step") {
  constexpr std::size_t kRows = 200'000;
  const Expr scan = make_autoregression(0, load_parameter(0), load_parameter(1), kRows);
  CHECK(scan->scan->schedule->instructions.size() <= kRows);
  const Expr last = take(scan, IndexList::make_single(kRows - 1));
  const Expr gradient = make_gradient(last, IndexList::make_identity(2));
  CHECK(collect_nodes(gradient).size() < 50);
  // The limit is b / (1 - a).
  const State state = reference::make_state({0.75, 2});
  CHECK(reference::is_close(evaluate(last, state), 8, 1e-12));
  const Values derivatives = evaluate({gradient, 2}, state);
  CHECK(reference::is_close(derivatives[0], 32, 1e-12));
  CHECK(reference::is_close(derivatives[1], 4, 1e-12));
}

TEST_CASE("A scan of data is folded, and a cyclic one is rejected") {
  const Expr folded = make_autoregression(1, 2, 1, 10);
  REQUIRE(folded.is_constant());
  CHECK(folded.at(9) == 1023);
  CHECK_FALSE(compile_recurrence(1 + gather(make_carry(3), IndexList({1, 2, 0})), 3));
}

TEST_CASE("A dynamic gather and its scatter-add match their loops") {
  // Two groups of ten elements, then five selectors from 1.
  Values point = make_sine_values(20);
  point.insert(point.end(), {3, 10, 1, 3, 3});
  const Expr table = make_load(IndexList::make_identity(20));
  const DynamicIndex index{make_load(IndexList::make_strided(20, 5)), 1, 10, IndexList({0, 0, 1, 1, 0})};
  const Expr gathered = make_dynamic_gather(index, table);
  const Values expected{point[2], point[9], point[10], point[12], point[2]};
  check_values(gathered, point, expected);
  check_values(expand_dynamic_index(gathered), point, expected);
  check_values(take(gathered, IndexList({3, 2})), point, {point[12], point[10]});
  check_derivatives(sin(gathered) * make_constant({1, 2, 3, 4, 5}), point, 20);
  CHECK(get_gather_branch(gathered, 4) == make_load(IndexList({4, 4, 14, 14, 4})));

  const Expr sums = make_scatter_add(index, {make_constant({1, 2, 4, 8, 16}), 5}, 20);
  Values expected_sums(20);
  expected_sums[2] = 17;
  expected_sums[9] = 2;
  expected_sums[10] = 4;
  expected_sums[12] = 8;
  check_values(sums, point, expected_sums);
  check_values(expand_dynamic_index(sums), point, expected_sums);

  // An index outside its group must not address the next group.
  for (const double invalid : {0.0, 11.0, 2.5, kNaN}) {
    point[21] = invalid;
    expected_sums[9] = 0;
    check_values(gathered, point, {point[2], kNaN, point[10], point[12], point[2]});
    check_values(sums, point, expected_sums);
  }
}

TEST_CASE("The cost of a dynamic gather and its gradient does not grow with the extent") {
  const auto compute_cost_ns = [](std::size_t extent) {
    const IndexList elements = IndexList::make_identity(extent);
    const Expr selected =
        select_element({make_load(elements), {extent}}, make_load(IndexList::make_strided(extent, 10'000)));
    return Program({{make_gradient(sum_with_sine_weights(selected), elements), extent}}).get_cost_ns();
  };
  CHECK(compute_cost_ns(1000) < 1.1 * compute_cost_ns(10));
}

TEST_CASE("A list of repeated blocks is stored once and equals its expansion") {
  constexpr std::size_t kWidth = 600;
  const IndexList rows = IndexList::generate(2000, [](std::size_t i) { return i * i % 7; });
  const IndexList blocked = rows.expand_blocks(kWidth).add_offset(5);
  const IndexList plain =
      IndexList::generate(blocked.size(), [&](std::size_t i) { return rows[i / kWidth] * kWidth + i % kWidth + 5; });
  CHECK(blocked.get_stored_values().size() == 4 * kWidth);  // the squares modulo 7 are 0, 1, 2 and 4
  CHECK(blocked == plain);
  CHECK(blocked.get_max() == plain.get_max());
  CHECK(find_unique(blocked).inverse == find_unique(plain).inverse);
  CHECK(compute_block_classes(blocked, kWidth) == compute_block_classes(plain, kWidth));
  const IndexList broadcast = rows.take(IndexList::repeat_each(rows.size(), kWidth));
  CHECK(broadcast.get_stored_values() == rows);
  CHECK(broadcast == IndexList::generate(plain.size(), [&](std::size_t i) { return rows[i / kWidth]; }));
}

}  // namespace
}  // namespace conjux
