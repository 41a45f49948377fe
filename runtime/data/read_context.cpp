// The state of reading one data file: its source, the requested names, and the arrays read so far.
#include "runtime/data/read_context.hpp"

#include <fmt/format.h>

#include "lang/error.hpp"
#include "runtime/data/text.hpp"

namespace conjux::data {

ReadContext::ReadContext(const Source& source, std::span<const std::string> requested_names,
                         std::span<const std::string> factor_names)
    : source_(source), requested_names_(requested_names), factor_names_(factor_names) {
  for (const std::string& name : requested_names) requested_by_normalised_name_.emplace(normalise_text(name), &name);
}

const std::string* ReadContext::find_requested_name(std::string_view name) const {
  const auto entry = requested_by_normalised_name_.find(normalise_text(name));
  return entry == requested_by_normalised_name_.end() ? nullptr : entry->second;
}

const std::string* ReadContext::register_name(std::string_view name) {
  file_.names.push_back(normalise_text(name));
  return find_requested_name(name);
}

// Similar levels are not merged, because Aa and aa may be different genotypes.
void ReadContext::warn_about_similar_levels(std::string_view name, std::span<const std::string> levels) {
  std::map<std::string, std::string_view> seen;
  for (const std::string& level : levels) {
    std::string key = fold_case(level);
    if (key.ends_with('.')) key.pop_back();
    if (const auto [existing, is_inserted] = seen.emplace(std::move(key), level); !is_inserted) {
      file_.warnings.push_back(
          fmt::format("{}: {} and {} are separate levels of {}. If they mean the same, spell them alike.", source_.name,
                      quote_for_message(existing->second), quote_for_message(level), quote_for_message(name)));
      return;
    }
  }
}

void ReadContext::store_array(const std::string& name, DataArray array) {
  warn_about_similar_levels(name, array.levels);
  array.origin = source_.name;
  if (!file_.arrays.emplace(name, std::move(array)).second) {
    throw Error(fmt::format("{}: {} is given twice", source_.name, quote_for_message(name)),
                "Remove or rename one of the two.");
  }
}

void ReadContext::add_warning(std::string_view location, std::string_view message) {
  file_.warnings.push_back(fmt::format("{}: {}", make_span(source_, location).format_location(), message));
}

void ReadContext::throw_error(std::string_view location, std::string_view cause, std::string_view hint) const {
  throw Error(make_span(source_, location), cause, hint);
}

}  // namespace conjux::data
