// A posterior as text for a terminal.
#pragma once

#include <string>

#include "runtime/report/layout.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

// What `run` prints on standard output.
std::string run_text(const Posterior& posterior);

// The same for `simulate`.
std::string format_prior_text(const Posterior& prior);

// What both print on standard error; empty if there are no warnings.
std::string format_warnings(const Posterior& posterior);

// The sections shared with the HTML report.
std::string format_method_section(const Posterior& posterior);
std::vector<TextColumn> make_summary_columns(std::span<const Marginal> variables);
std::string format_fit_section(const Posterior& posterior);
std::string format_estimator_section(const Estimator& estimator);

// "Beta(a = 3, b = 7)"
std::string format_named_distribution(const NamedDistribution& distribution);

}  // namespace conjux
