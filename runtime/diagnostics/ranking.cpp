// A radix sort on short keys, and the ranks that follow from it. It takes 13 to 15 ns a value for 4,000 to 400,000
// values. std::sort takes 44 to 68 ns; Highway's vqsort takes 11 to 17 ns, but loading its library takes 5 ms.
#include "runtime/diagnostics/ranking.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "runtime/math/special.hpp"

namespace conjux {
namespace {

constexpr std::size_t kPassCount = 3;
constexpr std::size_t kDigitBits = 11;
constexpr std::size_t kBucketCount = 1U << kDigitBits;

// An entry packs a key in its high bits and a position in its low bits.
constexpr std::size_t kPositionBits = 32;
std::uint32_t get_position(std::uint64_t entry) { return static_cast<std::uint32_t>(entry); }
std::uint64_t get_key(std::uint64_t entry) { return entry >> kPositionBits; }
std::size_t get_digit(std::uint64_t entry, std::size_t pass) {
  return (get_key(entry) >> (pass * kDigitBits)) % kBucketCount;
}

// Non-decreasing in `value`, but close values may share a key.
std::uint64_t make_sort_key(double value) {
  const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return bits ^ ((0U - (bits >> 31)) | 0x80000000U);
}

double compute_blom_score(double rank, std::size_t count) {
  return special::probit((rank - 0.375) / (static_cast<double>(count) + 0.25));
}

}  // namespace

void Ranker::sort(std::span<const double> values, Ranking& out) {
  const std::size_t count = values.size();
  entries_.resize(count);
  swap_buffer_.resize(count);
  // Subtracting one of the draws keeps draws far from zero distinct in single precision.
  const double origin = count > 0 && std::isfinite(values[count / 2]) ? values[count / 2] : 0;
  std::array<std::array<std::uint32_t, kBucketCount>, kPassCount> bucket_sizes{};
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint64_t entry = make_sort_key(values[i] - origin) << kPositionBits | i;
    entries_[i] = entry;
#pragma GCC unroll 3
    for (std::size_t pass = 0; pass < kPassCount; ++pass) ++bucket_sizes[pass][get_digit(entry, pass)];
  }
  for (std::size_t pass = 0; pass < kPassCount; ++pass) {
    std::array<std::uint32_t, kBucketCount>& next = bucket_sizes[pass];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
    for (const std::uint64_t entry : entries_) swap_buffer_[next[get_digit(entry, pass)]++] = entry;
    entries_.swap(swap_buffer_);
  }

  const auto compare_by_value = [&](std::uint64_t a, std::uint64_t b) {
    return values[get_position(a)] < values[get_position(b)];
  };
  out.values.resize(count);
  out.positions.resize(count);
  const auto emit_entry = [&](std::size_t i) {
    out.positions[i] = get_position(entries_[i]);
    out.values[i] = values[out.positions[i]];
  };
  for (std::size_t i = 0; i < count; ++i) emit_entry(i);
  // Whatever is still out of order shares a key.
  for (std::size_t i = 1; i < count; ++i) {
    if (out.values[i - 1] <= out.values[i]) continue;
    std::size_t first = i;
    std::size_t last = i;
    while (first > 0 && get_key(entries_[first - 1]) == get_key(entries_[i])) --first;
    while (last < count && get_key(entries_[last]) == get_key(entries_[i])) ++last;
    std::sort(entries_.data() + first, entries_.data() + last, compare_by_value);
    for (; first < last; ++first) emit_entry(first);
  }
}

void Ranker::compute_normal_scores(const Ranking& ranking, std::span<double> scores) {
  const std::size_t count = scores.size();
  // Entry h is for rank 1 + h / 2, since ties give half-integer ranks. Zero marks an entry not yet computed.
  if (score_cache_.size() != 2 * count) score_cache_.assign(2 * count, 0);
  const std::size_t total = ranking.values.size();
  std::size_t ranked_count = 0;
  for (std::size_t first = 0, last = 0; first < total; first = last) {
    std::size_t tie_count = 0;
    do {
      tie_count += ranking.positions[last] < count ? 1 : 0;
    } while (++last < total && ranking.values[last] == ranking.values[first]);
    if (tie_count == 0) continue;
    const std::size_t half_rank_index = 2 * ranked_count + tie_count - 1;
    if (score_cache_[half_rank_index] == 0) {
      // Always from the lower of the pair, or the last digit would depend on which series came first.
      const std::size_t lower = std::min(half_rank_index, 2 * (count - 1) - half_rank_index);
      score_cache_[lower] = compute_blom_score(1 + 0.5 * static_cast<double>(lower), count);
      score_cache_[2 * (count - 1) - lower] = -score_cache_[lower];
    }
    for (std::size_t i = first; i < last; ++i) {
      if (ranking.positions[i] < count) scores[ranking.positions[i]] = score_cache_[half_rank_index];
    }
    ranked_count += tie_count;
  }
}

// Merges the two sides from the outside in.
void fold_ranking(const Ranking& ranking, double centre, Ranking& out) {
  const std::size_t count = ranking.values.size();
  out.values.resize(count);
  out.positions.resize(count);
  std::size_t left = 0;
  for (std::size_t remaining = count; remaining > 0; --remaining) {
    const std::size_t right = left + remaining - 1;
    // Branchless, since the comparison is unpredictable.
    const auto from_left = static_cast<std::size_t>(centre - ranking.values[left] > ranking.values[right] - centre);
    const std::size_t source_index = right - from_left * (remaining - 1);
    out.values[remaining - 1] = std::abs(ranking.values[source_index] - centre);
    out.positions[remaining - 1] = ranking.positions[source_index];
    left += from_left;
  }
}

}  // namespace conjux
