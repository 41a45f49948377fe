// Marginalises latent variables out of a joint density, keeping the updates that draw them from their full
// conditionals.
#pragma once

#include <vector>

#include "runtime/mcmc/update.hpp"
#include "runtime/types/cost_estimate.hpp"
#include "runtime/types/tuning.hpp"

namespace conjux {

struct CollapsedJoint {
  JointDensity joint;
  std::vector<Update> collapsed_updates;    // in execution order
  std::vector<CandidateReport> candidates;  // the marginalisations that were considered
  IndexLookup reserved_elements;            // left to the spike-and-slab update

  // Returns false, and changes nothing, unless the elements of `update` can be integrated out.
  bool marginalise_update(Update update);
  [[nodiscard]] bool is_continuous() const;
};

// Marginalises discrete variables with finite support, and censored values.
CollapsedJoint marginalise_all_discrete(const JointDensity& joint, const Tuning& tuning = kDefaultTuning);
// The same for MCMC. The indicators and coefficients of a spike-and-slab regression are kept, here and by the functions
// below: without either, no update could swap collinear predictors, and a pilot run would not reveal that.
CollapsedJoint marginalise_discrete(const JointDensity& joint, const Tuning& tuning = kDefaultTuning);

// Marginalises a count with large or unbounded support, truncated at `max_value`. Returns the log of the largest
// relative mass of the next value in any element, which shows whether the range suffices; nullopt if the count cannot
// be marginalised.
std::optional<Expr> marginalise_count(CollapsedJoint& collapsed, const LatentVariable& count, double max_value,
                                      const Tuning& tuning = kDefaultTuning);

// Each integrates out variables on which no other prior depends, and returns whether there were any.
bool marginalise_conjugate_effects(CollapsedJoint& collapsed, StateAllocator& allocator,
                                   const Tuning& tuning = kDefaultTuning);
bool marginalise_normal_block(CollapsedJoint& collapsed, StateAllocator& allocator,
                              const Tuning& tuning = kDefaultTuning);

}  // namespace conjux
