#include "runtime/inference/scalar_quadrature.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "runtime/analysis/enumeration_weights.hpp"
#include "runtime/analysis/gamma_shape_limit.hpp"
#include "runtime/derivation/derivation.hpp"
#include "runtime/diagnostics/statistics.hpp"
#include "runtime/expr/enclosure_evaluator.hpp"
#include "runtime/mcmc/rejection_sampler.hpp"
#include "runtime/problem/initial_values.hpp"
#include "runtime/sampling/collapse.hpp"
#include "runtime/sampling/gibbs.hpp"
#include "runtime/types/tuning/exact.hpp"

namespace conjux {
namespace {

using Nodes = std::vector<std::pair<double, double>>;  // (value, posterior mass)

// Thrown when a quadrature does not converge, as on a density dominated by rounding error.
struct EvaluationLimitExceeded {};

struct ScalarLogDensity {
  ScalarLogDensity(const Program& program, Position address, std::size_t element_count)
      : state(element_count),
        evaluator(program, state),
        element(address),
        remaining_calls(static_cast<std::ptrdiff_t>(std::clamp(1e9 / program.get_cost_ns(), 5000.0, 3e6))) {}

  double operator()(double x) {
    if (--remaining_calls == 0) throw EvaluationLimitExceeded{};
    state[element] = x;
    evaluator.run();
    return evaluator[0][0];
  }

