// The form in which the packers see their buffers: time is cut into as few sections as possible.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "support/mix.h"

namespace reprise::planner::packing {

/// The sections from `begin` up to `end`.
struct Span {
  int begin = 0;
  int end = 0;

  [[nodiscard]] int length() const { return end - begin; }
  [[nodiscard]] bool overlaps(Span other) const { return begin < other.end && other.begin < end; }
  [[nodiscard]] bool contains(Span other) const { return begin <= other.begin && other.end <= end; }
  [[nodiscard]] bool contains(int section) const { return begin <= section && section < end; }
  /// The least span that contains both.
  [[nodiscard]] Span hull(Span other) const {
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  friend bool operator==(Span, Span) = default;
};

/// A buffer of at least one byte and one section.
struct Item {
  Span span;
  int64_t bytes = 0;
};

struct Problem {
  std::vector<Item> items;
  int section_count = 0;
};

/// By item.
using Offsets = std::vector<int64_t>;

/// Stands in for time, so that results are the same on every machine. A unit is about one visit to
/// an item or a section.
using Work = int64_t;

/// Draws the same numbers with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : seed_(seed) {}

  uint64_t bits() { return mixBits(seed_, draws_++); }
  int below(int64_t limit) { return static_cast<int>(bits() % static_cast<uint64_t>(limit)); }

 private:
  uint64_t seed_;
  uint64_t draws_ = 0;
};

/// Renumbers time so that each section is a maximal set of items that are live together. Items
/// overlap afterwards exactly if they did before.
Problem compress(std::vector<Item> items);

/// By section, the sum of the live items.
std::vector<int64_t> loadBytes(const Problem& problem);

int64_t heightBytes(const Problem& problem, const Offsets& offsets);

}  // namespace reprise::planner::packing
