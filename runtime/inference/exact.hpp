// Exact posteriors: closed forms, and one variable by summation or quadrature with closed forms for the rest.
#pragma once

#include <variant>

#include "runtime/analysis/terms.hpp"
#include "runtime/inference/solution.hpp"

namespace conjux {

// `gibbs` is the blocked sweep over all latent variables. Throws Error if the posterior is found to be improper.
std::variant<Solution, Rejection> find_exact_solution(Problem& problem, const std::vector<Update>& gibbs);

}  // namespace conjux
