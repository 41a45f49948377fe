// Tuning constants of exact posteriors.
#pragma once

#include <cstddef>

namespace conjux {

struct ExactTuning {
  // Joint values of the discrete variables; their masses take 8 MB.
  double max_configuration_count = 1 << 20U;
  // Beyond this, sampling gives a usable answer sooner.
  double max_enumeration_cost_ns = 1e8;
  // Of the whole model; with more, the configurations almost surely exceed their limit.
  std::size_t max_enumerated_element_count = 64;
  // Adding one configuration to one quantity's table of values.
  double entry_cost_ns = 100;
  // Each derived quantity is compiled separately; independent draws summarise more at once.
  std::size_t max_derived_column_count = 200;
  // Values of a discrete argument that are summed over, in about a millisecond.
  double max_derived_value_count = 1e4;
  // Enough for the smooth density of a small plot.
  std::size_t curve_point_count = 40;
  // A discrete marginal with more values is reported by its quantiles.
  double max_listed_value_count = 1000;
  // Steps of 0.01 sd in the integral for the total variation distance.
  int total_variation_step_count = 1200;
  // The half-width of that integral in sds; a normal has 2e-9 of its mass beyond it.
  double total_variation_z_score = 6;
};

inline constexpr ExactTuning kDefaultExactTuning;

struct RejectionSamplerTuning {
  // Between the envelope and the squeeze over one segment, so that few draws evaluate the density.
  double max_gap_mass = 3e-4;
  // So that a mode cannot much exceed the ends of its segment.
  double max_segment_mass = 4e-3;
  // The factor by which the envelope exceeds those ends, to cover such a mode.
  double envelope_margin = 1.002;
};

inline constexpr RejectionSamplerTuning kDefaultRejectionSamplerTuning;

struct QuadratureTuning {
  // Mixture components over all the marginals; with more, independent draws summarise them sooner.
  std::size_t max_component_count = 60'000;
};

inline constexpr QuadratureTuning kDefaultQuadratureTuning;

}  // namespace conjux
