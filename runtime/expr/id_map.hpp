// Assigns ids to keys, from 0 in order of insertion.
#pragma once

#include <tsl/robin_map.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "runtime/expr/index_list.hpp"

namespace conjux {

template <class Key, class Hash = std::hash<Key>>
class IdMap {
 public:
  // Returns the id of `key`, and whether it is new.
  std::pair<Position, bool> insert(const Key& key) {
    // Most maps are small and short-lived, so they skip the first few doublings.
    if (2 * ids_.size() >= ids_.bucket_count() && ids_.bucket_count() < 4096)
      ids_.rehash(std::max<std::size_t>(32, 4 * ids_.bucket_count()));
    const auto [entry, is_new] = ids_.try_emplace(key, static_cast<Position>(ids_.size()));
    return {entry->second, is_new};
  }
  // kInvalidIndex for a key that was never inserted.
  [[nodiscard]] Position operator()(const Key& key) const {
    const auto entry = ids_.find(key);
    return entry == ids_.end() ? kInvalidIndex : entry->second;
  }
  [[nodiscard]] std::size_t size() const { return ids_.size(); }

 private:
  // The table uses the low bits of a hash, and std::hash is the identity for pointers and integers.
  struct MixedHash {
    std::size_t operator()(const Key& key) const { return mix_hash(0, mix_hash(0, Hash{}(key))); }
  };

  tsl::robin_map<Key, Position, MixedHash> ids_;
};

// For a key that is an array of integers.
struct ArrayHash {
  std::size_t operator()(const auto& key) const {
    std::size_t hash = 0;
    for (const auto part : key) hash = mix_hash(hash, part);
    return hash;
  }
};

}  // namespace conjux
