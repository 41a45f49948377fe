// Draws as CmdStan's CSV files.
#include "runtime/report/stan_csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "runtime/data/text.hpp"
#include "runtime/report/csv_rows.hpp"
#include "runtime/report/element_order.hpp"

namespace conjux {
namespace {

struct StanColumn {
  std::string header;
  std::optional<std::size_t> source_index;  // into the columns of the draws; unset if the element has no draws
};

// In Stan's CSV format a dot starts an index, and two trailing underscores mark a sampler diagnostic.
std::string make_stan_name(std::string name, std::set<std::string>& used_names) {
  const auto is_invalid_character = [](char c) { return !data::is_letter(c) && !data::is_digit(c) && (c & 0x80) == 0; };
  std::ranges::replace_if(name, is_invalid_character, '_');
  std::string unique_name = name;
  for (int suffix = 2; unique_name.ends_with("__") || !used_names.insert(unique_name).second; ++suffix)
    unique_name = fmt::format("{}_{}", name, suffix);
  return unique_name;
}

// Readers reshape a variable's columns, so its missing elements are added, unless they would dominate the file.
// `elements` are those of one variable, in column-major order.
void add_variable(const std::string& name, std::span<const OrderedElement> elements, std::vector<StanColumn>& result) {
  constexpr double kMaxMissingCount = 10'000;
  const auto add_column = [&](std::span<const std::size_t> indices, std::optional<std::size_t> source_index) {
    result.push_back({name, source_index});
    for (const std::size_t index : indices) result.back().header += fmt::format(".{}", index);
  };
  std::vector<std::size_t> extents(elements[0].indices.size());
  for (const OrderedElement& element : elements) {
    for (std::size_t axis = 0; axis < std::min(extents.size(), element.indices.size()); ++axis)
      extents[axis] = std::max(extents[axis], element.indices[axis]);
  }
  double size = 1;
  for (const std::size_t extent : extents) size *= static_cast<double>(extent);
  if (size > 2 * static_cast<double>(elements.size()) + kMaxMissingCount) size = 0;
  std::vector<std::size_t> indices(extents.size(), 1);
  for (auto remaining_count = static_cast<std::size_t>(size); remaining_count > 0; --remaining_count) {
    const bool is_present = !elements.empty() && elements[0].indices == indices;
    add_column(indices, is_present ? std::optional(elements[0].column) : std::nullopt);
    if (is_present) elements = elements.subspan(1);
    for (std::size_t axis = 0; axis < indices.size() && ++indices[axis] > extents[axis]; ++axis) indices[axis] = 1;
  }
  for (const OrderedElement& element : elements) add_column(element.indices, element.column);
}

std::vector<StanColumn> make_stan_columns(std::span<const DrawColumn> columns) {
  const std::vector<OrderedElement> elements = order_column_major(columns);
  std::vector<StanColumn> result;
  std::set<std::string> used_names;
  for (auto first = elements.begin(); first != elements.end();) {
    const std::string& variable = columns[first->column].variable;
    const auto end = std::find_if(first, elements.end(), [&](const OrderedElement& element) {
      return columns[element.column].variable != variable;
    });
    add_variable(make_stan_name(variable, used_names), {first, end}, result);
    first = end;
  }
  return result;
}

void write_rows(OutputFile& file, const Posterior& posterior, std::size_t chain, std::span<const StanColumn> columns) {
  const Draws& draws = posterior.draws;
  const std::size_t row_count = draws.get_iteration_count();
  const std::size_t block_row_count = compute_rows_per_block(columns.size());
  std::string buffer;
  std::vector<double> block;
  for (std::size_t first = 0; first < row_count; first += block_row_count) {
    const std::size_t end = std::min(first + block_row_count, row_count);
    block.clear();
    for (std::size_t row = first; row < end; ++row) {
      const TransitionStats stats =
          posterior.stats.chains.empty() ? TransitionStats{} : posterior.stats.chains[chain][row];
      block.push_back(stats.log_density);
      if (posterior.stats.has_nuts) {
        block.insert(block.end(),
                     {stats.acceptance_rate, stats.step_size, static_cast<double>(stats.tree_depth),
                      static_cast<double>(stats.leapfrog_count), stats.is_divergent ? 1.0 : 0.0, stats.energy});
      }
      const double* values = &draws.chains.at(chain)[row * draws.columns.size()];
      for (const StanColumn& column : columns)
        block.push_back(column.source_index ? values[*column.source_index] : kUndefined);
    }
    file.write(format_rows(buffer, block, block.size() / (end - first), std::nullopt));
  }
}

}  // namespace

StanFiles::StanFiles(Outputs& outputs, const std::string& stem, std::size_t chain_count, std::size_t first_chain)
    : first_chain_(first_chain) {
  for (std::size_t i = 0; i < chain_count; ++i)
    files_.push_back(&outputs.open(fmt::format("{}-{}.csv", stem, first_chain + i)));
}

void StanFiles::write(const Posterior& posterior) {
  const Draws& draws = posterior.draws;
  const std::vector<StanColumn> columns = make_stan_columns(draws.columns);
  const bool has_nuts = posterior.stats.has_nuts && posterior.nuts;
  std::string header = "lp__";
  if (posterior.stats.has_nuts) header += ",accept_stat__,stepsize__,treedepth__,n_leapfrog__,divergent__,energy__";
  for (const StanColumn& column : columns) header += ',' + column.header;
  // fixed_param is CmdStan's form for draws without NUTS diagnostics. It has none for a low-rank metric, and with
  // unit_e the readers expect no matrix.
  const std::string algorithm = has_nuts ? fmt::format(
                                               "hmc\n#       hmc\n#         engine = nuts\n#           nuts\n"
                                               "#             max_depth = {}\n#         metric = unit_e",
                                               posterior.nuts->max_tree_depth)
                                         : "fixed_param";
  for (std::size_t i = 0; i < files_.size(); ++i) {
    // CmdStanPy rejects a warm-up of 0.
    files_[i]->write(
        fmt::format("# Written by Conjux in the format of CmdStan\n"
                    "# stan_version_major = 2\n# stan_version_minor = 33\n# stan_version_patch = 0\n"
                    "# model = conjux\n# method = sample\n#   sample\n"
                    "#     num_samples = {}\n#     num_warmup = {}\n#     save_warmup = 0\n#     thin = {}\n"
                    "#     algorithm = {}\n# id = {}\n# random\n#   seed = {}\n{}\n",
                    draws.get_iteration_count() * posterior.thin, std::max<std::size_t>(posterior.warmup, 1),
                    posterior.thin, algorithm, first_chain_ + i, posterior.seed, header));
    if (has_nuts) {
      files_[i]->write(
          fmt::format("# Adaptation terminated\n# Step size = {:g}\n# No free parameters for unit metric\n",
                      posterior.nuts->step_sizes.at(i)));
    }
    write_rows(*files_[i], posterior, i, columns);
    // CmdStanPy requires this block. The times are 0 so that a seed determines the file.
    files_[i]->write(
        "# \n#  Elapsed Time: 0 seconds (Warm-up)\n#                0 seconds (Sampling)\n"
        "#                0 seconds (Total)\n# \n");
  }
}

}  // namespace conjux
