// The cost of a sampler, and the record of the candidates that the planner considered.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace conjux {

struct BudgetTuning;

// Times are counted from operations, never measured with a clock, so that a plan depends only on the seed.
struct CostEstimate {
  double setup_ns = 0;
  double sweep_ns = 0;
  double ess_per_sweep = 1;  // a prior estimate, unless a pilot run has measured it
  double memory_bytes = 0;
};

// The setup cost, plus the cost of the target effective sample size. Candidates are ranked by it.
double compute_total_cost_ns(const CostEstimate& cost, const BudgetTuning& budget);

// If `cost` exceeds the time or memory budget, a reason that gives both figures.
std::optional<std::string> find_budget_excess(const CostEstimate& cost, const BudgetTuning& budget);

// Three significant digits and a unit: "1.5 ms", "32 MB".
std::string format_duration(double nanoseconds);
std::string format_byte_count(double byte_count);

// One candidate that the planner considered. It has a cost, a reason for its rejection, or both.
struct CandidateReport {
  std::string name;
  std::vector<std::string> variables;
  std::optional<CostEstimate> cost;
  std::string rejection;
  std::string location;      // of the rejection, as "file:line:column"; may be empty
  bool is_measured = false;  // `cost` comes from a pilot run
  bool is_chosen = false;
};

}  // namespace conjux
