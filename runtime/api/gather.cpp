// Assembles a model's data and initial values from their sources.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "runtime/api/conjux.hpp"
#include "runtime/api/names.hpp"
#include "runtime/api/unused_names.hpp"
#include "runtime/data/read.hpp"
#include "runtime/data/text.hpp"

namespace conjux {
namespace {

bool has_same_values(const DataArray& a, const DataArray& b) {
  const auto is_same_value = [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); };
  const bool is_shape_equal = a.shape == b.shape || (a.values.size() == 1 && a.shape.size() + b.shape.size() == 1);
  return is_shape_equal && a.levels == b.levels && std::ranges::equal(a.values, b.values, is_same_value);
}

// The file readers guarantee these invariants; arrays passed by the caller must be checked.
void require_consistent(const std::string& name, const DataArray& array) {
  const std::size_t size = std::accumulate(array.shape.begin(), array.shape.end(), std::size_t{1}, std::multiplies());
  if (size != array.values.size()) {
    throw Error(fmt::format("'{}' has {} values, but its shape holds {}", name, array.values.size(), size),
                "Give a vector of n values the shape {n}.");
  }
  const auto is_level_code = [&](double x) {
    return std::isnan(x) || (x >= 1 && x <= static_cast<double>(array.levels.size()) && x == std::floor(x));
  };
  if (!array.levels.empty() && !std::ranges::all_of(array.values, is_level_code)) {
    throw Error(fmt::format("the factor '{}' has a value that is not the code of a level", name),
                fmt::format("Its codes run from 1 to {}.", array.levels.size()));
  }
}

class DataCollector {
 public:
  explicit DataCollector(const syntax::Program& program)
      : program_(program),
        expected_(collect_data_names(program)),
        expected_names_(list_names(expected_)),
        stochastic_(collect_stochastic_names(program.statements)),
        derived_(collect_derived_names(program.statements)) {}

  void set_array(std::string name, DataArray array) {
    const auto declared_name = std::ranges::find(expected_names_, data::normalise_text(name), data::normalise_text);
    if (declared_name == expected_names_.end()) {
      reject_undeclared({&name, 1}, array.origin);
      const std::string suggestion = suggest_spelling(name, expected_names_);
      throw Error(
          fmt::format("{} gives '{}', but the model has no data of that name", array.origin, name),
          suggestion.empty() ? fmt::format("The model takes {}.", format_name_list(expected_names_)) : suggestion);
    }
    add_array(*declared_name, std::move(array), SourcePriority::Explicit);
  }

  void read_file(const std::filesystem::path& path, ArrayOrder order, std::span<const std::string> factor_names = {}) {
    DataFile file = read_data(path, expected_names_, order, factor_names);
    const std::string origin = fmt::format("'{}'", path.string());
    reject_undeclared(file.names, origin);
    const std::set<std::string> file_names(file.names.begin(), file.names.end());
    const auto is_exact_match = [&](const std::string& name) {
      return file_names.contains(data::normalise_text(name));
    };
    std::set<std::string> used_names;
    std::set<std::string> folded_names;  // of the columns that match in another letter case
    for (const auto& entry : file.arrays) {
      used_names.insert(data::normalise_text(entry.first));
      if (!is_exact_match(entry.first)) folded_names.insert(data::fold_case(entry.first));
    }
    for (const std::string& name : file.names) {
      if (!used_names.contains(name) && !folded_names.contains(data::fold_case(name)))
        unused_names_.push_back({name, origin});
    }
    // A column P does not supply a variable p that a BUGS model computes.
    std::erase_if(file.arrays, [&](const auto& entry) {
      return program_.dialect == syntax::Dialect::Bugs && !is_exact_match(entry.first) &&
             derived_.contains(entry.first);
    });
    if (file.arrays.empty()) {
      throw Error(fmt::format("{} supplies nothing that the model uses", origin),
                  fmt::format("It holds {}, and the model takes {}.", format_name_list(file.names),
                              format_name_list(expected_names_)));
    }
    for (auto& [name, array] : file.arrays)
      add_array(name, std::move(array),
                is_exact_match(name) ? SourcePriority::File : SourcePriority::CaseInsensitiveMatch);
    std::ranges::move(file.warnings, std::back_inserter(data_.warnings));
  }

  void check_for_misspelt_names() {
    std::ranges::move(check_unused_names(program_, data_.arrays, unused_names_), std::back_inserter(data_.warnings));
  }

  Data finish() && {
    for (const auto& [name, priority] : priorities_) {
      if (priority != SourcePriority::CaseInsensitiveMatch || !is_optional(name)) continue;
      data_.warnings.push_back(
          fmt::format("{}: '{}' is read from a column in another letter case. If that is something else, rename it.",
                      data_.arrays.at(name).origin, name));
    }
    return std::move(data_);
  }

