// Draws as CmdStan's CSV files, which cmdstanr and ArviZ read.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/report/outputs.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

// STEM-1.csv onwards, one file per chain. tau.b[2,Ramsey] becomes tau_b.2.7, with levels numbered in order of
// appearance.
class StanFiles {
 public:
  StanFiles(Outputs& outputs, const std::string& stem, std::size_t chain_count, std::size_t first_chain = 1);

  // Writes the posterior's draws, statistics, warm-up, thinning and seed. Without statistics, lp__ is 0.
  void write(const Posterior& posterior);

 private:
  std::vector<OutputFile*> files_;
  std::size_t first_chain_;
};

}  // namespace conjux
