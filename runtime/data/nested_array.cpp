// Builds an array from lists of lists, and checks that they are rectangular.
#include "runtime/data/nested_array.hpp"

#include <fmt/format.h>

#include "lang/error.hpp"

namespace conjux::data {
namespace {

constexpr std::string_view kRectangularHint = "An array is rectangular: fill short rows with missing values.";

}  // namespace

NestedArrayBuilder::NestedArrayBuilder(std::string_view origin, std::string_view name)
    : error_prefix_(fmt::format("{}: {}", origin, name)) {}

void NestedArrayBuilder::open_list() {
  if (get_depth() == extents_.size()) {
    if (!elements_.values.empty()) throw_error("is a list, but earlier elements are single values", kRectangularHint);
    if (get_depth() == kMaxDimensions) {
      throw Error(fmt::format("{} has more than the limit of {} dimensions", error_prefix_, kMaxDimensions));
    }
    extents_.emplace_back();
  }
  counts_.push_back(0);
}

void NestedArrayBuilder::close_list() {
  const std::size_t count = counts_.back();
  counts_.pop_back();
  std::optional<std::size_t>& extent = extents_[get_depth()];
  if (extent && *extent != count) {
    throw_error(fmt::format("has length {}, but earlier rows have length {}", count, *extent), kRectangularHint);
  }
  extent = count;
  if (get_depth() > 0) ++counts_.back();
}

void NestedArrayBuilder::count_element() {
  if (get_depth() != extents_.size())
    throw_error("is a single value, but earlier elements are lists", kRectangularHint);
  if (get_depth() > 0) ++counts_.back();
}

void NestedArrayBuilder::add_number(double value) {
  count_element();
  elements_.values.push_back(value);
}

void NestedArrayBuilder::add_text(std::string text) {
  count_element();
  elements_.add_text(std::move(text));
}

DataArray NestedArrayBuilder::build_array(bool is_known_factor) && {
  DataArray array = std::move(elements_).build_array(error_prefix_, is_known_factor);
  for (const std::optional<std::size_t>& extent : extents_) array.shape.push_back(extent.value_or(0));
  return array;
}

void NestedArrayBuilder::throw_error(std::string_view cause, std::string_view hint) const {
  std::string index;
  for (const std::size_t count : counts_) index += fmt::format("{}{}", index.empty() ? '[' : ',', count + 1);
  throw Error(fmt::format("{}{}{} {}", error_prefix_, index, index.empty() ? "" : "]", cause), hint);
}

}  // namespace conjux::data
