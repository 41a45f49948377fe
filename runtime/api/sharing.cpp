// Distributes one set of data sources among several models.
#include <algorithm>

#include "runtime/api/conjux.hpp"
#include "runtime/api/names.hpp"
#include "runtime/data/read.hpp"
#include "runtime/data/text.hpp"

namespace conjux {
namespace {

// Removes from each model's list the items that only other models use. An item that no model uses stays, so that
// gather_data rejects it.
template <class List, class Predicate>
void distribute_sources(std::vector<DataSources>& model_sources, List DataSources::* list, Predicate is_used_by) {
  const List all_items = model_sources.front().*list;
  for (DataSources& sources : model_sources) (sources.*list).clear();
  for (const auto& item : all_items) {
    std::vector<bool> is_used;
    for (std::size_t k = 0; k < model_sources.size(); ++k) is_used.push_back(is_used_by(k, item));
    const bool is_unused = std::count(is_used.begin(), is_used.end(), true) == 0;
    for (std::size_t k = 0; k < model_sources.size(); ++k) {
      if (is_used[k] || is_unused) (model_sources[k].*list).insert((model_sources[k].*list).end(), item);
    }
  }
}

}  // namespace

std::vector<Data> share_data(std::span<const ParsedModel> models, const DataSources& sources) {
  if (models.empty()) return {};
  std::vector<std::vector<std::string>> expected_names;
  for (const ParsedModel& model : models) expected_names.push_back(list_names(collect_data_names(*model)));
  const auto uses_name = [&](std::size_t k, const std::string& name) {
    return std::ranges::count(expected_names[k], data::normalise_text(name), data::normalise_text) > 0;
  };
  std::vector<DataSources> model_sources(models.size(), sources);
  distribute_sources(model_sources, &DataSources::arrays,
                     [&](std::size_t k, const auto& entry) { return uses_name(k, entry.first); });
  distribute_sources(model_sources, &DataSources::settings, [&](std::size_t k, const std::string& setting) {
    return uses_name(k, parse_set_option(setting).first);
  });
  if (sources.files.size() > 1) {
    distribute_sources(model_sources, &DataSources::files, [&](std::size_t k, const std::filesystem::path& path) {
      return !read_data(path, expected_names[k], sources.order).arrays.empty();
    });
  }
  std::vector<Data> model_data;
  for (std::size_t k = 0; k < models.size(); ++k)
    model_data.push_back(gather_data(models[k], std::move(model_sources[k])));
  return model_data;
}

}  // namespace conjux
