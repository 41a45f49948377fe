// The exception for all invalid input: a source location, a cause and a hint.
#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "lang/source.hpp"

namespace conjux {

// what() is the full message, formatted at construction so that it outlives the source.
class Error : public std::runtime_error {
 public:
  Error(const Span& location, std::string_view cause, std::string_view hint = {});
  explicit Error(std::string_view cause, std::string_view hint = {}) : Error(Span{}, cause, hint) {}

  [[nodiscard]] const std::string& get_cause() const { return cause_; }

 private:
  std::string cause_;
};

// "Did you mean 'x'?" for the candidate closest to `name` in edit distance, or an empty string if none is close.
std::string suggest_spelling(std::string_view name, std::span<const std::string> candidates);

}  // namespace conjux
