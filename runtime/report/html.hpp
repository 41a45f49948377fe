// The report: one HTML page that needs no other file and no network.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lang/source.hpp"
#include "runtime/diagnostics/checks.hpp"
#include "runtime/model/graph.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

struct ReportContents {
  std::vector<std::shared_ptr<const Source>> sources;  // the model first, then its imports
  std::vector<GraphNode> graph;
  ModelChecks checks;
  std::string producer;  // "Conjux 1.0"
};

std::string format_html_report(const Posterior& posterior, const ReportContents& contents);

// The files of page/ and Vega, which the build embeds.
extern const std::string_view kPageStyle;
extern const std::string_view kPageScript;

}  // namespace conjux
