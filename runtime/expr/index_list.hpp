// An immutable list of indices. A strided list allocates no memory, and a long list of repeated blocks stores each
// block once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace conjux {

using Position = std::int32_t;
inline constexpr Position kInvalidIndex = -1;

class IndexList {
 public:
  IndexList() = default;
  explicit IndexList(std::vector<Position> indices);
  static IndexList make_strided(std::size_t first, std::size_t count, std::ptrdiff_t stride = 1);
  static IndexList make_identity(std::size_t count) { return make_strided(0, count); }
  static IndexList make_repeated(std::size_t position, std::size_t count) { return make_strided(position, count, 0); }
  static IndexList make_single(std::size_t position) { return make_strided(position, 1); }
  static IndexList repeat_each(std::size_t count, std::size_t repeat_count);  // 0 0 1 1 2 2
  static IndexList make_tiled(std::size_t count, std::size_t repeat_count);   // 0 1 2 0 1 2

  template <class Function>
  static IndexList generate(std::size_t count, Function compute_index) {
    std::vector<Position> indices(count);
    for (std::size_t i = 0; i < count; ++i) indices[i] = static_cast<Position>(compute_index(i));
    return IndexList(std::move(indices));
  }
  template <class Predicate>
  static IndexList find_all(std::size_t count, Predicate predicate) {
    std::vector<Position> indices;
    for (std::size_t i = 0; i < count; ++i) {
      if (predicate(i)) indices.push_back(static_cast<Position>(i));
    }
    return IndexList(std::move(indices));
  }

  [[nodiscard]] std::size_t size() const { return count_; }
  [[nodiscard]] bool empty() const { return count_ == 0; }
  Position operator[](std::size_t i) const {
    if (!list_) return first_ + static_cast<Position>(i) * stride_;
    return (*list_)[blocks_ ? blocks_->find_offset(i) : i];
  }
  [[nodiscard]] Position get_min() const { return min_; }
  [[nodiscard]] Position get_max() const { return max_; }
  [[nodiscard]] bool is_uniform() const { return min_ == max_; }
  [[nodiscard]] bool is_contiguous() const { return !list_ && (stride_ == 1 || count_ == 1); }
  [[nodiscard]] bool is_identity(std::size_t count) const { return is_contiguous() && first_ == 0 && count_ == count; }
  [[nodiscard]] std::size_t get_hash() const { return hash_; }

  [[nodiscard]] IndexList take(const IndexList& rows) const;  // (*this)[rows[i]]
  [[nodiscard]] IndexList add_offset(std::ptrdiff_t offset) const;
  [[nodiscard]] IndexList expand_blocks(std::size_t size) const;  // p -> p * size, ..., p * size + size - 1
  [[nodiscard]] std::shared_ptr<const std::vector<Position>> to_vector() const;
  // Applies `function` to each value, once for each stored value.
  template <class Function>
  [[nodiscard]] IndexList transform(Function function) const {
    const IndexList stored = get_stored_values();
    return with_stored_values(generate(stored.size(), [&](std::size_t i) { return function(stored[i]); }));
  }
  // The list without the repeated blocks that it stores once.
  [[nodiscard]] IndexList get_stored_values() const;
  // For a list whose blocks of `width` are stored once, the number of each block among the stored ones.
  [[nodiscard]] std::optional<IndexList> find_block_numbers(std::size_t width) const;

  friend bool operator==(const IndexList& a, const IndexList& b);

 private:
  // Block b is stored block numbers[b]: `width` values, or one value that is repeated `width` times.
  struct Blocks {
    std::vector<Position> numbers;
    std::size_t width = 1;
    bool is_broadcast = false;

    [[nodiscard]] std::size_t find_offset(std::size_t i) const {
      return is_broadcast ? numbers[i / width] : numbers[i / width] * width + i % width;
    }
    friend bool operator==(const Blocks&, const Blocks&) = default;
  };

  static IndexList make_blocked(const IndexList& stored, std::shared_ptr<const Blocks> blocks);
  [[nodiscard]] IndexList with_stored_values(const IndexList& stored) const;
  void compute_list_hash();

  std::shared_ptr<const std::vector<Position>> list_;
  std::shared_ptr<const Blocks> blocks_;
  Position first_ = 0;
  Position stride_ = 0;
  Position min_ = 0;
  Position max_ = 0;
  std::size_t count_ = 0;
  std::size_t hash_ = 0;
};

IndexList concatenate(const std::vector<IndexList>& parts);

// The unique values of an index list, ascending, and for each entry its index in `values`.
struct UniqueValues {
  IndexList values;
  IndexList inverse;
};
UniqueValues find_unique(const IndexList& index);

// The rows that share each value of `classes`, by ascending value.
std::vector<IndexList> partition_rows(const IndexList& classes);

// Maps a value to its index in a list without duplicates.
class IndexLookup {
 public:
  IndexLookup() = default;
  explicit IndexLookup(const IndexList& index);

  Position operator()(Position value) const {
    if (value < min_ || value > max_) return kInvalidIndex;
    return table_.empty() ? value - min_ : table_[value - min_];
  }
  [[nodiscard]] bool overlaps(const IndexList& values) const;

 private:
  Position min_ = 0;
  Position max_ = -1;
  std::vector<Position> table_;
};

// The indices in `elements` of the values that occur in `requested`.
IndexList find_indices_in(const IndexList& elements, const IndexList& requested);

constexpr std::size_t mix_hash(std::size_t seed, std::size_t value) {
  const std::size_t mixed = (seed ^ value) * 0x9e3779b97f4a7c15U;
  return mixed ^ (mixed >> 29U);
}

}  // namespace conjux
