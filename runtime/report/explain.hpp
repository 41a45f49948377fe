// The plan and its derivations, for `explain`. Only the method, the schedule, the estimators and the notes are read.
#pragma once

#include <string>

#include "runtime/types/posterior.hpp"

namespace conjux {

struct Derivation {
  std::string title;
  std::vector<DerivationLine> lines;
};

// Returns the derivation of each update, then of each estimator.
std::vector<Derivation> collect_derivations(const Posterior& plan);
// False for a line that has only a caption.
bool has_formula(const DerivationLine& line);

// Each update with its formulas, its reason, and what it is conditionally independent of.
std::string explain_text(const Posterior& plan);

// Each derivation line by line.
std::string steps_text(const Posterior& plan);
std::string format_steps_latex(const Posterior& plan);  // a complete document

}  // namespace conjux
