// Parses the argument of --set: NAME=VALUE.
#include <fmt/format.h>

#include "lang/error.hpp"
#include "runtime/data/nested_array.hpp"
#include "runtime/data/r_syntax.hpp"
#include "runtime/data/read.hpp"
#include "runtime/data/text.hpp"

namespace conjux {
namespace {

class SetOptionParser {
 public:
  SetOptionParser(const Source& source, std::string_view name, std::string_view value)
      : source_(source), remaining_(value), array_(source.name, name) {}

  DataArray parse_array() && {
    parse_value();
    if (!remaining_.empty()) throw_error(remaining_, "unexpected text after the value");
    DataArray array = std::move(array_).build_array();
    array.origin = source_.name;
    return array;
  }

 private:
  void parse_value() {
    if (!accept_token('[')) return parse_scalar();
    array_.open_list();  // also limits the recursion depth
    if (!accept_token(']')) {
      parse_value();
      while (accept_token(',')) parse_value();
      if (!accept_token(']')) throw_error(remaining_.substr(0, 1), "expected ',' or ']'");
    }
    array_.close_list();
  }

  void parse_scalar() {
    const std::size_t quoted_length = data::measure_quoted_string(remaining_);
    const std::string_view word = data::trim_whitespace(
        remaining_.substr(0, quoted_length > 0 ? quoted_length : remaining_.find_first_of(",[]")));
    if (word.empty()) throw_error(word, "expected a value");
    if (quoted_length > 0) {
      array_.add_text(data::unquote_string(word));
    } else if (const std::optional<double> number = data::parse_number(word)) {
      array_.add_number(*number);
    } else if (array_.get_depth() > 0 && data::measure_name(word) > 0) {  // a label whose quotes the shell removed
      array_.add_text(std::string(word));
    } else {
      throw_error(word, fmt::format("{} is not a number", data::quote_for_message(word)));
    }
    remaining_ = data::trim_whitespace(remaining_.substr(word.size()));
  }

  bool accept_token(char token) {
    if (!remaining_.starts_with(token)) return false;
    remaining_ = data::trim_whitespace(remaining_.substr(1));
    return true;
  }

  [[noreturn]] void throw_error(std::string_view location, std::string_view cause) const {
    throw Error(data::make_span(source_, location), cause,
                R"(Write n=16, x=[1.5,NA], m=[[1,2],[3,4]] or g=["a","b"].)");
  }

  const Source& source_;
  std::string_view remaining_;
  data::NestedArrayBuilder array_;
};

}  // namespace

std::pair<std::string, DataArray> parse_set_option(std::string_view text) {
  const Source source{"--set", std::string(text)};
  const std::string_view assignment = data::trim_whitespace(source.text);
  const std::size_t quoted_length = data::measure_quoted_string(assignment);
  const std::size_t equals_offset = assignment.find('=', quoted_length);
  if (equals_offset == 0 || equals_offset == std::string_view::npos) {
    throw Error(data::make_span(source, assignment), "expected NAME=VALUE", "For example: --set n=16");
  }
  const std::string name = data::unquote_string(data::trim_whitespace(assignment.substr(0, equals_offset)));
  return {name,
          SetOptionParser(source, name, data::trim_whitespace(assignment.substr(equals_offset + 1))).parse_array()};
}

}  // namespace conjux
