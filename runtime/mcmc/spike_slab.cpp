#include "runtime/mcmc/spike_slab.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/derivation/derivation.hpp"
#include "runtime/mcmc/sweep_matrix.hpp"
#include "runtime/types/tuning/spike_slab.hpp"

namespace conjux {
namespace {

struct CompiledSpikeSlab {
  // The outputs of `program`. The last three are repeated for the indicators' upper value.
  enum Output : std::uint8_t { Precision, Shift, LogPriorOdds, Mean, Sd, Scale };
  static constexpr std::size_t kOutputsPerState = 3;

  IndexList indicators;
  std::vector<double> lower_values;                // of each indicator
  std::vector<std::vector<std::size_t>> selected;  // the coefficients of each indicator
  IndexList owners;                                // of each coefficient
  IndexList elements;                              // the coefficients, then the elements that have no indicator
  IndexList row;
  IndexList column;
  Program program;
  SpikeSlabTuning tuning;
};

double estimate_pivot_cost_ns(double size, const SpikeSlabTuning& tuning) {
  return size * (tuning.pivot_row_cost_ns + tuning.pivot_entry_cost_ns * size);
}

class SpikeSlabKernel final : public TransitionKernel {
 public:
  SpikeSlabKernel(std::shared_ptr<const CompiledSpikeSlab> compiled, ChainState& chain)
      : owner_(std::move(compiled)),
        model_(*owner_),
        values_(model_.program, chain.state),
        chain_(chain),
        pivot_cost_ns_(estimate_pivot_cost_ns(static_cast<double>(model_.elements.size()), model_.tuning)),
        priors_(model_.owners.size()),
        states_(model_.indicators.size()) {
    likelihood_.resize(model_.elements.size());
  }

  void run_step() override {
    load_conditional();
    const SpikeSlabTuning& tuning = model_.tuning;
    for (std::size_t i = 0; i < states_.size(); ++i) {
      const double log_odds = compute_flip_log_odds(i);
      const double u = chain_.random.uniform();
      const double damping = std::abs(log_odds) < tuning.even_log_odds ? tuning.even_odds_flip_probability : 1;
      if (log_odds > tuning.min_log_odds && u < damping * std::min(std::exp(log_odds), 1.0)) flip_indicator(i);
    }
    run_swap_moves();
    if (!draw_coefficients()) ++chain_.failure_count;
  }

 private:
  using enum CompiledSpikeSlab::Output;

  [[nodiscard]] double get_value(std::size_t output, std::size_t state, std::size_t j) const {
    return values_[output + CompiledSpikeSlab::kOutputsPerState * state][j];
  }

  void load_conditional() {
    values_.run();
    chain_.cost_ns += model_.program.get_cost_ns() + static_cast<double>(model_.row.size()) +
                      model_.tuning.coefficient_cost_ns * static_cast<double>(likelihood_.size());
    const std::span<const double> precision = values_[Precision];
    for (std::size_t i = 0; i < precision.size(); ++i)
      likelihood_(model_.row[i], model_.column[i]) = likelihood_(model_.column[i], model_.row[i]) = precision[i];
    for (std::size_t j = 0; j < likelihood_.size(); ++j) likelihood_.get_shift(j) = values_[Shift][j];
    matrix_ = likelihood_;
    for (std::size_t j = priors_.size(); j < matrix_.size(); ++j) {
      matrix_.pivot(j);
      chain_.cost_ns += pivot_cost_ns_;
    }
    for (std::size_t i = 0; i < states_.size(); ++i)
      states_[i] = chain_.state[model_.indicators[i]] > model_.lower_values[i] ? 1 : 0;
    for (std::size_t j = 0; j < priors_.size(); ++j) {
      for (const std::size_t state : {0U, 1U}) {
        const double scale = get_value(Scale, state, j);
        const double sd = scale * get_value(Sd, state, j);
        priors_[j][state] = {scale * get_value(Mean, state, j), sd * sd, sd * sd * likelihood_(j, j) > 1};
      }
      chain_.cost_ns += pivot_cost_ns_ * matrix_.replace_prior(j, {}, priors_[j][states_[model_.owners[j]]]);
    }
  }

  // The log posterior odds of the other value of indicator i.
  double compute_flip_log_odds(std::size_t i) {
    const std::size_t state = states_[i];
    const std::vector<std::size_t>& selected = model_.selected[i];
    double log_odds = (state == 0 ? 1 : -1) * values_[LogPriorOdds][i];
    if (selected.size() == 1)
      return log_odds +
             matrix_.compute_log_ratio(selected[0], priors_[selected[0]][state], priors_[selected[0]][1 - state]);
    copy_submatrix(matrix_, selected);
    for (std::size_t k = 0; k < selected.size(); ++k) {
      const std::array<NormalPrior, 2>& prior = priors_[selected[k]];
      log_odds += submatrix_.compute_log_ratio(k, prior[state], prior[1 - state]);
      submatrix_.replace_prior(k, prior[state], prior[1 - state]);
    }
    return log_odds;
  }

