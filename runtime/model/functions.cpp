#include "runtime/model/functions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "lang/error.hpp"
#include "runtime/expr/gamma_functions.hpp"
#include "runtime/expr/matrix.hpp"
#include "runtime/expr/rounding.hpp"
#include "runtime/model/interpreter.hpp"

namespace conjux {
namespace {

using Operands = std::span<const Expr>;
using Arrays = std::span<const Array>;
constexpr std::size_t kVariadic = 0;

struct ElementwiseFunction {
  std::size_t arity;
  Expr (*function)(Operands);
};

struct ArrayFunction {
  std::size_t arity;
  Array (*function)(Arrays, const Span&);
};

Expr sign(const Expr& x) { return less(0, x) - less(x, 0); }

// floor(x + 0.5) is wrong where the sum rounds up.
Expr round_half_up(const Expr& x) { return floor(x) + less_equal(0.5, x - floor(x)); }

// Exact for data that are powers of ten, so that it can be rounded down.
Expr log10(const Expr& x) {
  Expr quotient = log(x) / std::numbers::ln10;
  if (!x.is_constant()) return quotient;
  const Expr nearest = round_half_up(quotient);
  return if_else(less(abs(quotient - nearest), 4e-16 * abs(nearest)), nearest, quotient);
}

const std::map<std::string, ElementwiseFunction>& get_elementwise_functions() {
  static const std::map<std::string, ElementwiseFunction> kTable{
      {"+", {2, [](Operands a) { return a[0] + a[1]; }}},
      {"-", {2, [](Operands a) { return a[0] - a[1]; }}},
      {"*", {2, [](Operands a) { return a[0] * a[1]; }}},
      {"/", {2, [](Operands a) { return a[0] / a[1]; }}},
      {"^", {2, [](Operands a) { return pow(a[0], a[1]); }}},
      {"%", {2, [](Operands a) { return a[0] - a[1] * floor(a[0] / a[1]); }}},
      {"neg", {1, [](Operands a) { return -a[0]; }}},
      {"<", {2, [](Operands a) { return less(a[0], a[1]); }}},
      {"<=", {2, [](Operands a) { return less_equal(a[0], a[1]); }}},
      {">", {2, [](Operands a) { return less(a[1], a[0]); }}},
      {">=", {2, [](Operands a) { return less_equal(a[1], a[0]); }}},
      {"==", {2, [](Operands a) { return equal(a[0], a[1]); }}},
      {"!=", {2, [](Operands a) { return 1 - equal(a[0], a[1]); }}},
      {"near", {2, [](Operands a) { return less(abs(a[0] - a[1]), 0x1p-26); }}},
      {"equals", {2, [](Operands a) { return less(abs(a[0] - a[1]), 0x1p-48); }}},  // 16 machine epsilons
      {"and", {2, [](Operands a) { return min(to_boolean(a[0]), to_boolean(a[1])); }}},
      {"or", {2, [](Operands a) { return max(to_boolean(a[0]), to_boolean(a[1])); }}},
      {"not", {1, [](Operands a) { return equal(a[0], 0); }}},
      {"exp", {1, [](Operands a) { return exp(a[0]); }}},
      {"expm1", {1, [](Operands a) { return expm1(a[0]); }}},
      {"log", {1, [](Operands a) { return log(a[0]); }}},
      {"log1p", {1, [](Operands a) { return log1p(a[0]); }}},
      {"log10", {1, [](Operands a) { return log10(a[0]); }}},
      {"sqrt", {1, [](Operands a) { return sqrt(a[0]); }}},
      {"abs", {1, [](Operands a) { return abs(a[0]); }}},
      {"logit", {1, [](Operands a) { return logit(a[0]); }}},
      {"inv_logit", {1, [](Operands a) { return inv_logit(a[0]); }}},
      {"cloglog", {1, [](Operands a) { return log(-log1p(-a[0])); }}},
      {"inv_cloglog", {1, [](Operands a) { return -expm1(-exp(a[0])); }}},
      {"Phi", {1, [](Operands a) { return normal_cdf(a[0]); }}},
      {"log_Phi", {1, [](Operands a) { return apply(Op::LogPhi, {a[0]}); }}},
      {"probit", {1, [](Operands a) { return apply(Op::Probit, {a[0]}); }}},
      {"softplus", {1, [](Operands a) { return softplus(a[0]); }}},
      {"log_add_exp", {2, [](Operands a) { return log_add_exp(a[0], a[1]); }}},
      {"lgamma", {1, [](Operands a) { return lgamma(a[0]); }}},
      {"digamma", {1, [](Operands a) { return apply(Op::Digamma, {a[0]}); }}},
      {"lbeta", {2, [](Operands a) { return stable_log_beta(a[0], a[1]); }}},
      {"lchoose", {2, [](Operands a) { return stable_log_choose(a[0], a[1]); }}},
      {"log_bessel_i0", {1, [](Operands a) { return apply(Op::LogBesselI0, {a[0]}); }}},
      {"floor", {1, [](Operands a) { return floor(a[0]); }}},
      {"ceil", {1, [](Operands a) { return ceil(a[0]); }}},
      {"round", {1, [](Operands a) { return sign(a[0]) * round_half_up(abs(a[0])); }}},
      {"round_to", {2, [](Operands a) { return round_to_digits(a[0], a[1]); }}},
      {"trunc", {1, [](Operands a) { return sign(a[0]) * floor(abs(a[0])); }}},
      {"sign", {1, [](Operands a) { return sign(a[0]); }}},
      {"sin", {1, [](Operands a) { return sin(a[0]); }}},
      {"cos", {1, [](Operands a) { return cos(a[0]); }}},
      {"tan", {1, [](Operands a) { return sin(a[0]) / cos(a[0]); }}},
      {"asin", {1, [](Operands a) { return apply(Op::Asin, {a[0]}); }}},
      {"acos", {1, [](Operands a) { return 2 * atan(sqrt((1 - a[0]) / (1 + a[0]))); }}},
      {"atan", {1, [](Operands a) { return atan(a[0]); }}},
      {"sinh", {1, [](Operands a) { return 0.5 * (expm1(a[0]) - expm1(-a[0])); }}},
      {"cosh", {1, [](Operands a) { return 0.5 * (exp(a[0]) + exp(-a[0])); }}},
      {"tanh", {1, [](Operands a) { return apply(Op::Tanh, {a[0]}); }}},
      {"asinh", {1, [](Operands a) { return apply(Op::Asinh, {a[0]}); }}},
      {"acosh", {1, [](Operands a) { return 2 * apply(Op::Asinh, {sqrt(0.5 * (a[0] - 1))}); }}},
      {"atanh", {1, [](Operands a) { return 0.5 * (log1p(a[0]) - log1p(-a[0])); }}},
  };
  return kTable;
}

Array reduce_all(Op op, Arrays arrays) {
  Expr result = reduce(op, arrays[0]);
  for (const Array& a : arrays.subspan(1)) result = apply(op, {result, reduce(op, a)});
  return make_scalar(result);
}

Array product(Arrays arrays, const Span&) {
  Expr result = 1;
  for (const Array& a : arrays) {
    for (std::size_t j = 0; j < a.size(); ++j) result = result * a.get_element(j);
  }
  return make_scalar(result);
}

Array mean(const Array& a) { return make_scalar(sum(a) / static_cast<double>(a.size())); }

Array variance(const Array& a) {
  const Array squares = map(a, mean(a), [](const Expr& x, const Expr& centre) { return square(x - centre); });
  return make_scalar(sum(squares) / (static_cast<double>(a.size()) - 1));
}

const Array& require_nonempty(const Array& a, const Span& location) {
  if (a.size() == 0) throw Error(location, "this needs at least one value, but the array is empty");
  return a;
}

Array require_square_matrix(const Array& a, const Span& location) {
  if (a.size() == 1) return {a.cells, {1, 1}, a.row_count};
  if (a.shape.size() != 2 || a.shape[0] != a.shape[1] || a.size() == 0) {
    throw Error(location, fmt::format("this needs a square matrix, not {}", describe_shape(a.shape)));
  }
  return a;
}

Array multiply_matrices(Arrays a, const Span& location) {
  const auto is_vector_or_matrix = [](const Array& x) { return x.shape.size() <= 2; };
  const std::size_t left_column_count = a[0].shape.empty() ? 1 : a[0].shape.back();
  const std::size_t right_row_count = a[1].shape.empty() ? 1 : a[1].shape.front();
  if (!is_vector_or_matrix(a[0]) || !is_vector_or_matrix(a[1]) || left_column_count != right_row_count) {
    throw Error(location,
                fmt::format("cannot multiply {} by {}", describe_shape(a[0].shape), describe_shape(a[1].shape)),
                "The left side needs as many columns as the right side has rows.");
  }
  const std::size_t column_count = a[1].size() / std::max(right_row_count, 1UL);
  check_size(static_cast<double>(std::max(a[0].row_count, a[1].row_count)) * a[0].size() * column_count, location);
  return matmul(a[0], a[1]);
}

Array evaluate_diag(Arrays a, const Span& location) {
  if (a[0].shape.size() == 2) return diagonal(require_square_matrix(a[0], location));
  const std::size_t n = a[0].size();
  check_size(static_cast<double>(n) * n * a[0].row_count, location);
  const std::array parts{a[0], make_scalar(0)};
  const auto get_source_index = [n](std::size_t i) { return i / n == i % n ? i / n : n; };
  return take_elements(concatenate_arrays(parts), IndexList::generate(n * n, get_source_index), {n, n});
}

Array repeat_elements(Arrays a, const Span& location) {
  const Array& times = a[1];
  const std::size_t n = a[0].size();
  const auto is_count = [](double x) { return x >= 0 && x == std::floor(x); };
  if (!times.cells.is_constant() || (times.size() != 1 && times.size() != n) ||
      !std::all_of(times.cells->values.begin(), times.cells->values.end(), is_count)) {
    throw Error(location, "rep needs a known count, or one for each element");
  }
  if (times.row_count > 1) {
    const IndexList classes =
        compute_block_classes(compute_row_classes({&times.cells, 1}, times.row_count * times.size()), times.size());
    if (!classes.is_uniform()) throw RaggedShapes{classes};
  }
  std::vector<Position> source;
  for (std::size_t j = 0; j < times.size(); ++j) {
    check_size((static_cast<double>(source.size()) + times.cells.at(j) * (times.size() == 1 ? n : 1)) * a[0].row_count,
               location);
    const auto count = static_cast<std::size_t>(times.cells.at(j));
    const auto part =
        (times.size() == 1 ? IndexList::make_tiled(n, count) : IndexList::make_repeated(j, count)).to_vector();
    source.insert(source.end(), part->begin(), part->end());
  }
  const std::size_t size = source.size();
  return take_elements(a[0], IndexList(std::move(source)), {size});
}

// As in JAGS, random knots may be out of order. The first that exceeds x then ends the segment, unless x is below the
// first knot or not below the last.
Array interpolate_unordered(const Array& x, const Array& xs, const Array& ys) {
  const auto get_knot = [](const Array& a, std::size_t j) { return make_scalar(a.get_element(j)); };
  const std::size_t last = xs.size() - 1;
  Array result = x;  // remains only if x is NaN
  for (std::size_t j = last; j > 0; --j) {
    const std::array operands{result, x, get_knot(xs, j - 1), get_knot(xs, j), get_knot(ys, j - 1), get_knot(ys, j)};
    result = map(operands, [](Operands c) {
      const Expr width = if_else(less(c[2], c[3]), c[3] - c[2], 1);  // keeps the gradient finite for equal knots
      return if_else(less(c[1], c[3]), c[4] + (c[5] - c[4]) * ((c[1] - c[2]) / width), c[0]);
    });
  }
  const std::array operands{result, x, get_knot(xs, 0), get_knot(xs, last), get_knot(ys, 0), get_knot(ys, last)};
  return map(operands,
             [](Operands c) { return if_else(less(c[1], c[2]), c[4], if_else(less_equal(c[3], c[1]), c[5], c[0])); });
}

// Piecewise linear, with constant extrapolation.
Array interpolate(Arrays a, const Span& location) {
  if (a[1].size() != a[2].size() || a[1].size() == 0) throw Error(location, "interpolation needs as many xs as ys");
  bool is_sorted = true;
  for (std::size_t j = 1; j < a[1].size(); ++j) {
    const Expr is_ordered = less(a[1].get_element(j - 1), a[1].get_element(j));
    if (is_ordered.is_constant() && !is_ordered.equals(1)) {
      throw Error(location, fmt::format("interpolation needs increasing xs, but xs[{}] is not above xs[{}]", j + 1, j),
                  "Sort xs and ys by xs, and remove duplicates.");
    }
    is_sorted &= is_ordered.is_constant();
  }
  if (!is_sorted) return interpolate_unordered(a[0], a[1], a[2]);
  Array result = make_scalar(a[2].get_element(0));
  for (std::size_t j = 1; j < a[1].size(); ++j) {
    const std::array operands{result, a[0], make_scalar(a[1].get_element(j - 1)), make_scalar(a[1].get_element(j)),
                              make_scalar(a[2].get_element(j) - a[2].get_element(j - 1))};
    result = map(operands, [](Operands c) { return c[0] + c[4] * min(max((c[1] - c[2]) / (c[3] - c[2]), 0), 1); });
  }
  return result;
}

const std::map<std::string, ArrayFunction>& get_array_functions() {
  using Location = const Span&;
  static const std::map<std::string, ArrayFunction> kTable{
      {"sum", {kVariadic, [](Arrays a, Location) { return reduce_all(Op::Add, a); }}},
      {"min", {kVariadic, [](Arrays a, Location) { return reduce_all(Op::Min, a); }}},
      {"max", {kVariadic, [](Arrays a, Location) { return reduce_all(Op::Max, a); }}},
      {"prod", {kVariadic, product}},
      {"concat", {kVariadic, [](Arrays a, Location) { return concatenate_arrays(a); }}},
      {"add",
       {kVariadic,
        [](Arrays a, Location location) {
          check_broadcast(a, location);
          return map(a, [](Operands c) { return std::accumulate(c.begin(), c.end(), Expr(0)); });
        }}},
      {"mean", {1, [](Arrays a, Location location) { return mean(require_nonempty(a[0], location)); }}},
      {"var", {1, [](Arrays a, Location location) { return variance(require_nonempty(a[0], location)); }}},
      {"sd",
       {1, [](Arrays a,
              Location location) { return make_scalar(sqrt(variance(require_nonempty(a[0], location)).cells)); }}},
      {"median",
       {1,
        [](Arrays a, Location location) {
          const Array ordered = sort_elements(require_nonempty(a[0], location));
          return make_scalar(0.5 * (ordered.get_element((a[0].size() - 1) / 2) + ordered.get_element(a[0].size() / 2)));
        }}},
      {"midrange",
       {1, [](Arrays a, Location) { return make_scalar((reduce(Op::Min, a[0]) + reduce(Op::Max, a[0])) / 2); }}},
      {"log_sum_exp", {1, [](Arrays a, Location) { return make_scalar(log_sum_exp(a[0])); }}},
      {"softmax",
       {1,
        [](Arrays a, Location) {
          return map(a[0], make_scalar(log_sum_exp(a[0])),
                     [](const Expr& x, const Expr& log_normaliser) { return exp(x - log_normaliser); });
        }}},
      {"inprod",
       {2,
        [](Arrays a, Location location) {
          if (!is_same_shape(a[0].shape, a[1].shape)) {
            throw Error(location, fmt::format("inprod needs equal shapes, not {} and {}", describe_shape(a[0].shape),
                                              describe_shape(a[1].shape)));
          }
          return make_scalar(sum(map(a[0], a[1], std::multiplies<>())));
        }}},
      {"@", {2, multiply_matrices}},
      {"transpose",
       {1,
        [](Arrays a, Location) {
          return a[0].shape.size() == 1 ? Array{a[0].cells, {1, a[0].size()}, a[0].row_count} : transpose(a[0]);
        }}},
      {"inverse", {1, [](Arrays a, Location location) { return inverse(require_square_matrix(a[0], location)); }}},
      {"logdet",
       {1, [](Arrays a, Location location) { return make_scalar(log_det(require_square_matrix(a[0], location))); }}},
      {"cholesky", {1, [](Arrays a, Location location) { return cholesky(require_square_matrix(a[0], location)); }}},
      {"diag", {1, evaluate_diag}},
      {"sort", {1, [](Arrays a, Location location) { return sort_elements(require_nonempty(a[0], location)); }}},
      {"order", {1, [](Arrays a, Location location) { return argsort(require_nonempty(a[0], location)); }}},
      {"rank", {1, [](Arrays a, Location location) { return argsort(argsort(require_nonempty(a[0], location))); }}},
      {"cumsum", {1, [](Arrays a, Location location) { return cumulative_sum(require_nonempty(a[0], location)); }}},
      {"rep", {2, repeat_elements}},
      {"interpolate", {3, interpolate}},
  };
  return kTable;
}

void check_arity(const syntax::Expression& call, std::size_t arity, std::size_t argument_count) {
  if (arity == kVariadic ? argument_count > 0 : argument_count == arity) return;
  throw Error(call.span, fmt::format("{} takes {} argument{}, not {}", call.name,
                                     arity == kVariadic ? "at least one" : std::to_string(arity), arity > 1 ? "s" : "",
                                     argument_count));
}

}  // namespace

bool is_builtin(const std::string& name) {
  return get_elementwise_functions().contains(name) || get_array_functions().contains(name);
}

bool is_elementwise_builtin(const std::string& name) { return get_elementwise_functions().contains(name); }

std::vector<std::string> list_builtin_names() {
  std::vector<std::string> names;
  for (const auto& entry : get_elementwise_functions()) names.push_back(entry.first);
  for (const auto& entry : get_array_functions()) names.push_back(entry.first);
  return names;
}

void check_broadcast(std::span<const Array> operands, const Span& location) {
  const Array* last_array = nullptr;
  std::size_t row_count = 1;
  for (const Array& operand : operands) {
    row_count = std::max(row_count, operand.row_count);
    if (operand.size() == 1) continue;
    if (last_array != nullptr && !is_same_shape(last_array->shape, operand.shape)) {
      throw Error(
          location,
          fmt::format("cannot broadcast {} with {}", describe_shape(last_array->shape), describe_shape(operand.shape)),
          "Arrays are combined element by element, and never recycled. For a matrix product, use @.");
    }
    last_array = &operand;
  }
  if (last_array != nullptr) check_size(static_cast<double>(row_count) * last_array->size(), location);
}

Array call_builtin(const syntax::Expression& call, std::span<const Array> arguments) {
  if (const auto match = get_elementwise_functions().find(call.name); match != get_elementwise_functions().end()) {
    check_arity(call, match->second.arity, arguments.size());
    check_broadcast(arguments, call.span);
    return map(arguments, match->second.function);
  }
  const ArrayFunction& entry = get_array_functions().at(call.name);
  check_arity(call, entry.arity, arguments.size());
  return entry.function(arguments, call.span);
}

}  // namespace conjux
