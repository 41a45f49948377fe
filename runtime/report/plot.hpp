// A plot as layers of marks, which the script of the HTML report draws.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/diagnostics/checks.hpp"
#include "runtime/model/graph.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

// page/plots.js defines the marks and the colours.
struct PlotLayer {
  std::string_view mark;
  std::string colour;
  std::string legend;  // empty for none
  std::vector<double> x;
  std::vector<double> y;
  std::vector<double> x2;
  std::vector<double> y2;
};

struct Plot {
  std::string title;
  std::string x_title;
  std::string y_title;
  std::vector<PlotLayer> layers;
  std::vector<std::string> row_labels;  // if not empty, y indexes these from the top
  double y_max = kUndefined;            // marks are clipped above this
  bool is_wide = false;
  bool has_integer_x = false;
};

// Related plots with one caption.
struct PlotGroup {
  std::string header;
  std::string caption;
  std::vector<Plot> plots;
};

inline std::string get_series_colour(std::size_t series_index) { return std::to_string(series_index); }

// Prior against posterior, credible intervals of arrays, normal approximations, and support intervals.
std::vector<PlotGroup> make_posterior_plots(const Posterior& posterior, std::span<const PriorCurve> priors);
// Traces, ranks and the most correlated pairs.
std::vector<PlotGroup> make_draw_plots(const Posterior& posterior, std::span<const PriorCurve> priors,
                                       std::span<const GraphNode> graph);
// Posterior predictive checks, and fitted mixtures.
std::vector<PlotGroup> make_check_plots(const ModelChecks& checks);

}  // namespace conjux
