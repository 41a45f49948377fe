// Assigns each latent variable the cheapest applicable update.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/mcmc/update.hpp"
#include "runtime/sampling/rule.hpp"
#include "runtime/types/tuning.hpp"

namespace conjux {

enum class Blocking : std::uint8_t {
  ByVariable,  // the textbook schedule
  Largest,
};

// A sweep over `latents`, the discrete ones last. Returns nullopt if no rule applies to one of them: it needs a
// gradient that `joint` does not have, which happens only where a block has been integrated out, or its rules are
// disabled. Appends the candidates that were considered to `reports`, unless that is null.
std::optional<std::vector<Update>> make_gibbs_schedule(std::span<const LatentVariable> latents,
                                                       const JointDensity& joint, Blocking blocking,
                                                       StateAllocator& allocator,
                                                       std::vector<CandidateReport>* reports = nullptr,
                                                       const Tuning& tuning = kDefaultTuning);

}  // namespace conjux