  void flip_indicator(std::size_t i) {
    for (const std::size_t j : model_.selected[i])
      chain_.cost_ns += pivot_cost_ns_ * matrix_.replace_prior(j, priors_[j][states_[i]], priors_[j][1 - states_[i]]);
    states_[i] = 1 - states_[i];
  }

  // Whether indicator i is in the state in which its coefficient has the larger prior variance.
  [[nodiscard]] bool is_included(std::size_t i) const {
    if (model_.selected[i].empty()) return states_[i] == 1;
    const std::array<NormalPrior, 2>& prior = priors_[model_.selected[i][0]];
    return (states_[i] == 1) == (prior[1].variance >= prior[0].variance);
  }

  // Single flips pass between collinear predictors only through a model with both or neither, which may be improbable.
  // A swap excludes a uniformly chosen indicator, and draws its replacement from the full conditional over all the
  // excluded ones. The number of included indicators, which sets the number of moves, does not change.
  void run_swap_moves() {
    included_.clear();
    excluded_.clear();
    for (std::size_t i = 0; i < states_.size(); ++i) (is_included(i) ? included_ : excluded_).push_back(i);
    if (excluded_.empty()) return;
    const auto included_count = static_cast<double>(included_.size());
    const auto move_count =
        static_cast<std::size_t>(model_.tuning.swap_rate * included_count + chain_.random.uniform());
    for (std::size_t move = 0; move < move_count && !included_.empty(); ++move) {
      std::size_t& member = included_[static_cast<std::size_t>(chain_.random.uniform() * included_count)];
      if (!std::isfinite(values_[LogPriorOdds][member])) continue;  // its prior excludes the other value
      flip_indicator(member);
      excluded_.push_back(member);
      std::swap(excluded_[draw_replacement()], excluded_.back());
      member = excluded_.back();
      excluded_.pop_back();
      flip_indicator(member);
    }
  }

  // An index in `excluded_`; the last if the weights are invalid.
  std::size_t draw_replacement() {
    weights_.clear();
    for (const std::size_t i : excluded_) {
      const double log_odds = compute_flip_log_odds(i);
      weights_.push_back(std::isfinite(log_odds) ? log_odds : -kInfinity);
    }
    chain_.cost_ns += 0.5 * model_.tuning.coefficient_cost_ns * static_cast<double>(weights_.size());
    const double max_log_weight = std::ranges::max(weights_);
    double total = 0;
    for (double& weight : weights_) weight = total += std::exp(weight - max_log_weight);
    const double threshold = total * chain_.random.uniform();
    std::size_t index = 0;
    while (index + 1 < weights_.size() && !(weights_[index] > threshold)) ++index;
    return index;
  }

  void copy_submatrix(const SweepMatrix& source, const std::vector<std::size_t>& indices) {
    submatrix_.resize(indices.size());
    for (std::size_t k = 0; k < indices.size(); ++k) {
      for (std::size_t i = 0; i < indices.size(); ++i) submatrix_(i, k) = source(indices[i], indices[k]);
      submatrix_.get_shift(k) = source.get_shift(indices[k]);
    }
    const auto size = static_cast<double>(indices.size());
    chain_.cost_ns += size * (size + 0.5 * estimate_pivot_cost_ns(size, model_.tuning));
  }

  // Factorises the posterior precision afresh, so that rounding errors of the flips do not reach the draws. Returns
  // false, and changes nothing, unless it is positive definite.
  bool draw_coefficients() {
    const auto get_prior = [&](std::size_t j) { return priors_[j][states_[model_.owners[j]]]; };
    active_.clear();
    for (std::size_t j = 0; j < likelihood_.size(); ++j) {
      if (j >= priors_.size() || get_prior(j).variance != 0) active_.push_back(j);
    }
    copy_submatrix(likelihood_, active_);
    for (std::size_t k = 0; k < active_.size() && active_[k] < priors_.size(); ++k) {
      const NormalPrior prior = get_prior(active_[k]);
      submatrix_(k, k) += 1 / prior.variance;
      submatrix_.get_shift(k) += prior.mean / prior.variance;
    }
    weights_.resize(active_.size());
    for (double& normal : weights_) normal = chain_.random.normal();
    if (!submatrix_.draw_normal(weights_)) return false;
    for (std::size_t i = 0; i < states_.size(); ++i)
      chain_.state[model_.indicators[i]] = model_.lower_values[i] + static_cast<double>(states_[i]);
    for (std::size_t j = 0, k = 0; j < likelihood_.size(); ++j) {
      const bool is_active = k < active_.size() && active_[k] == j;
      double& value = chain_.state[model_.elements[j]];
      if (is_active) value = weights_[k++];
      if (j >= priors_.size()) continue;
      const std::size_t state = states_[model_.owners[j]];
      value = is_active ? value / get_value(Scale, state, j)
                        : get_value(Mean, state, j) + get_value(Sd, state, j) * chain_.random.normal();
    }
    return true;
  }

