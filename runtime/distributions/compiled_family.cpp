#include "runtime/distributions/compiled_family.hpp"

#include <algorithm>
#include <utility>

#include "runtime/distributions/cholesky.hpp"
#include "runtime/distributions/constraint.hpp"
#include "runtime/distributions/distribution.hpp"

namespace conjux {
namespace {

std::size_t count_argument_elements(const Family& family, const std::vector<std::size_t>& sizes) {
  std::size_t count = 0;
  for (const std::size_t size : sizes) count += size;
  return sizes.empty() ? family.parameters.size() : count;
}

Shape make_argument_shape(int rank, std::size_t size) {
  return Shape(rank, rank == 2 ? compute_square_dimension(size) : size);
}

}  // namespace

CompiledFamily::CompiledFamily(const Family& family, std::vector<std::size_t> sizes)
    : family_(family), state_(1 + count_argument_elements(family, sizes)) {
  sizes.resize(family.parameters.size(), 1);
  const double* first = state_.data() + 1;
  for (const std::size_t size : sizes) {
    arguments_.emplace_back(first, size);
    first += size;
  }
}

bool CompiledFamily::update_elements(std::span<const double> values, double* elements) {
  if (std::equal(values.begin(), values.end(), elements)) return false;
  std::copy(values.begin(), values.end(), elements);
  ++version_;
  return true;
}

bool CompiledFamily::set_arguments(Values arguments) {
  bool changed = false;
  double* elements = state_.data() + 1;
  for (const auto values : arguments.arrays) {
    changed |= update_elements(values, elements);
    elements += values.size();
  }
  return changed;
}

bool CompiledFamily::set_arguments(std::span<const double> elements) {
  return update_elements(elements, state_.data() + 1);
}

Expr CompiledFamily::build_expression(FormulaKind kind) const {
  std::vector<Array> arrays;
  for (std::size_t k = 0; k < arguments_.size(); ++k) {
    const std::size_t size = arguments_[k].size();
    const IndexList addresses = IndexList::make_strided(arguments_[k].data() - state_.data(), size);
    arrays.push_back({make_load(addresses), make_argument_shape(family_.parameters[k].rank, size)});
  }
  const Arguments a{arrays};
  const Expr x = make_load(IndexList::make_single(0));
  switch (kind) {
    case FormulaKind::LogDensity:
      return family_.log_density(make_scalar(x), a);
    case FormulaKind::StableLogDensity:
      return family_.stable_log_density(make_scalar(x), a);
    case FormulaKind::LogCdf:
      return family_.log_cdf(x, a, Tail::Lower);
    case FormulaKind::LogSurvival:
      return family_.log_cdf(x, a, Tail::Upper);
    case FormulaKind::LowerBound:
      return family_.get_support(a).lower;
    case FormulaKind::UpperBound:
      return family_.get_support(a).upper;
    case FormulaKind::Requirements:
      return meets_requirements(family_, a);
    case FormulaKind::Mean:
      return family_.mean(a);
    case FormulaKind::Variance:
      return family_.variance(a);
    case FormulaKind::Mode:
      break;
  }
  return family_.mode(a);
}

bool CompiledFamily::has_large_shape(double x) const {
  return (family_.is_discrete() && x > kLargeShape) ||
         std::ranges::any_of(std::span(arguments_).first(family_.shape_count),
                             [](std::span<const double> shape) { return shape[0] > kLargeShape; });
}

EnclosureEvaluator& CompiledFamily::get_enclosure() {
  return enclosure_ ? *enclosure_ : enclosure_.emplace(build_expression(FormulaKind::LogDensity), 0, state_);
}

double CompiledFamily::operator()(FormulaKind kind, double x) {
  if (kind == FormulaKind::LogDensity && family_.stable_log_density && has_large_shape(x))
    kind = FormulaKind::StableLogDensity;
  auto& [evaluator, prepared_version] = compiled_[static_cast<std::size_t>(kind)];
  if (!evaluator) evaluator.emplace(Program({{build_expression(kind), 1}}, IndexList::make_single(0)), state_);
  if (std::exchange(prepared_version, version_) != version_) evaluator->prepare();
  state_[0] = x;
  evaluator->run();
  return (*evaluator)[0][0];
}

}  // namespace conjux