 private:
  // In increasing priority: a later enumerator overrides an earlier one.
  enum class SourcePriority : std::uint8_t { CaseInsensitiveMatch, File, Explicit };

  // Whether the model would also run if nothing supplied this name.
  [[nodiscard]] bool is_optional(const std::string& name) const {
    const auto declaration = std::ranges::find(program_.data, name, &syntax::DataDeclaration::name);
    return declaration == program_.data.end() ? stochastic_.contains(name) : declaration->value.has_value();
  }

  void reject_undeclared(std::span<const std::string> supplied, std::string_view origin) const {
    for (const auto& [name, location] : stochastic_) {
      if (expected_.contains(name) || std::ranges::count(supplied, data::normalise_text(name)) == 0) continue;
      throw Error(
          location, fmt::format("{} supplies '{}', which the model does not declare as data", origin, name),
          fmt::format("Add the line 'data {}' if it is observed. If it is a parameter, rename one of the two.", name));
    }
  }

  void add_array(const std::string& name, DataArray array, SourcePriority priority) {
    const auto [existing, is_new] = priorities_.emplace(name, priority);
    if (is_new || priority > existing->second) {
      existing->second = priority;
      data_.arrays[name] = std::move(array);
    } else if (const DataArray& stored = data_.arrays.at(name);
               priority == existing->second && !has_same_values(stored, array)) {
      throw Error(expected_.at(name),
                  fmt::format("'{}' has different values in {} and in {}", name, stored.origin, array.origin),
                  "Keep one of the two.");
    }
  }

  const syntax::Program& program_;
  NameLocations expected_;
  std::vector<std::string> expected_names_;
  NameLocations stochastic_;
  NameLocations derived_;
  std::map<std::string, SourcePriority> priorities_;
  std::vector<UnusedName> unused_names_;
  Data data_;
};

}  // namespace

Data gather_data(const ParsedModel& model, DataSources sources) {
  DataCollector collector(*model);
  DataSet arrays = std::move(sources.arrays);
  for (auto& [name, array] : arrays) {
    require_consistent(name, array);
    if (array.origin.empty()) array.origin = "the calling program";
    collector.set_array(name, std::move(array));
  }
  for (const std::string& setting : sources.settings) {
    auto [name, array] = parse_set_option(setting);
    collector.set_array(std::move(name), std::move(array));
  }
  for (const std::filesystem::path& path : sources.files) collector.read_file(path, sources.order);
  collector.check_for_misspelt_names();
  return std::move(collector).finish();
}

Data gather_new_rows(const ParsedModel& model, const Data& data, const std::filesystem::path& path, ArrayOrder order) {
  std::vector<std::string> factor_names;
  for (const auto& [name, array] : data.arrays) {
    if (!array.levels.empty()) factor_names.push_back(name);
  }
  for (const syntax::DataDeclaration& declaration : model->data) {
    const bool is_inline_text = declaration.value && !declaration.value->children.empty() &&
                                declaration.value->children[0].kind == syntax::Kind::String;
    if (is_inline_text && !data.arrays.contains(declaration.name)) factor_names.push_back(declaration.name);
  }
  DataCollector collector(*model);
  collector.read_file(path, order, factor_names);
  return std::move(collector).finish();
}

Inits read_inits(const ParsedModel& model, const std::filesystem::path& path, ArrayOrder order) {
  const std::string seed_name = ".RNG.seed";
  std::vector<std::string> expected_names = list_names(collect_stochastic_names(model->statements));
  expected_names.push_back(seed_name);
  DataFile file = read_data(path, expected_names, order);
  Inits inits{.arrays = std::move(file.arrays), .warnings = std::move(file.warnings)};
  if (const auto seed = inits.arrays.extract(seed_name); seed && !seed.mapped().values.empty()) {
    constexpr double kMaxSeed = 0x1p63;
    const double value = std::abs(seed.mapped().values.front());
    if (value <= kMaxSeed) inits.seed = static_cast<std::uint64_t>(value);
  }
  std::set<std::string> used_names;
  for (const auto& entry : inits.arrays) used_names.insert(data::fold_case(entry.first));
  std::erase_if(file.names, [&](const std::string& name) {
    return name.starts_with(".RNG.") || used_names.contains(data::fold_case(name));
  });
  if (!file.names.empty()) {
    inits.warnings.push_back(fmt::format("{}: only names left of '~' take initial values, so these are ignored: {}",
                                         path.string(), format_name_list(file.names)));
  }
  return inits;
}

}  // namespace conjux
