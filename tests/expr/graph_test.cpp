// Simplified and compiled expressions against the reference evaluator.
#include <cmath>
#include <set>
#include <type_traits>

#include "runtime/expr/array.hpp"
#include "runtime/expr/derivative.hpp"
#include "runtime/expr/traverse.hpp"
#include "runtime/math/random.hpp"
#include "tests/catch.hpp"
#include "tests/expr/random_graph.hpp"

namespace conjux {
namespace {

using reference::Values;
using Sample = RandomGraph::Sample;

constexpr unsigned kSeedCount = 450;

Expr load_element(std::size_t address) { return make_load(IndexList::make_single(address)); }

void require_values(std::span<const double> actual, const Values& expected) {
  for (std::size_t i = 0; i < std::max(actual.size(), expected.size()); ++i) {
    const double value = actual[actual.size() == 1 ? 0 : i];
    if (reference::is_close(value, reference::get_row(expected, i), 1e-8)) continue;
    FAIL("row " << i << " is " << value << ", not " << reference::get_row(expected, i));
  }
  SUCCEED();
}

Values make_sine_values(std::size_t row_count, double centre) {
  Values values(row_count);
  for (std::size_t i = 0; i < row_count; ++i) values[i] = centre + std::sin(static_cast<double>(i));
  return values;
}

TEST_CASE("random graphs keep their values when simplified and compiled") {
  std::set<Kind> kinds;
  std::set<Op> operations;
  for (unsigned seed = 0; seed < kSeedCount; ++seed) {
    CAPTURE(seed);
    RandomGraph graph(seed, false);
    std::vector<Sample> samples;
    std::vector<Column> outputs;
    for (unsigned k = 0; k < 3; ++k) {
      const std::size_t row_count = kRowCounts[(seed + k / 2) % kRowCounts.size()];
      samples.push_back(graph.generate_column(row_count, 4));
      outputs.push_back({samples[k].e, row_count});
      require_values(reference::evaluate(samples[k].e, reference::make_state(graph.states[0])), samples[k].values[0]);
      for (const Expr& e : collect_nodes(samples[k].e)) {
        kinds.insert(e->kind);
        if (e->kind == Kind::Apply) operations.insert(e->op);
      }
    }
    for (const IndexList& varying_elements : {IndexList(), graph.varying_elements}) {
      State state = reference::make_state(graph.states[0]);
      Evaluator evaluator(Program(outputs, varying_elements), state);
      // Values prepared for another state must not persist.
      std::fill_n(state.data(), state.size(), 1.0);
      evaluator.prepare();
      evaluator.run();
      state = reference::make_state(graph.states[0]);
      evaluator.prepare();
      for (const std::size_t version : {0, 1, 0}) {
        state = reference::make_state(graph.states[version]);
        evaluator.run();
        for (std::size_t k = 0; k < samples.size(); ++k) {
          REQUIRE(evaluator[k].size() == outputs[k].size);
          require_values(evaluator[k], samples[k].values[version]);
        }
      }
    }
  }
  CHECK(kinds.size() == 9);                  // all but UniformDraw
  CHECK(operations.size() == kOpCount - 2);  // IfElse and MulAdd are rewritten to other nodes
}

TEST_CASE("substitution has the effect of changing the state") {
  for (unsigned seed = 0; seed < kSeedCount; ++seed) {
    CAPTURE(seed);
    RandomGraph graph(seed, false);
    const std::size_t row_count = kRowCounts[seed % kRowCounts.size()];
    const Sample sample = graph.generate_column(row_count, 4);
    const std::size_t element_count = graph.states[0].size();
    Values both_states = graph.states[0];
    both_states.insert(both_states.end(), graph.states[1].begin(), graph.states[1].end());
    const IndexList head = graph.varying_elements.take(IndexList::make_single(0));
    const IndexList tail = graph.varying_elements.take(IndexList::make_strided(1, graph.varying_elements.size() - 1));
    const Expr substituted = make_substitution(
        {{graph.states[1][head[0]], head}, {make_load(tail.add_offset(element_count)), tail}})(sample.e);
    require_values(evaluate({substituted, row_count}, reference::make_state(both_states)), sample.values[1]);

    const Expr folded =
        make_substitution({{make_constant(graph.states[1]), IndexList::make_identity(element_count)}})(sample.e);
    REQUIRE(folded.is_constant());
    require_values(evaluate({folded, row_count}, State()), sample.values[1]);
  }
}

TEST_CASE("rows of one class have one value") {
  for (unsigned seed = 0; seed < kSeedCount; ++seed) {
    CAPTURE(seed);
    RandomGraph graph(seed, false);
    const Sample sample = graph.generate_column(257, 2);
    const IndexList classes = compute_row_classes({&sample.e, 1}, 257);
    require_values(reference::take(sample.values[0], find_representatives(classes).take(classes)), sample.values[0]);
  }
}

TEST_CASE("an out-of-bounds selector or index gives NaN") {
  const State state = reference::make_state({0, 1, -1, 0.5, 40, kNaN, 7});
  const Expr indices = make_load(IndexList::make_identity(6));
  const Values expected{7, 8, kNaN, kNaN, kNaN, kNaN};
  require_values(evaluate({select(indices, 0, {load_element(6), 8}), 6}, state), expected);
  require_values(evaluate({select(indices, 0, {load_element(6), 8, 1, 2, 3, 4, 5}), 6}, state), expected);
  require_values(evaluate({make_lookup(indices, {make_constant({7, 8}), 2}), 6}, state), expected);
}

TEST_CASE("an infinite row affects only its own group") {
  Values values(256, 1);
  values[0] = -kInfinity;
  for (const IndexList& groups : {IndexList::make_tiled(2, 128), IndexList::repeat_each(2, 128)}) {
    const Expr sums = sum_by_group(make_load(IndexList::make_identity(256)), groups, 3);
    CHECK(evaluate({sums, 3}, reference::make_state(values)) == Values{-kInfinity, 128, 0});
  }
}

TEST_CASE("integer powers of integers are exact") {
  const State state = reference::make_state({3});
  CHECK(evaluate(pow(2, load_element(0)), state) == 8);
  CHECK(evaluate(pow(10, load_element(0)), state) == 1000);
  CHECK(evaluate(log(pow(10, 200 * load_element(0))), state) == Approx(600 * std::log(10)));
}

TEST_CASE("centred squares keep their precision far from zero") {
  constexpr std::size_t kRowCount = 200'000;
  const Values y = make_sine_values(kRowCount, 1e9);
  const Values mu{1e9 + 0.25, 1e9 - 0.5};
  for (const std::size_t size : {1, 2}) {
    const IndexList groups = IndexList::make_tiled(size, kRowCount / size);
    Values squares(size);
    for (std::size_t i = 0; i < kRowCount; ++i) squares[groups[i]] += std::pow(y[i] - mu[groups[i]], 2);
    const Values actual = evaluate({sum_by_group(square(make_constant(y) - make_load(groups)), groups, size), size},
                                   reference::make_state(mu));
    // The mean itself is accurate to half an ulp, 6e-8.
    for (std::size_t k = 0; k < size; ++k) CHECK(reference::is_close(actual[k], squares[k], 1e-7));
  }
}

TEST_CASE("the cost of a sum of squared residuals does not grow with the data") {
  const auto estimate_cost_ns = [](std::size_t row_count, std::size_t form) {
    const Expr y = make_constant(make_sine_values(row_count, 3));
    const Expr mu = load_element(0);
    const Expr sigma = load_element(1);
    const std::vector<Expr> forms{square(y - mu),
                                  (mu - y) * (mu - y) / sigma,
                                  square(1 + mu - y),
                                  -0.5 * square((y - mu) / sigma) - log(sigma),
                                  square(exp(-sigma) * (y - mu)),
                                  square((y - mu) / make_constant(make_sine_values(row_count, 2)))};
    const Expr sum = sum_rows(forms[form], row_count);
    return Program({{sum, 1}, {make_gradient(sum, IndexList::make_identity(2)), 2}}).get_cost_ns();
  };
  for (std::size_t form = 0; form < 6; ++form) CHECK(estimate_cost_ns(10'000, form) == estimate_cost_ns(100, form));
}

TEST_CASE("both tails of a logit link keep their precision when computed together") {
  Values x = make_sine_values(64, 0);
  const Values extremes{-kInfinity, -800, -40, 0, 40, 800, kInfinity, kNaN};
  std::copy(extremes.begin(), extremes.end(), x.begin());
  const State state = reference::make_state(x);
  const Expr eta = make_load(IndexList::make_identity(64));
  const std::vector<Column> outputs{
      {softplus(-eta), 64}, {softplus(eta), 64}, {inv_logit(eta), 64}, {inv_logit(-eta), 64}};
  Evaluator evaluator(Program{outputs}, state);
  evaluator.run();
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const Values expected = reference::evaluate(outputs[k].values, state);
    for (std::size_t i = 0; i < 64; ++i)
      CHECK(reference::is_close(std::log(evaluator[k][i]), std::log(expected[i]), 1e-14));
  }
}

TEST_CASE("the minimum or maximum is NaN if any row is NaN") {
  const Expr x = make_load(IndexList::make_identity(3));
  for (const Op op : {Op::Min, Op::Max}) {
    CHECK(std::isnan(evaluate(reduce(op, x, IndexList::make_repeated(0, 3), 1), reference::make_state({1, kNaN, 2}))));
  }
}

TEST_CASE("nodes that depend on no varying element are computed in prepare") {
  const Program program({{load_element(0) * sum_rows(exp(make_load(IndexList::make_strided(1, 5000))), 5000), 1}},
                        IndexList::make_single(0));
  CHECK(100 * program.get_cost_ns() < program.get_preparation_cost_ns());
}

TEST_CASE("uniform draws differ between runs and are consistent within a run") {
  const State state;
  Random random(1, 0);
  const Expr u = make_uniform_draw(1000);
  Evaluator evaluator(Program({{u, 1000}, {sum_rows(u, 1000), 1}, {take(u, IndexList::make_single(999)), 1}}), state,
                      &random);
  evaluator.run();
  const double before = evaluator[1][0];
  evaluator.run();
  CHECK(evaluator[1][0] != before);
  CHECK(std::abs(evaluator[1][0] - 500) < 5 * std::sqrt(1000.0 / 12));
  CHECK(evaluator[2][0] == evaluator[0][999]);
}

TEST_CASE("an evaluator that is moved keeps its own memory") {
  STATIC_REQUIRE(!std::is_copy_constructible_v<Evaluator>);
  const State state = reference::make_state({3});
  Evaluator evaluator(Program(), state);
  evaluator = Evaluator(Program({{square(load_element(0)), 1}}), state);
  evaluator.run();
  CHECK(evaluator[0][0] == 9);
}

TEST_CASE("a long recurrence does not overflow the stack") {
  constexpr int kStepCount = 100'000;
  const State state = reference::make_state({1, 2});
  const IndexList groups = IndexList::make_tiled(2, 2);
  Expr x = make_load(groups);
  double value = 1;
  double derivative = 1;
  for (int step = 0; step < kStepCount; ++step) {
    x = sin(x);
    derivative *= std::cos(value);
    value = std::sin(value);
  }
  const Expr first = take(x, IndexList::make_single(0));
  CHECK(evaluate(first, state) == Approx(value));
  CHECK(evaluate({sum_by_group(x, groups, 2), 2}, state)[0] == Approx(2 * value));
  CHECK(evaluate(make_gradient(first, IndexList::make_single(0)), state) == Approx(derivative));
  CHECK(evaluate(make_substitution({{load_element(0), IndexList::make_single(1)}})(take(x, IndexList::make_single(1))),
                 state) == Approx(value));
}

TEST_CASE("taking rows of a deeply shared graph takes few steps") {
  Expr x = make_load(IndexList::make_identity(3));
  for (int step = 0; step < 60; ++step) x = gather(x, IndexList({1, 2, 0})) + gather(x, IndexList({2, 0, 1}));
  CHECK(evaluate(take(x, IndexList::make_single(0)), reference::make_state({1, 1, 1})) == 0x1p60);
  CHECK(compute_row_classes({&x, 1}, 3).is_identity(3));
}

TEST_CASE("the logs along a long product take few steps") {
  const Expr growth = exp(load_element(0));
  Expr size = 1;
  Expr logs = 0;
  for (int step = 0; step < 20'000; ++step) {
    size = size * growth;
    logs += log(size);
  }
  CHECK(evaluate(logs, reference::make_state({1e-3})) == Approx(1e-3 * 20'000 * 20'001 / 2));
}

}  // namespace
}  // namespace conjux
