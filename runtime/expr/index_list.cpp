#include "runtime/expr/index_list.hpp"

#include <algorithm>
#include <utility>

namespace conjux {
namespace {

// Reading a blocked list costs a division, so only long lists with wide blocks are stored that way.
bool should_store_blocks(std::size_t block_count, std::size_t width) {
  constexpr std::size_t kMinEntries = 1 << 20;
  constexpr std::size_t kMinWidth = 16;
  return width >= kMinWidth && block_count * width >= kMinEntries;
}

}  // namespace

IndexList::IndexList(std::vector<Position> indices) {
  const std::size_t count = indices.size();
  const Position stride = count > 1 ? indices[1] - indices[0] : 0;
  const auto breaks_stride = [stride](Position a, Position b) { return b - a != stride; };
  if (std::adjacent_find(indices.begin(), indices.end(), breaks_stride) == indices.end()) {
    *this = make_strided(count == 0 ? 0 : indices[0], count, stride);
    return;
  }
  count_ = count;
  min_ = max_ = indices[0];
  for (const Position position : indices) {
    min_ = std::min(min_, position);
    max_ = std::max(max_, position);
  }
  list_ = std::make_shared<const std::vector<Position>>(std::move(indices));
  compute_list_hash();
}

void IndexList::compute_list_hash() {
  hash_ = count_;
  for (std::size_t i = 0; i < count_; i += 1 + count_ / 64) hash_ = mix_hash(hash_, (*this)[i]);
}

IndexList IndexList::make_blocked(const IndexList& stored, std::shared_ptr<const Blocks> blocks) {
  const std::size_t count = blocks->numbers.size() * blocks->width;
  if (stored.is_uniform()) return make_repeated(stored[0], count);
  IndexList result;
  result.list_ = stored.to_vector();
  result.blocks_ = std::move(blocks);
  result.min_ = stored.min_;
  result.max_ = stored.max_;
  result.count_ = count;
  result.compute_list_hash();
  return result;
}

IndexList IndexList::get_stored_values() const { return blocks_ ? IndexList(*list_) : *this; }

IndexList IndexList::with_stored_values(const IndexList& stored) const {
  return blocks_ ? make_blocked(stored, blocks_) : stored;
}

std::optional<IndexList> IndexList::find_block_numbers(std::size_t width) const {
  return blocks_ && blocks_->width == width ? std::optional(IndexList(blocks_->numbers)) : std::nullopt;
}

IndexList IndexList::make_strided(std::size_t first, std::size_t count, std::ptrdiff_t stride) {
  IndexList index;
  if (count == 0) return index;
  index.first_ = static_cast<Position>(first);
  index.stride_ = count > 1 ? static_cast<Position>(stride) : 0;
  index.count_ = count;
  index.min_ = std::min(index[0], index[count - 1]);
  index.max_ = std::max(index[0], index[count - 1]);
  index.hash_ = mix_hash(mix_hash(count, index.first_), index.stride_);
  return index;
}

IndexList IndexList::repeat_each(std::size_t count, std::size_t repeat_count) {
  if (repeat_count == 1) return make_identity(count);
  if (count == 1) return make_repeated(0, repeat_count);
  if (should_store_blocks(count, repeat_count)) {
    const IndexList rows = make_identity(count);
    return make_blocked(rows, std::make_shared<const Blocks>(Blocks{*rows.to_vector(), repeat_count, true}));
  }
  return generate(count * repeat_count, [repeat_count](std::size_t i) { return i / repeat_count; });
}

IndexList IndexList::make_tiled(std::size_t count, std::size_t repeat_count) {
  return make_repeated(0, repeat_count).expand_blocks(count);
}

IndexList IndexList::take(const IndexList& rows) const {
  if (rows.empty()) return {};
  if (rows.is_identity(count_)) return *this;
  if (is_identity(count_)) return rows;
  if (is_uniform() || rows.is_uniform()) return make_repeated((*this)[rows[0]], rows.size());
  if (!list_ && !rows.list_) return make_strided((*this)[rows[0]], rows.size(), std::ptrdiff_t{stride_} * rows.stride_);
  return rows.transform([this](Position row) { return (*this)[row]; });
}

IndexList IndexList::add_offset(std::ptrdiff_t offset) const {
  if (offset == 0) return *this;
  if (!list_) return make_strided(first_ + offset, count_, stride_);
  return transform([offset](Position value) { return value + offset; });
}

IndexList IndexList::expand_blocks(std::size_t size) const {
  if (size == 1) return *this;
  if (is_contiguous()) return make_strided(first_ * size, count_ * size);
  if (should_store_blocks(count_, size)) {
    constexpr std::size_t kMinMeanUses = 4;
    if (const UniqueValues distinct = find_unique(*this); kMinMeanUses * distinct.values.size() <= count_) {
      return make_blocked(distinct.values.expand_blocks(size),
                          std::make_shared<const Blocks>(Blocks{*distinct.inverse.to_vector(), size}));
    }
  }
  std::vector<Position> indices;
  indices.reserve(count_ * size);
  for (std::size_t i = 0; i < count_; ++i) {
    for (std::size_t j = 0; j < size; ++j) indices.push_back(static_cast<Position>((*this)[i] * size + j));
  }
  return IndexList(std::move(indices));
}

std::shared_ptr<const std::vector<Position>> IndexList::to_vector() const {
  if (list_ && !blocks_) return list_;
  auto indices = std::make_shared<std::vector<Position>>(count_);
  for (std::size_t i = 0; i < count_; ++i) (*indices)[i] = (*this)[i];
  return indices;
}

bool operator==(const IndexList& a, const IndexList& b) {
  if (a.count_ != b.count_ || a.hash_ != b.hash_) return false;
  if (a.list_ && b.list_) {
    const bool has_same_blocks = a.blocks_ == b.blocks_ || (a.blocks_ && b.blocks_ && *a.blocks_ == *b.blocks_);
    if (has_same_blocks) return a.list_ == b.list_ || *a.list_ == *b.list_;
    for (std::size_t i = 0; i < a.count_; ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }
  return !a.list_ && !b.list_ && a.first_ == b.first_ && a.stride_ == b.stride_;
}

IndexList concatenate(const std::vector<IndexList>& parts) {
  if (parts.size() == 1) return parts[0];
  std::vector<Position> indices;
  for (const IndexList& part : parts) {
    for (std::size_t i = 0; i < part.size(); ++i) indices.push_back(part[i]);
  }
  return IndexList(std::move(indices));
}

UniqueValues find_unique(const IndexList& index) {
  const std::size_t count = index.size();
  if (count == 0) return {};
  if (index.is_uniform()) return {IndexList::make_single(index[0]), IndexList::make_repeated(0, count)};
  if (index.is_contiguous()) return {index, IndexList::make_identity(count)};
  if (const IndexList stored = index.get_stored_values(); stored.size() < count) {
    const UniqueValues distinct = find_unique(stored);
    const auto values = distinct.values.to_vector();
    return {distinct.values, index.transform([&](Position value) {
              return std::ranges::lower_bound(*values, value) - values->begin();
            })};
  }
  const Position min_value = index.get_min();
  const auto range_size = static_cast<std::size_t>(index.get_max() - min_value) + 1;
  if (range_size > 16 * count) {
    std::vector<Position> values = *index.to_vector();
    std::sort(values.begin(), values.end());
    values.erase(std::unique(values.begin(), values.end()), values.end());
    const auto find_rank = [&](std::size_t i) {
      return std::lower_bound(values.begin(), values.end(), index[i]) - values.begin();
    };
    IndexList inverse = IndexList::generate(count, find_rank);
    return {IndexList(std::move(values)), std::move(inverse)};
  }
  std::vector<Position> rank(range_size, kInvalidIndex);
  for (std::size_t i = 0; i < count; ++i) rank[index[i] - min_value] = 0;
  std::vector<Position> values;
  for (std::size_t offset = 0; offset < range_size; ++offset) {
    if (rank[offset] == kInvalidIndex) continue;
    rank[offset] = static_cast<Position>(values.size());
    values.push_back(min_value + static_cast<Position>(offset));
  }
  return {IndexList(std::move(values)),
          IndexList::generate(count, [&](std::size_t i) { return rank[index[i] - min_value]; })};
}

std::vector<IndexList> partition_rows(const IndexList& classes) {
  if (classes.empty()) return {};
  if (classes.is_uniform()) return {IndexList::make_identity(classes.size())};
  const UniqueValues unique_values = find_unique(classes);
  std::vector<std::vector<Position>> rows(unique_values.values.size());
  for (std::size_t i = 0; i < classes.size(); ++i) rows[unique_values.inverse[i]].push_back(static_cast<Position>(i));
  std::vector<IndexList> parts;
  parts.reserve(rows.size());
  for (auto& part : rows) parts.emplace_back(std::move(part));
  return parts;
}

IndexLookup::IndexLookup(const IndexList& index) {
  if (index.empty()) return;
  min_ = index.get_min();
  max_ = index.get_max();
  if (index.is_contiguous()) return;
  table_.assign(max_ - min_ + 1, kInvalidIndex);
  for (std::size_t i = 0; i < index.size(); ++i) table_[index[i] - min_] = static_cast<Position>(i);
}

IndexList find_indices_in(const IndexList& elements, const IndexList& requested) {
  const IndexLookup lookup(requested);
  return IndexList::find_all(elements.size(), [&](std::size_t i) { return lookup(elements[i]) != kInvalidIndex; });
}

bool IndexLookup::overlaps(const IndexList& values) const {
  if (values.empty() || values.get_max() < min_ || values.get_min() > max_) return false;
  const IndexList stored = values.get_stored_values();
  for (std::size_t i = 0; i < stored.size(); ++i) {
    if ((*this)(stored[i]) != kInvalidIndex) return true;
  }
  return false;
}

}  // namespace conjux
