// Seeded random expressions, each with reference values computed as it is built.
#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <random>
#include <vector>

#include "tests/expr/reference.hpp"

namespace conjux {

class RandomGraph {
 public:
  // The state holds real elements, then binary ones. Its two versions differ only in `varying_elements`.
  static constexpr std::size_t kRealElementCount = 2100;
  static constexpr std::size_t kBinaryElementCount = 1100;
  static constexpr std::size_t kVersionCount = 2;

  struct Sample {
    Expr e;
    std::array<reference::Values, kVersionCount> values;
  };

  // A smooth graph compares only binary elements, so that finite differences apply.
  RandomGraph(unsigned seed, bool is_smooth);

  // An expression of `row_count` rows. Its values are moderate, and it shares nodes with earlier ones.
  Sample generate_column(std::size_t row_count, int depth);
  IndexList generate_indices(std::size_t count, std::size_t limit);

  std::array<reference::Values, kVersionCount> states;
  IndexList varying_elements;

 private:
  std::size_t draw_below(std::size_t limit) { return engine_() % limit; }
  double draw_real() { return static_cast<double>(draw_below(1'000'003)) / 250'000 - 2; }
  std::size_t draw_row_count();

  Sample make_load_sample(const IndexList& elements);
  Sample generate_data(std::size_t row_count);
  Sample generate_leaf(std::size_t row_count);
  Sample generate_selector(std::size_t row_count, std::size_t count, Position first);
  Sample generate_operation(std::size_t row_count, int depth);
  Sample generate_select(std::size_t row_count, int depth);
  Sample generate_merge(std::size_t row_count, int depth);
  Sample generate_reduction(std::size_t row_count, int depth);
  Sample generate_block(std::size_t row_count, int depth);
  Sample generate_node(std::size_t row_count, int depth);

  std::mt19937 engine_;
  bool is_smooth_;
  std::map<std::size_t, std::vector<Sample>> generated_;
};

inline constexpr std::array<std::size_t, 9> kRowCounts{1, 2, 7, 8, 9, 255, 256, 257, 1000};

}  // namespace conjux
