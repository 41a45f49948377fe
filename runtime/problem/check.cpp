#include "runtime/problem/check.hpp"

#include "runtime/problem/family_checks.hpp"
#include "runtime/problem/index_bounds.hpp"
#include "runtime/problem/initial_values.hpp"
#include "runtime/problem/support.hpp"

namespace conjux {

std::vector<std::string> check_model(const Model& model, std::uint64_t seed) {
  std::vector<std::string> verified = check_families(model, seed);
  Problem problem(model, {.seed = seed});
  compute_support_intervals(problem);
  require_indices_in_bounds(problem);
  const ChainInitialiser initialise = make_chain_initialiser(problem);
  ChainState chain(problem.state_allocator.end, seed, 0);
  initialise(chain, 0);
  verified.emplace_back(
      "The model and its data are consistent: the data have positive density at some parameter values.");
  return verified;
}

}  // namespace conjux
