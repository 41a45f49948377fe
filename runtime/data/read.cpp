// Detects the format of a data file and dispatches to its reader.
#include "runtime/data/read.hpp"

#include <fmt/format.h>

#include "lang/error.hpp"
#include "runtime/data/r_syntax.hpp"
#include "runtime/data/read_context.hpp"
#include "runtime/data/text.hpp"

namespace conjux {
namespace {

enum class Format : std::uint8_t { Table, Json, R };

Format detect_format(const std::filesystem::path& path, std::string_view text) {
  const std::string extension = data::fold_case(path.extension().string());
  if (extension == ".json") return Format::Json;
  if (extension == ".r") return Format::R;
  if (extension == ".csv" || extension == ".tsv" || text.starts_with("sep=")) return Format::Table;
  const std::string_view code = data::skip_comments(text);
  if (code.starts_with('{') || code.starts_with('[')) return Format::Json;
  const bool is_r = data::split_assignment(code) || data::starts_with_rectangular_table(code) ||
                    data::starts_with_call(code, "list") || data::starts_with_call(code, "structure");
  return is_r ? Format::R : Format::Table;
}

}  // namespace

DataFile parse_data(const Source& source, std::span<const std::string> requested_names, ArrayOrder order,
                    std::span<const std::string> factor_names) {
  const std::string_view text = source.text;
  if (data::trim_whitespace(text).empty()) throw Error(fmt::format("the data file '{}' is empty", source.name));
  if (text.substr(0, text.find('\n')).find('\0') != std::string_view::npos) {
    throw Error(fmt::format("'{}' is not UTF-8 text", source.name),
                "Save it as UTF-8: 'CSV UTF-8' in a spreadsheet, or write.csv() or dump() in R.");
  }
  data::ReadContext context(source, requested_names, factor_names);
  switch (detect_format(source.name, text)) {
    case Format::Table:
      data::read_table(context, text);
      break;
    case Format::Json:
      data::read_json(context, text);
      break;
    case Format::R:
      data::read_r(context, text, order);
      break;
  }
  return std::move(context).take_result();
}

DataFile read_data(const std::filesystem::path& path, std::span<const std::string> requested_names, ArrayOrder order,
                   std::span<const std::string> factor_names) {
  return parse_data(read_source(path), requested_names, order, factor_names);
}

}  // namespace conjux
