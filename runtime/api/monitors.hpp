// The monitors of a JAGS script: the iterations that each one records, and their output files.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lang/script.hpp"
#include "runtime/report/coda.hpp"
#include "runtime/types/draws.hpp"

namespace conjux {

// The iterations first, first + thin, ...
struct IterationSchedule {
  std::size_t first = 1;
  std::size_t thin = 1;

  [[nodiscard]] std::size_t count_draws_until(std::size_t last) const {
    return last < first ? 0 : (last - first) / thin + 1;
  }
};

struct Monitor {
  script::Command command;
  IterationSchedule schedule;
};

// The sparsest schedule that contains the schedules of all `monitors`, which must not be empty.
IterationSchedule compute_common_schedule(std::span<const Monitor> monitors);

// Traces go to STEMindex.txt and STEMchain1.txt onwards; means and variances to STEMtable1.txt onwards.
class MonitorFiles {
 public:
  MonitorFiles(Outputs& outputs, std::vector<Monitor> monitors, const std::string& stem, std::size_t chain_count);

  // `draws` were recorded at the iterations of `draw_schedule`.
  void write(const Draws& draws, IterationSchedule draw_schedule);

 private:
  std::vector<Monitor> monitors_;
  std::optional<CodaFiles> traces_;
  std::vector<OutputFile*> tables_;
};

}  // namespace conjux
