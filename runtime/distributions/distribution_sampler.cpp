#include "runtime/distributions/distribution_sampler.hpp"

#include <algorithm>
#include <optional>

#include "runtime/distributions/univariate.hpp"

namespace conjux {
namespace {

// Whether there is a distribution to draw from, given that each argument meets its own constraint.
Expr is_drawable(const Distribution& distribution) {
  const Family& family = *distribution.family;
  Expr drawable = meets_requirements(family, distribution.get_arguments());
  if (family.proper && !distribution.truncation) return drawable;
  const auto [lower, upper] = compute_support(distribution);
  if (!family.proper) drawable = drawable * less_equal(upper - lower, std::numeric_limits<double>::max());
  return drawable * (family.is_discrete() ? less_equal(lower, upper) : less(lower, upper));
}

std::vector<Array> make_outputs(const Distribution& distribution) {
  std::vector<Array> outputs = distribution.arguments;
  const Interval bounds = distribution.truncation.value_or(Interval{});
  outputs.insert(outputs.end(),
                 {make_scalar(bounds.lower), make_scalar(bounds.upper), make_scalar(is_drawable(distribution))});
  for (Array& output : outputs) {
    if (output.cells.is_uniform()) output.row_count = 1;
  }
  return outputs;
}

Program compile_outputs(const Distribution& distribution) {
  std::vector<Column> columns;
  for (const Array& output : make_outputs(distribution)) columns.push_back(output.to_column());
  return Program(columns);
}

Position min_valid_index(Position a, Position b) { return a == kInvalidIndex || (b != kInvalidIndex && b < a) ? b : a; }

}  // namespace

CompiledDistribution::CompiledDistribution(Distribution distribution, std::size_t row_count)
    : distribution(std::move(distribution)),
      row_count(row_count),
      value_size(this->distribution.family->rank > 0
                     ? get_shape_size(this->distribution.family->shape(this->distribution.get_arguments()))
                     : 1),
      program(compile_outputs(this->distribution)) {}

double CompiledDistribution::estimate_cost_ns() const {
  constexpr double kDirectDrawNs = 15;
  constexpr double kTruncatedDrawNs = 60;
  constexpr double kNumericalDrawNs = 5000;
  const double draw_cost_ns = !distribution.family->draw ? kNumericalDrawNs
                              : distribution.truncation  ? kTruncatedDrawNs
                                                         : kDirectDrawNs;
  double read_cost_ns = 0;
  for (const Array& argument : distribution.arguments) read_cost_ns += static_cast<double>(argument.size());
  return program.get_cost_ns() +
         static_cast<double>(row_count) * (static_cast<double>(value_size) * draw_cost_ns + read_cost_ns);
}

class DistributionSampler::Impl {
 public:
  Impl(const CompiledDistribution& compiled, const State& state)
      : family_(*compiled.distribution.family),
        row_count_(compiled.row_count),
        value_size_(compiled.value_size),
        is_truncated_(compiled.distribution.truncation.has_value()),
        evaluator_(compiled.program, state),
        row_(family_.parameters.size() + 2) {
    evaluator_.prepare();
    evaluator_.run();
    const std::vector<Array> outputs = make_outputs(compiled.distribution);
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const std::size_t size = outputs[k].size();
      Output output{.values = evaluator_[k], .size = size, .constraint = get_constraint(k)};
      if (output.values.data() >= state.data() && output.values.data() < state.data() + state.size()) {
        copies_.push_back({output.values, std::vector<double>(output.values.size())});
        output.values = copies_.back().values;
      }
      if (outputs[k].cells.is_constant()) {
        constant_invalid_row_ =
            min_valid_index(constant_invalid_row_, find_first_violation(output.constraint, output.values, size));
      } else {
        checked_outputs_.push_back(output);
      }
      if (k == row_.size()) break;
      row_[k] = output.values.first(size);
      if (outputs[k].row_count > 1) varying_.push_back({&row_[k], output.values.data()});
    }
  }

  Position prepare() {
    evaluator_.run();
    for (ArgumentCopy& copy : copies_) std::copy(copy.source.begin(), copy.source.end(), copy.values.begin());
    Position invalid_row = constant_invalid_row_;
    for (const Output& output : checked_outputs_) {
      invalid_row = min_valid_index(invalid_row, find_first_violation(output.constraint, output.values, output.size));
    }
    return invalid_row;
  }

  void draw(Random& random, std::span<double> out) {
    if (!is_truncated_ && family_.draw) {
      for (std::size_t row = 0; row < row_count_; ++row)
        family_.draw(random, get_arguments(row), out.subspan(row * value_size_, value_size_));
      return;
    }
    for (std::size_t row = 0; row < row_count_; ++row) out[row] = draw_scalar(random, get_arguments(row));
  }

  Values get_arguments(std::size_t row) {
    for (const auto& [slot, first] : varying_) *slot = {first + row * slot->size(), slot->size()};
    return {std::span(row_).first(row_.size() - 2)};
  }

  // For the row last passed to `get_arguments`.
  [[nodiscard]] std::pair<double, double> get_bounds() const { return {row_[row_.size() - 2][0], row_.back()[0]}; }

 private:
  struct Output {
    std::span<const double> values;
    std::size_t size;
    Constraint constraint;
  };
  // An argument that is a part of the state is copied, since the draws may overwrite it.
  struct ArgumentCopy {
    std::span<const double> source;
    std::vector<double> values;
  };
  struct VaryingArgument {
    std::span<const double>* slot;
    const double* first;
  };

  [[nodiscard]] Constraint get_constraint(std::size_t output) const {
    if (output < family_.parameters.size()) return family_.parameters[output].constraint;
    return output < row_.size() ? Constraint::Any : Constraint::Positive;
  }

  double draw_scalar(Random& random, Values values) {
    const auto [lower, upper] = get_bounds();
    if (family_.draw_between) return family_.draw_between(random, values, lower, upper);
    if (!univariate_) {
      std::vector<std::size_t> sizes;
      for (const auto argument : values.arrays) sizes.push_back(argument.size());
      univariate_.emplace(family_, std::move(sizes));
    }
    univariate_->set_arguments(values, lower, upper);
    return univariate_->draw(random);
  }

  const Family& family_;
  std::size_t row_count_;
  std::size_t value_size_;
  bool is_truncated_;
  Evaluator evaluator_;
  std::vector<std::span<const double>> row_;  // the arguments, then the two bounds
  std::vector<VaryingArgument> varying_;
  std::vector<ArgumentCopy> copies_;
  std::vector<Output> checked_outputs_;
  Position constant_invalid_row_ = kInvalidIndex;
  std::optional<Univariate> univariate_;
};

DistributionSampler::DistributionSampler(const CompiledDistribution& compiled, const State& state)
    : impl_(std::make_unique<Impl>(compiled, state)) {}
DistributionSampler::DistributionSampler(DistributionSampler&&) noexcept = default;
DistributionSampler::~DistributionSampler() = default;

Position DistributionSampler::prepare() { return impl_->prepare(); }
void DistributionSampler::draw(Random& random, std::span<double> out) { impl_->draw(random, out); }
Values DistributionSampler::get_arguments(std::size_t row) { return impl_->get_arguments(row); }

std::pair<double, double> DistributionSampler::get_bounds(std::size_t row) {
  impl_->get_arguments(row);
  return impl_->get_bounds();
}

}  // namespace conjux
