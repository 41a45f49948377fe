// Each result as one JSON object, in full precision, with null for undefined values.
#pragma once

#include <span>
#include <string>

#include "runtime/types/comparison.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

std::string run_json(const Posterior& posterior);

// The method and the schedule, with each step's derivation.
std::string format_explain_json(const Posterior& plan);

std::string comparison_json(const Comparison& comparison);
std::string format_check_json(std::span<const std::string> verified, std::span<const std::string> warnings);

}  // namespace conjux