  std::shared_ptr<const CompiledSpikeSlab> owner_;
  const CompiledSpikeSlab& model_;
  Evaluator values_;
  ChainState& chain_;
  double pivot_cost_ns_;
  std::vector<std::array<NormalPrior, 2>> priors_;  // of each scaled coefficient, in each state
  std::vector<std::size_t> states_;                 // of each indicator: 0 or 1
  SweepMatrix likelihood_;
  SweepMatrix matrix_;  // with the priors of the current states applied
  SweepMatrix submatrix_;
  std::vector<std::size_t> included_;
  std::vector<std::size_t> excluded_;
  std::vector<std::size_t> active_;  // the elements whose prior is not a point mass
  std::vector<double> weights_;
};

CompiledSpikeSlab compile_spike_slab(const SpikeSlabRegression& regression, const SpikeSlabTuning& tuning) {
  const GaussianBlock& block = regression.block;
  CompiledSpikeSlab compiled{.indicators = collect_elements(regression.indicators),
                             .owners = regression.owners,
                             .elements = block.elements,
                             .row = block.row,
                             .column = block.column,
                             .tuning = tuning};
  for (const LatentVariable& indicator : regression.indicators)
    compiled.lower_values.insert(compiled.lower_values.end(), indicator.elements.size(),
                                 std::ceil(indicator.range.lower));
  const std::size_t count = regression.owners.size();
  compiled.selected.resize(compiled.indicators.size());
  for (std::size_t j = 0; j < count; ++j) compiled.selected[regression.owners[j]].push_back(j);
  std::vector<Column> outputs{{block.precision, block.row.size()},
                              {block.shift, block.elements.size()},
                              {regression.log_prior_odds, compiled.indicators.size()}};
  for (const auto& [mean, sd, scale] : regression.priors)
    outputs.insert(outputs.end(), {{mean, count}, {sd, count}, {scale, count}});
  compiled.program = Program(outputs);
  return compiled;
}

}  // namespace

CostEstimate estimate_spike_slab_cost(std::span<const IndicatorLink> links, const SpikeSlabTuning& tuning) {
  double size = 0;
  double pivot_count = 0;
  for (const auto& [indicator, coefficient, owners] : links) {
    ElementSet indicators(indicator.elements);
    const auto count = static_cast<double>(owners.size());
    size += count;
    // Every coefficient is pivoted if the spike has a variance, or if it shares its indicator.
    const bool is_sparse = !coefficient.depends_on(indicators) && indicators.size() > 1;
    pivot_count += is_sparse ? tuning.included_fraction * count : count;
  }
  const double entry_count = 0.5 * size * (size + 1);
  return {.setup_ns = tuning.entry_setup_ns * entry_count,
          .sweep_ns = tuning.coefficient_cost_ns * size + entry_count +
                      (1 + pivot_count) * estimate_pivot_cost_ns(size, tuning),
          .memory_bytes = tuning.entry_memory_bytes * entry_count};
}

Update make_spike_slab_update(const SpikeSlabRegression& regression, const SpikeSlabTuning& tuning) {
  const auto compiled = std::make_shared<const CompiledSpikeSlab>(compile_spike_slab(regression, tuning));
  std::vector<LatentVariable> latents = regression.indicators;
  latents.insert(latents.end(), regression.block.latents.begin(), regression.block.latents.end());
  return {.step = {collect_names(latents), "collapsed", "",
                   "With all the normal coefficients integrated out, each indicator is drawn, and included ones are "
                   "swapped with excluded ones. The coefficients are then drawn jointly."},
          .elements = collect_elements(latents),
          .factors = regression.factors,
          .make_kernel = [compiled](ChainState& chain) { return std::make_unique<SpikeSlabKernel>(compiled, chain); },
          .add_derivation = [factors = regression.factors](const Model& model,
                                                           Step& step) { derive_density(model, factors, step); }};
}

}  // namespace conjux
