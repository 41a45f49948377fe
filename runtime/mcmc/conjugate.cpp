#include "runtime/mcmc/conjugate.hpp"

#include "runtime/derivation/derivation.hpp"
#include "runtime/distributions/registry.hpp"

namespace conjux {
namespace {

class ConjugateKernel final : public TransitionKernel {
 public:
  ConjugateKernel(const CompiledDistribution& distribution, IndexList elements, const KernelFactory& fallback,
                  ChainState& chain)
      : sampler_(distribution, chain.state),
        elements_(std::move(elements)),
        values_(elements_.is_contiguous() ? 0 : elements_.size()),
        fallback_(fallback ? fallback(chain) : nullptr),
        chain_(chain),
        cost_ns_(distribution.estimate_cost_ns()) {}

  void run_step() override {
    chain_.cost_ns += cost_ns_;
    if (sampler_.prepare() != kInvalidIndex) {
      fallback_ ? fallback_->run_step() : void(++chain_.failure_count);
    } else if (values_.empty()) {
      sampler_.draw(chain_.random, {&chain_.state[elements_[0]], elements_.size()});
    } else {
      sampler_.draw(chain_.random, values_);
      store_elements(values_, elements_, chain_.state);
    }
  }

 private:
  DistributionSampler sampler_;
  IndexList elements_;
  std::vector<double> values_;
  std::unique_ptr<TransitionKernel> fallback_;
  ChainState& chain_;
  double cost_ns_;
};

std::optional<ScalarDistribution> find_element_distribution(const CompiledDistribution& compiled,
                                                            DistributionSampler& sampler, std::size_t index) {
  const Family& family = *compiled.distribution.family;
  const std::size_t row = index / compiled.value_size;
  const auto [lower, upper] = sampler.get_bounds(row);
  const Values values = sampler.get_arguments(row);
  ScalarDistribution distribution{&family, {}, compiled.distribution.parameterisations, lower, upper};
  if (family.rank == 0) {
    for (const auto argument : values.arrays) distribution.arguments.emplace_back(argument.begin(), argument.end());
    return distribution;
  }
  const std::optional<DistributionInstance> marginal =
      family.marginal ? family.marginal(values, index % compiled.value_size) : std::nullopt;
  if (!marginal) return std::nullopt;
  distribution.family = find_family(marginal->family);
  distribution.parameterisations = get_default_parameterisations(*distribution.family);
  for (const double argument : marginal->arguments) distribution.arguments.push_back({argument});
  return distribution;
}

}  // namespace

std::function<DistributionReader(const State&, const IndexList&)> make_distribution_reader_factory(
    const CompiledDistribution& compiled) {
  return [compiled](const State& state, const IndexList& indices) -> DistributionReader {
    return [compiled, indices, sampler = std::make_shared<DistributionSampler>(compiled, state)] {
      std::vector<std::optional<ScalarDistribution>> distributions(indices.size());
      if (sampler->prepare() != kInvalidIndex) return distributions;
      for (std::size_t i = 0; i < distributions.size(); ++i)
        distributions[i] = find_element_distribution(compiled, *sampler, indices[i]);
      return distributions;
    };
  };
}

Update make_conjugate_update(const LatentVariable& latent, const ConjugateConditional& conditional,
                             KernelFactory fallback) {
  const Distribution& distribution = conditional.distribution;
  const CompiledDistribution compiled(distribution, conditional.row_count);
  const Array value{make_load(latent.elements),
                    distribution.family->rank > 0 ? distribution.family->shape(distribution.get_arguments()) : Shape{},
                    conditional.row_count};
  const Interval bounds = distribution.truncation.value_or(Interval{});
  std::vector<Expr> inputs{bounds.lower, bounds.upper};
  for (const Array& argument : distribution.arguments) inputs.push_back(argument.cells);
  const std::string reason =
      conditional.is_truncated_prior
          ? "Only bounds constrain it, so its full conditional is its prior truncated to them."
          : "Its terms in the log density are those of the " + distribution.family->name + " family.";
  return {.step = {{latent.name}, "conjugate", distribution.family->name, reason},
          .elements = latent.elements,
          .factors = conditional.factors,
          .make_kernel =
              [compiled, elements = latent.elements, fallback = std::move(fallback)](ChainState& chain) {
                return std::make_unique<ConjugateKernel>(compiled, elements, fallback, chain);
              },
          .closed_form =
              ClosedForm{[distribution, value] { return sum_rows(log_density(distribution, value), value.row_count); },
                         make_distribution_reader_factory(compiled),
                         [latent, conditional] { return marginalise_conjugate(latent, conditional); }, inputs},
          .add_derivation = [latent, conditional](const Model& model,
                                                  Step& step) { derive_conjugate(model, latent, conditional, step); }};
}

}  // namespace conjux
