// Posterior draws of named scalars.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace conjux {

struct DrawColumn {
  std::string name;      // "Sigma[1,2]"
  std::string variable;  // "Sigma"
  bool discrete = false;
  bool constant = false;  // determined by the data, so zero variance is not a convergence failure
};

struct Draws {
  std::vector<DrawColumn> columns;
  std::vector<std::vector<double>> chains;  // equally long; each is row-major, one row per iteration

  [[nodiscard]] std::size_t get_iteration_count() const {
    return chains.empty() || columns.empty() ? 0 : chains.front().size() / columns.size();
  }
};

// The statistics of one draw. All but `log_density` describe the last NUTS transition before it, and are otherwise 0.
struct TransitionStats {
  double log_density = 0;  // of the data and the parameters that they depend on, on the scale of the model
  double energy = 0;       // the Hamiltonian
  double step_size = 0;
  double acceptance_rate = 0;  // the mean Metropolis acceptance probability over the trajectory
  int tree_depth = 0;
  int leapfrog_count = 0;
  bool is_divergent = false;       // true if any transition since the previous draw was
  bool reached_max_depth = false;  // likewise
};

struct SamplerStats {
  bool has_nuts = false;
  std::vector<std::vector<TransitionStats>> chains;  // one entry per draw; empty unless requested
};

}  // namespace conjux