  State state;
  Evaluator evaluator;
  Position element;
  std::ptrdiff_t remaining_calls;
};

struct Integral {
  Nodes nodes;
  double log_mass = kNaN;
  std::shared_ptr<const Quadrature> quadrature;
};

Integral sum_over_support(const UnivariateDensity& integrand, double first, std::size_t count) {
  std::vector<double> log_densities;
  for (std::size_t k = 0; k < count; ++k)
    log_densities.push_back(std::fmax(integrand.log_density(first + static_cast<double>(k)), -kInfinity));
  Integral integral{.log_mass = log_sum_exp(log_densities)};
  for (std::size_t k = 0; k < count; ++k)
    integral.nodes.emplace_back(first + static_cast<double>(k), std::exp(log_densities[k] - integral.log_mass));
  return integral;
}

// Whether no mode can have been missed, and the density can be evaluated wherever it has mass.
bool is_integral_reliable(const UnivariateDensity& integrand, const Integral& integral) {
  if (!integral.quadrature->is_verified()) return false;
  Nodes nodes = integral.nodes;
  std::erase_if(nodes, [](const auto& node) { return node.second == 0; });
  if (nodes.size() < 2 || integrand.is_discrete) return !nodes.empty();
  const double span = nodes.back().first - nodes.front().first;
  for (const auto& [edge, bound] :
       {std::pair(nodes.front().first, integrand.lower), {nodes.back().first, integrand.upper}}) {
    const double beyond = std::isfinite(bound) ? std::midpoint(edge, bound) : edge + std::copysign(span, bound);
    if (std::isnan(integrand.log_density(beyond)) &&
        std::exp(integrand.log_density(edge) - integral.log_mass) * std::abs(beyond - edge) > 1e-6)
      return false;
  }
  return true;
}

// A density without thresholds that is constant and then ends abruptly in the far tail ends only by overflow.
bool is_truncated_by_overflow(const UnivariateDensity& integrand, Nodes nodes, std::span<const Factor> factors) {
  constexpr double kMinTailMagnitude = 100;
  const auto is_comparison = [](const Expr& e) { return e.is(Op::Less) || e.is(Op::LessEqual); };
  std::erase_if(nodes, [](const auto& node) { return node.second == 0; });
  if (nodes.empty() || std::ranges::any_of(collect_nodes(sum_merged_factors(factors)), is_comparison)) return false;
  return std::ranges::any_of(std::array{nodes.front().first, nodes.back().first}, [&](double edge) {
    return std::abs(edge) > kMinTailMagnitude && std::isinf(edge < 0 ? integrand.lower : integrand.upper) &&
           std::abs(integrand.log_density(0.8 * edge) - integrand.log_density(0.4 * edge)) < 1e-3 &&
           std::abs(integrand.log_density(0.6 * edge) - integrand.log_density(0.4 * edge)) < 1e-3 &&
           !std::isfinite(integrand.log_density(3 * edge));
  });
}

Integral integrate_numerically(Problem& problem, const LatentVariable& outer, const UnivariateDensity& integrand,
                               const Expr& log_density, std::span<const Factor> factors) {
  const std::size_t max_node_count = outer.is_discrete() ? 20'000 : 500'000;
  const ChainInitialiser initialise = make_chain_initialiser(problem);
  ChainState chain(problem.state_allocator.end, 1, 0);
  initialise(chain, 0);
  const std::array hints{chain.state[outer.elements[0]]};
  EnclosureEvaluator enclosure(log_density, outer.elements[0], chain.state);
  UnivariateDensity bounded_integrand = integrand;
  bounded_integrand.enclosure = &enclosure;
  Integral integral{.quadrature = std::make_shared<const Quadrature>(bounded_integrand, hints)};
  integral.log_mass = integral.quadrature->get_log_mass();
  const Relation* improper = problem.find_improper_prior(outer.elements);
  if (improper != nullptr && integral.log_mass == kInfinity)
    reject_improper_posterior(problem, *improper, outer.elements);
  if (std::isfinite(integral.log_mass)) integral.nodes = integral.quadrature->compute_nodes(max_node_count);
  if (improper != nullptr && is_truncated_by_overflow(integrand, integral.nodes, factors))
    reject_improper_posterior(problem, *improper, outer.elements);
  if (!is_integral_reliable(integrand, integral)) integral.nodes.clear();
  return integral;
}

// Each inner element is a mixture over the nodes.
void add_mixtures(const Update& update, const Nodes& all_nodes, ScalarLogDensity& density_function,
                  const IndexList& requested, ExactMarginals& result) {
  Nodes nodes = all_nodes;
  std::erase_if(nodes, [](const auto& node) { return node.second < 1e-16; });
  const IndexList indices = find_indices_in(update.elements, requested);
  if (indices.empty() || !update.closed_form->make_distribution_reader ||
      indices.size() * nodes.size() > kDefaultQuadratureTuning.max_component_count)
    return;
  const DistributionReader read_conditionals =
      update.closed_form->make_distribution_reader(density_function.state, indices);
  std::vector<std::vector<ScalarDistribution>> components(indices.size());
  std::vector<double> weights;
  for (const auto& [value, mass] : nodes) {
    density_function.state[density_function.element] = value;
    auto at_node = read_conditionals();
    weights.push_back(mass);
    for (std::size_t i = 0; i < indices.size(); ++i) {
      if (at_node[i]) components[i].push_back(std::move(*at_node[i]));
    }
  }
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (auto marginal = components[i].size() == weights.size() ? make_exact_marginal(std::move(components[i]), weights)
                                                               : std::nullopt)
      result.emplace(update.elements[indices[i]], std::move(*marginal));
  }
}

// If `update` shares a factor with a marginalised variable, that factor has changed, so it is derived again.
bool marginalise_update(const Update& update, CollapsedJoint& collapsed, StateAllocator& allocator) {
  const IndexLookup read_elements(find_read_elements(update.factors));
  if (std::ranges::none_of(collapsed.collapsed_updates,
                           [&](const Update& removed) { return read_elements.overlaps(removed.elements); }))
    return collapsed.marginalise_update(update);
  std::vector<LatentVariable> local_latents = collapsed.joint.latents;
  std::erase_if(local_latents, [elements = IndexLookup(update.elements)](const LatentVariable& latent) {
    return !elements.overlaps(latent.elements);
  });
  const auto rederived = make_gibbs_schedule(local_latents, collapsed.joint, Blocking::Largest, allocator);
  return rederived && rederived->size() == 1 && collapsed.marginalise_update(rederived->front());
}

ExactMarginal make_outer_marginal(const UnivariateDensity& integrand, const Integral& integral) {
  if (integral.quadrature) return make_exact_marginal(integrand, integral.quadrature);
  ScalarDistribution table{.lower = integral.nodes[0].first};
  for (const auto& node : integral.nodes) table.probabilities.push_back(node.second);
  return make_exact_marginal(table).value();
}

}  // namespace

