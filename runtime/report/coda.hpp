// Draws as CODA files, which R's coda package reads.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/report/outputs.hpp"
#include "runtime/types/draws.hpp"

namespace conjux {

// STEMindex.txt, and STEMchain1.txt onwards.
class CodaFiles {
 public:
  CodaFiles(Outputs& outputs, const std::string& stem, std::size_t chain_count);

  // The draws are at iterations `first_iteration`, `first_iteration` + `thin`, ... Each call appends its variables.
  void append_draws(const Draws& draws, std::size_t first_iteration = 1, std::size_t thin = 1);

 private:
  OutputFile& index_file_;
  std::vector<OutputFile*> chain_files_;
  std::size_t line_count_ = 0;  // in each chain's file
};

}  // namespace conjux
