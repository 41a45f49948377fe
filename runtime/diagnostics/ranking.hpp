// Sorts draws in linear time, and turns their ranks into normal scores.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace conjux {

// Values in ascending order, each with the position it came from.
struct Ranking {
  std::vector<double> values;
  std::vector<std::uint32_t> positions;
};

// Reuses its buffers and its score cache across series.
class Ranker {
 public:
  // For fewer than 2^32 values, none of them NaN.
  void sort(std::span<const double> values, Ranking& out);

  // Blom's scores, with average ranks for ties. Values at positions >= scores.size() are excluded from the ranks.
  void compute_normal_scores(const Ranking& ranking, std::span<double> scores);

 private:
  std::vector<std::uint64_t> entries_;
  std::vector<std::uint64_t> swap_buffer_;
  std::vector<double> score_cache_;
};

// The ranking of the distances from a finite `centre`.
void fold_ranking(const Ranking& ranking, double centre, Ranking& out);

}  // namespace conjux
