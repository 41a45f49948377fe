#include "runtime/sampling/rule.hpp"

#include <utility>

namespace conjux {

CandidateReport make_candidate_report(std::string_view name, std::vector<std::string> variables,
                                      const CostEstimate& cost, bool is_chosen) {
  return {.name = std::string(name), .variables = std::move(variables), .cost = cost, .is_chosen = is_chosen};
}

CandidateReport make_candidate_report(std::string_view name, std::vector<std::string> variables,
                                      const Rejection& rejection) {
  return {.name = std::string(name),
          .variables = std::move(variables),
          .rejection = rejection.reason,
          .location = rejection.span.source == nullptr ? "" : rejection.span.format_location()};
}

}  // namespace conjux
