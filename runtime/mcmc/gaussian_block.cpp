#include "runtime/mcmc/gaussian_block.hpp"

#include <fmt/format.h>

#include "runtime/analysis/conjugacy.hpp"
#include "runtime/derivation/derivation.hpp"
#include "runtime/distributions/registry.hpp"
#include "runtime/mcmc/direct_draw.hpp"

namespace conjux {
namespace {

DistributionReader make_normal_marginal_reader(const GaussianBlock& block, const State& state,
                                               const IndexList& indices) {
  const Program program({{block.make_mean(), block.elements.size()}, block.solver_input, block.make_fallback_input()});
  return [block, indices, normal = find_family("Normal"), evaluator = std::make_shared<Evaluator>(program, state)] {
    evaluator->run();
    std::vector<std::optional<ScalarDistribution>> distributions;
    const std::vector<double> variances = block.compute_variances((*evaluator)[1], (*evaluator)[2], indices);
    for (std::size_t i = 0; i < indices.size(); ++i) {
      const double precision = 1 / variances[i];
      distributions.emplace_back(ScalarDistribution{
          normal, {{(*evaluator)[0][indices[i]]}, {precision}}, get_default_parameterisations(*normal)});
    }
    return distributions;
  };
}

}  // namespace

Update make_gaussian_update(const GaussianBlock& block, StateAllocator& allocator) {
  const std::size_t size = block.elements.size();
  const IndexList normal_elements = allocator.allocate(size);
  const std::string reason = fmt::format(
      "The log density is quadratic in these {} values together, so they are drawn at once, through the Cholesky "
      "factor of a precision matrix with {} entries in its triangle.",
      size, block.row.size());
  return {.step = {collect_names(block.latents), "conjugate", size == 1 ? "Normal" : "MvNormal", reason},
          .elements = block.elements,
          .factors = block.factors,
          .make_kernel = make_direct_draw_factory({{block.make_draw(make_load(normal_elements)), block.elements}},
                                                  normal_elements),
          .closed_form = ClosedForm{[block] { return block.make_log_conditional(); },
                                    std::bind_front(make_normal_marginal_reader, block),
                                    [block] { return block.marginalise(); }, std::vector{block.precision, block.shift}},
          .add_derivation = [block](const Model& model, Step& step) { derive_gaussian(model, block, step); }};
}

}  // namespace conjux
