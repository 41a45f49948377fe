// The state of reading one data file: its source, the requested names, and the arrays read so far.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "runtime/data/read.hpp"

namespace conjux::data {

class ReadContext {
 public:
  ReadContext(const Source& source, std::span<const std::string> requested_names,
              std::span<const std::string> factor_names);

  [[nodiscard]] const Source& get_source() const { return source_; }
  [[nodiscard]] std::span<const std::string> get_requested_names() const { return requested_names_; }
  [[nodiscard]] bool is_factor(std::string_view name) const { return std::ranges::count(factor_names_, name) > 0; }

  // The requested name that equals `name` after Unicode normalisation, or null if there is none.
  [[nodiscard]] const std::string* find_requested_name(std::string_view name) const;

  // Records that the file contains `name`, and returns the matching requested name, or null.
  const std::string* register_name(std::string_view name);

  // Throws Error if an array called `name` is already stored.
  void store_array(const std::string& name, DataArray array);

  // `location` is a view into the source text.
  void add_warning(std::string_view location, std::string_view message);
  [[noreturn]] void throw_error(std::string_view location, std::string_view cause, std::string_view hint = {}) const;

  DataFile take_result() && { return std::move(file_); }

 private:
  void warn_about_similar_levels(std::string_view name, std::span<const std::string> levels);

  const Source& source_;
  std::span<const std::string> requested_names_;
  std::span<const std::string> factor_names_;
  std::map<std::string, const std::string*, std::less<>> requested_by_normalised_name_;
  DataFile file_;
};

// One reader per format. Each takes a view into the source text.
void read_table(ReadContext& context, std::string_view text);
void read_json(ReadContext& context, std::string_view text);
void read_r(ReadContext& context, std::string_view text, ArrayOrder order);

// Reads one WinBUGS rectangular table, and returns the text after it.
std::string_view read_rectangular_table(ReadContext& context, std::string_view text);
bool starts_with_rectangular_table(std::string_view text);

}  // namespace conjux::data
