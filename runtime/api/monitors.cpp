// Extracts each monitor's subset of the draws of one run.
#include "runtime/api/monitors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <numeric>

#include "lang/error.hpp"
#include "runtime/diagnostics/statistics.hpp"

namespace conjux {
namespace {

bool is_trace(const Monitor& monitor) { return monitor.command.type == "trace"; }

// {1, 2} for "Sigma[1,2]". A label counts as 0.
std::vector<std::int64_t> parse_indices(const DrawColumn& column) {
  std::vector<std::int64_t> indices;
  const std::string& name = column.name;
  for (std::size_t position = column.variable.size(); position < name.size(); position = name.find(',', position + 1)) {
    std::from_chars(name.data() + position + 1, name.data() + name.size(), indices.emplace_back());
  }
  return indices;
}

bool is_selected(const script::Command& monitor, std::vector<std::int64_t> indices) {
  if (monitor.indices.empty()) return true;
  if (indices.empty()) indices.push_back(1);  // a scalar is also a vector of length 1
  return std::ranges::equal(monitor.indices, indices, [](const auto& range, std::int64_t index) {
    return !range || (range->first <= index && index <= range->last);
  });
}

// In column-major order, as in JAGS.
std::vector<std::size_t> find_columns(const script::Command& monitor, const Draws& draws) {
  std::vector<std::pair<std::vector<std::int64_t>, std::size_t>> matches;
  for (std::size_t column = 0; column < draws.columns.size(); ++column) {
    if (draws.columns[column].variable != monitor.name) continue;
    const std::vector<std::int64_t> indices = parse_indices(draws.columns[column]);
    if (is_selected(monitor, indices)) matches.emplace_back(std::vector(indices.rbegin(), indices.rend()), column);
  }
  if (matches.empty()) {
    throw Error(monitor.span, fmt::format("'{}' has no such elements", monitor.name),
                "Give one index for each dimension, within its extent.");
  }
  std::ranges::sort(matches);
  std::vector<std::size_t> columns;
  for (const auto& match : matches) columns.push_back(match.second);
  return columns;
}

Draws extract_monitor_draws(const Monitor& monitor, const Draws& draws, IterationSchedule draw_schedule) {
  const std::vector<std::size_t> columns = find_columns(monitor.command, draws);
  Draws monitor_draws;
  for (const std::size_t column : columns) monitor_draws.columns.push_back(draws.columns[column]);
  for (const std::vector<double>& chain : draws.chains) {
    std::vector<double>& chain_values = monitor_draws.chains.emplace_back();
    for (std::size_t row = (monitor.schedule.first - draw_schedule.first) / draw_schedule.thin;
         row < draws.get_iteration_count(); row += monitor.schedule.thin / draw_schedule.thin) {
      for (const std::size_t column : columns) chain_values.push_back(chain[row * draws.columns.size() + column]);
    }
  }
  return monitor_draws;
}

std::string format_table_lines(const Draws& draws, std::size_t chain, bool use_variance) {
  std::string lines;
  const std::vector<double>& rows = draws.chains[chain];
  const std::size_t column_count = draws.columns.size();
  for (std::size_t column = 0; column < column_count; ++column) {
    std::vector<double> values;
    for (std::size_t position = column; position < rows.size(); position += column_count)
      values.push_back(rows[position]);
    const SampleMoments moments = compute_sample_moments(values);
    lines += fmt::format("{} {}\n", draws.columns[column].name, use_variance ? moments.variance : moments.mean);
  }
  return lines;
}

}  // namespace

IterationSchedule compute_common_schedule(std::span<const Monitor> monitors) {
  IterationSchedule common = monitors.front().schedule;
  for (const Monitor& monitor : monitors) {
    const auto [earlier, later] = std::minmax({common.first, monitor.schedule.first});
    common = {earlier, std::gcd(std::gcd(common.thin, monitor.schedule.thin), later - earlier)};
  }
  return common;
}

MonitorFiles::MonitorFiles(Outputs& outputs, std::vector<Monitor> monitors, const std::string& stem,
                           std::size_t chain_count)
    : monitors_(std::move(monitors)) {
  if (std::ranges::any_of(monitors_, is_trace)) traces_.emplace(outputs, stem, chain_count);
  if (std::ranges::all_of(monitors_, is_trace)) return;
  for (std::size_t chain = 1; chain <= chain_count; ++chain) {
    tables_.push_back(&outputs.open(fmt::format("{}table{}.txt", stem, chain)));
  }
}

void MonitorFiles::write(const Draws& draws, IterationSchedule draw_schedule) {
  if (draws.get_iteration_count() == 0) throw Error("there are no draws to write");
  for (const Monitor& monitor : monitors_) {
    const Draws monitor_draws = extract_monitor_draws(monitor, draws, draw_schedule);
    if (monitor_draws.get_iteration_count() == 0)
      continue;  // the run was stopped before this monitor's first iteration
    if (is_trace(monitor)) {
      traces_->append_draws(monitor_draws, monitor.schedule.first, monitor.schedule.thin);
      continue;
    }
    for (std::size_t chain = 0; chain < tables_.size(); ++chain) {
      tables_[chain]->write(format_table_lines(monitor_draws, chain, monitor.command.type == "variance"));
    }
  }
}

}  // namespace conjux