std::optional<Solution> solve_by_scalar_quadrature(Problem& problem, const LatentVariable& outer,
                                                   const std::vector<Update>& inner) {
  CollapsedJoint collapsed{problem.joint};
  if (!std::ranges::all_of(
          inner, [&](const Update& update) { return marginalise_update(update, collapsed, problem.state_allocator); }))
    return std::nullopt;
  const std::vector<Factor>& factors = collapsed.joint.factors;
  const Expr log_density = limit_gamma_shapes(sum_merged_factors(factors));
  const Program density({{log_density, 1}});
  const auto density_function =
      std::make_shared<ScalarLogDensity>(density, outer.elements[0], problem.state_allocator.end);
  const auto get_bound = [](const Expr& limit, double fallback) { return limit.get_number().value_or(fallback); };
  const UnivariateDensity integrand{[density_function](double x) { return (*density_function)(x); },
                                    get_bound(outer.support.lower, outer.range.lower),
                                    get_bound(outer.support.upper, outer.range.upper), outer.is_discrete()};
  Integral integral;
  KernelFactory kernel_factory;
  try {
    const std::optional<FiniteSupport> values = find_finite_support(outer);
    density_function->remaining_calls += values ? static_cast<std::ptrdiff_t>(values->count) : 0;
    integral = values ? sum_over_support(integrand, values->first.at(0), values->count)
                      : integrate_numerically(problem, outer, integrand, log_density, factors);
    if (integral.nodes.empty() || !std::isfinite(integral.log_mass)) return std::nullopt;
    kernel_factory = integrand.is_discrete ? make_table_kernel_factory(integral.nodes, outer.elements[0])
                                           : make_rejection_kernel_factory(integrand, integral.nodes, integral.log_mass,
                                                                           density, outer.elements[0]);
  } catch (const EvaluationLimitExceeded&) {
    return std::nullopt;
  }
  if (!kernel_factory) return std::nullopt;
  density_function->remaining_calls = -1;

  const std::string method_text = integrand.is_discrete ? "summed over its values" : "integrated numerically";
  Update update{
      .step = {{outer.name},
               integrand.is_discrete ? "enumeration" : "quadrature",
               "",
               inner.empty()
                   ? fmt::format("It is the only parameter, so its density is {}.", method_text)
                   : fmt::format("All else is integrated out in closed form, and the density that remains is {}.",
                                 method_text)},
      .elements = outer.elements,
      .factors = factors,
      .make_kernel = std::move(kernel_factory),
      .add_derivation = [factors](const Model& model, Step& step) { derive_density(model, factors, step); }};
  return Solution{{.sweep = {std::move(update)}, .collapsed_updates = collapsed.collapsed_updates},
                  integral.log_mass,
                  [=](const IndexList& requested) {
                    ExactMarginals result;
                    if (!find_indices_in(outer.elements, requested).empty())
                      result.emplace(outer.elements[0], make_outer_marginal(integrand, integral));
                    for (const Update& inner_update : inner) {
                      IndexLookup(outer.elements).overlaps(find_conditioning_elements(inner_update))
                          ? add_mixtures(inner_update, integral.nodes, *density_function, requested, result)
                          : add_exact_marginals(inner_update, density_function->state, requested, result);
                    }
                    return result;
                  }};
}

}  // namespace conjux
