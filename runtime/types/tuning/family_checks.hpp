// Tuning constants of the numerical checks of a user-defined distribution.
#pragma once

#include <array>
#include <cstddef>

namespace conjux {

struct FamilyCheckTuning {
  double base_tolerance = 1e-5;       // of a total mass; a margin for the error of quadrature
  double max_tolerance = 0.05;        // with a singularity at a bound, so that a missing constant is still detected
  double max_standard_errors = 6;     // of an empirical distribution function; chance alone almost never exceeds it
  std::size_t use_draw_count = 2000;  // of the generator; few, since this check precedes every run
  std::size_t max_row_count = 3;      // of one relation; each costs several quadratures
  std::size_t points_per_use = 4;     // values of latent arguments; several reveal a mass that depends on them
  // Of successive random states; smaller ones are tried while arguments are invalid or extreme.
  std::array<double, 16> test_point_scales{1.0, 1.0, 1.0,  1.0,  1.0,  1.0,  0.3,  0.3,
                                           0.1, 0.1, 1e-2, 1e-2, 1e-3, 1e-3, 1e-4, 1e-4};
  double max_argument_magnitude = 1e4;  // and its reciprocal; beyond them a failure could be quadrature error
  int max_point_attempts = 200;         // random arguments, many of which may be invalid
  std::size_t default_vector_size = 3;  // the shortest vector argument that has an interior element

  // The full check of a family, which can afford more: distinct argument values from the model ...
  std::size_t max_model_points = 4;
  std::size_t random_point_count = 5;      // ... further random ones ...
  std::size_t family_draw_count = 20'000;  // ... and draws at each, which reveal an error of 0.02 in a probability
};

inline constexpr FamilyCheckTuning kDefaultFamilyCheckTuning;

}  // namespace conjux
