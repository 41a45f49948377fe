// The tuning constants of inference. Each part has its own header under tuning/, in which every field gives its unit
// and its reason. A function takes the part that it reads by const reference, and includes only that part's header.
#pragma once

#include <span>
#include <string_view>

#include "runtime/types/tuning/budget.hpp"
#include "runtime/types/tuning/chains.hpp"
#include "runtime/types/tuning/evaluation.hpp"
#include "runtime/types/tuning/gibbs.hpp"
#include "runtime/types/tuning/lbfgs.hpp"
#include "runtime/types/tuning/marginalisation.hpp"
#include "runtime/types/tuning/nuts.hpp"
#include "runtime/types/tuning/planner.hpp"
#include "runtime/types/tuning/spike_slab.hpp"

namespace conjux {

struct Tuning {
  std::span<const std::string_view>
      disabled_rules;  // by the names that `explain` prints, so that tests can force a rule
  BudgetTuning budget;
  ChainTuning chains;
  EvaluationTuning evaluation;
  GibbsTuning gibbs;
  LbfgsTuning lbfgs;
  MarginalisationTuning marginalisation;
  NutsTuning nuts;
  PlannerTuning planner;
  SpikeSlabTuning spike_slab;
};

inline constexpr Tuning kDefaultTuning;

}  // namespace conjux
