// The interface of a planner rule: it tests structure and estimates cost. Only the caller compares costs.
#pragma once

#include <expected>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/analysis/terms.hpp"
#include "runtime/types/cost_estimate.hpp"

namespace conjux {

// `build` is deferred, so that a candidate that loses costs only its estimate.
template <typename Product>
struct Candidate {
  CostEstimate cost;
  std::function<Product()> build;
};

template <typename Product>
using RuleResult = std::expected<Candidate<Product>, Rejection>;

CandidateReport make_candidate_report(std::string_view name, std::vector<std::string> variables,
                                      const CostEstimate& cost, bool is_chosen);
CandidateReport make_candidate_report(std::string_view name, std::vector<std::string> variables,
                                      const Rejection& rejection);

}  // namespace conjux
