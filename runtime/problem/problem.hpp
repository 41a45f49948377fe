// A model, analysed as far as every method needs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/analysis/joint_density.hpp"
#include "runtime/mcmc/cancellation.hpp"
#include "runtime/problem/monitored_quantities.hpp"
#include "runtime/types/approach.hpp"
#include "runtime/types/data.hpp"

namespace conjux {

struct ProblemOptions {
  Approach approach = Approach::Auto;
  std::uint64_t seed = 1;
  std::vector<DataSet> inits = {};  // initial values, assigned to the chains cyclically
  Cancellation cancellation = {};   // long loops over a Problem call `throw_if_requested`
};

// See `select_quantities`.
struct MonitorOptions {
  std::vector<std::string> names = {};
  std::vector<std::string> extra_names = {};
  bool needs_dic = false;  // adds the deviance
};

struct Problem {
  // `bound_model` must outlive this object. Throws Error.
  explicit Problem(const Model& bound_model, ProblemOptions problem_options = {}, const MonitorOptions& monitors = {});

  const Model& model;
  ProblemOptions options;
  DependencyGraph dependency_graph;
  std::vector<bool> has_observed_descendant;
  JointDensity joint;
  StateAllocator state_allocator;
  MonitoredQuantities quantities;

  // The relation of a latent variable in `elements` that has an improper prior, or null.
  [[nodiscard]] const Relation* find_improper_prior(const IndexList& elements) const;
};

// Throws the Error for an improper posterior.
[[noreturn]] void reject_improper_posterior(const Problem& problem, const Relation& prior, const IndexList& elements);

// Lower random streams belong to the chains, by chain index.
inline constexpr std::uint64_t kFirstAuxiliaryStream = std::uint64_t{1} << 32U;

}  // namespace conjux
