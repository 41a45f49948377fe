// Builds an array from lists of lists, and checks that they are rectangular.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/data/column_types.hpp"

namespace conjux::data {

inline constexpr std::size_t kMaxDimensions = 32;

class NestedArrayBuilder {
 public:
  // Messages begin "origin: name[2]".
  NestedArrayBuilder(std::string_view origin, std::string_view name);

  void open_list();
  void close_list();
  void add_number(double value);
  void add_text(std::string text);

  [[nodiscard]] std::size_t get_depth() const { return counts_.size(); }
  DataArray build_array(bool is_known_factor = false) &&;

  // Reports an error at the index of the next element.
  [[noreturn]] void throw_error(std::string_view cause, std::string_view hint = {}) const;

 private:
  void count_element();

  std::string error_prefix_;
  ElementList elements_;
  std::vector<std::size_t> counts_;                  // elements so far in each open list
  std::vector<std::optional<std::size_t>> extents_;  // of the first list closed at each depth
};

}  // namespace conjux::data
