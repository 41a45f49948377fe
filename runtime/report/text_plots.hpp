// Plots drawn with characters.
#pragma once

#include <string>
#include <string_view>

#include "runtime/report/plot_contents.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

// A one-line histogram of the probabilities, or else of the density curve; empty if there is neither.
std::string format_sparkline(const Marginal& marginal);

// The character that draws an approximation.
std::string_view get_plot_marker(Method method);
inline constexpr std::string_view kExactMarker = "░";

// The exact density, shaded, under its normal approximations.
std::string plot_approximations(const MarginalApproximations& posterior);

std::string plot_bounds(const SupportBounds& bounds);

}  // namespace conjux
