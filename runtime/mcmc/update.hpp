// An update changes some elements and leaves the posterior invariant. Each chain runs its own transition kernel for it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/analysis/joint_density.hpp"
#include "runtime/expr/program.hpp"
#include "runtime/math/random.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

// All mutable state of a chain. Kernels point into it, so it must not be moved.
struct ChainState {
  ChainState(std::size_t element_count, std::uint64_t seed, std::uint64_t stream)
      : state(element_count), random(seed, stream) {}
  ChainState(const ChainState&) = delete;

  State state;
  Random random;
  double cost_ns = 0;                    // estimated by counting operations, not timed
  std::size_t failure_count = 0;         // invalid full conditionals, which left the elements unchanged
  std::size_t divergence_count = 0;      // divergent transitions
  std::size_t label_swap_count = 0;      // accepted swaps
  std::size_t range_overflow_count = 0;  // states at which a truncated sum over counts omitted non-negligible mass
  std::size_t large_shape_count = 0;     // states near the gamma shape limit
  std::size_t large_ratio_count = 0;     // states at which both terms of a ratio are near overflow
};

class NutsHistory;
class TransitionKernel;
using KernelFactory = std::function<std::unique_ptr<TransitionKernel>(ChainState&)>;

class TransitionKernel {
 public:
  virtual ~TransitionKernel() = default;
  virtual void run_step() = 0;
  // A step that may also adapt the kernel.
  virtual void run_warmup_step(std::size_t /*iteration*/, std::size_t /*total*/) { run_step(); }
  // A factory for kernels that start from this one's adaptation state; empty if it has none.
  [[nodiscard]] virtual KernelFactory make_adapted_factory() const { return {}; }
  // The statistics of the transitions since warm-up; null unless this is a NUTS kernel.
  [[nodiscard]] virtual NutsHistory* get_nuts_history() { return nullptr; }
};

// The numeric distribution of one scalar: a family, or else a probability table of the values from `lower` upwards.
struct ScalarDistribution {
  const Family* family = nullptr;
  std::vector<std::vector<double>> arguments;
  Parameterisations parameterisations;
  double lower = -kInfinity;
  double upper = kInfinity;
  std::vector<double> probabilities;
};

// The distributions of some elements at the current state; nullopt for an element with no named distribution.
using DistributionReader = std::function<std::vector<std::optional<ScalarDistribution>>()>;

// The closed form of an update that draws its elements directly from their joint full conditional.
struct ClosedForm {
  std::function<Expr()> build_log_conditional;  // at the current values
  std::function<DistributionReader(const State&, const IndexList& indices)> make_distribution_reader =
      {};  // may be empty
  // The factors that remain once the update's elements are integrated out, if they have a closed form.
  std::function<std::optional<std::vector<Factor>>()> integrate_out = [] { return std::nullopt; };
  // The expressions on which the conditional depends, if they are fewer than the factors.
  std::optional<std::vector<Expr>> inputs = {};
};

struct Update {
  Step step;
  IndexList elements;
  std::vector<Factor> factors;  // all that involve the elements
  KernelFactory make_kernel;
  std::optional<ClosedForm> closed_form = {};
  std::function<void(const Model&, Step&)> add_derivation = {};  // deferred, as formulas are slow to build
  // If the elements are conditionally independent: the same update for those at `indices`. May be empty.
  std::function<Update(const IndexList& indices)> make_subset_update = {};
};

}  // namespace conjux
