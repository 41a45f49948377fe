#include "runtime/problem/label_partition.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/diagnostics/statistics.hpp"
#include "runtime/types/tuning/initial_values.hpp"

namespace conjux {

std::optional<LabelPartition> LabelPartition::find_partition(const LabelSymmetry& symmetry, const Model& model) {
  ElementSet labels(symmetry.elements);
  for (const Relation& relation : model.relations) {
    if (relation.status != ObservationStatus::Observed || relation.value.row_count != relation.row_count ||
        2 * relation.row_count < labels.size())
      continue;
    if (const auto owners = labels.find_row_elements(relation.build_log_density(), relation.row_count))
      return LabelPartition(symmetry.elements.take(*owners), relation.value, symmetry);
  }
  return std::nullopt;
}

LabelPartition::LabelPartition(IndexList elements, const Array& observations, const LabelSymmetry& symmetry)
    : elements_(std::move(elements)),
      observations_(observations),
      first_label_(symmetry.first_label),
      label_count_(symmetry.get_component_count()) {
  std::vector<double> sample(std::min(kDefaultInitialValueTuning.partition_sample_size, elements_.size()));
  for (std::size_t column = 0; column < observations_.size(); ++column) {
    for (std::size_t i = 0; i < sample.size(); ++i)
      sample[i] = get_observation(i * elements_.size() / sample.size(), column);
    const double variance = compute_sample_moments(sample).variance;
    weights_.push_back(variance > 0 ? 1 / variance : 1);
  }
}

void LabelPartition::assign_by_quantiles(ChainState& chain) const {
  constexpr std::size_t kSize = kDefaultInitialValueTuning.partition_sample_size;
  Random& random = chain.random;
  const std::size_t column = random.below(observations_.size());
  std::vector<double> sample(kSize);
  for (double& value : sample) value = get_observation(random.below(elements_.size()), column);
  std::ranges::sort(sample);
  std::vector<double> edges;
  std::vector<double> labels{first_label_};
  for (std::size_t k = 1; k < label_count_; ++k) {
    edges.push_back(sample[(k * kSize - kSize / 3 + random.below(2 * kSize / 3)) / label_count_]);
    labels.insert(labels.begin() + static_cast<std::ptrdiff_t>(random.below(k + 1)),
                  first_label_ + static_cast<double>(k));
  }
  for (std::size_t i = 0; i < elements_.size(); ++i)
    chain.state[elements_[i]] = labels[std::ranges::lower_bound(edges, get_observation(i, column)) - edges.begin()];
}

void LabelPartition::assign_by_centres(ChainState& chain) const { complete_centres(Centres(label_count_), chain); }

void LabelPartition::move_one_centre(ChainState& chain) const {
  Centres centres(label_count_);
  std::vector<double> counts(label_count_);
  const std::size_t moved = chain.random.below(label_count_);
  for (std::size_t row = 0; row < elements_.size(); ++row) {
    const auto k = static_cast<std::size_t>(chain.state[elements_[row]] - first_label_);
    if (k == moved || k >= label_count_) continue;
    centres[k].resize(weights_.size());
    ++counts[k];
    for (std::size_t column = 0; column < weights_.size(); ++column)
      centres[k][column] += (get_observation(row, column) - centres[k][column]) / counts[k];
  }
  complete_centres(std::move(centres), chain);
}

// Returns the squared distance and the label index. Empty centres are skipped.
std::pair<double, std::size_t> LabelPartition::find_nearest_centre(std::size_t row, const Centres& centres) const {
  std::pair<double, std::size_t> nearest{kInfinity, 0};
  for (std::size_t k = 0; k < centres.size(); ++k) {
    double distance = 0;
    for (std::size_t column = 0; column < centres[k].size(); ++column) {
      const double difference = get_observation(row, column) - centres[k][column];
      distance += weights_[column] * difference * difference;
    }
    if (!centres[k].empty()) nearest = std::min(nearest, {distance, k});
  }
  return nearest;
}

// Each empty centre becomes an observation, with probability proportional to its squared distance from the others.
void LabelPartition::complete_centres(Centres centres, ChainState& chain) const {
  const std::size_t row_count = elements_.size();
  const std::size_t stride = 1 + row_count / (10 * kDefaultInitialValueTuning.partition_sample_size);
  for (std::vector<double>& centre : centres) {
    if (!centre.empty()) continue;
    std::size_t chosen = chain.random.below(row_count);
    double total = 0;
    for (std::size_t row = chain.random.below(stride); row < row_count; row += stride) {
      const double distance = find_nearest_centre(row, centres).first;
      total += distance;
      if (chain.random.uniform() * total < distance) chosen = row;
    }
    for (std::size_t column = 0; column < weights_.size(); ++column) centre.push_back(get_observation(chosen, column));
  }
  for (std::size_t row = 0; row < row_count; ++row)
    chain.state[elements_[row]] = first_label_ + static_cast<double>(find_nearest_centre(row, centres).second);
  chain.cost_ns += 3 * static_cast<double>(row_count * label_count_ * weights_.size());
}

}  // namespace conjux
