#include "passes/planner/packing/first_fit.h"

#include <algorithm>
#include <bit>

namespace reprise::planner::packing {
namespace {

struct Range {
  int64_t offset = 0;
  int64_t end_offset = 0;
};

/// Sorted ranges that do not touch.
using Ranges = std::vector<Range>;

void unite(Ranges& ranges, Range added) {
  const auto first = std::ranges::lower_bound(ranges, added.offset, {}, &Range::end_offset);
  auto last = first;
  while (last != ranges.end() && last->offset <= added.end_offset) ++last;
  if (first == last) {
    ranges.insert(first, added);
    return;
  }
  *first = {std::min(first->offset, added.offset),
            std::max(std::prev(last)->end_offset, added.end_offset)};
  ranges.erase(first + 1, last);
}

/// The bytes that are taken in each section, as a segment tree of merged ranges. A stack of a
/// thousand items is thus passed in a few leaps.
class Occupancy {
 public:
  explicit Occupancy(int section_count)
      : leaf_count_(std::bit_ceil(static_cast<unsigned>(section_count))), nodes_(2 * leaf_count_) {}

  /// Takes the lowest bytes that are free throughout the item's span, and returns their offset.
  int64_t take(const Item& item) {
    inside_.clear();
    across_.clear();
    collect(1, {0, leaf_count_}, item.span);

    cursors_.clear();
    for (const Node* node : inside_) addCursor(node->sometimes);
    for (const Node* node : across_) addCursor(node->always);
    const int64_t offset = lowestGap(item.bytes);

    const Range range{offset, offset + item.bytes};
    for (Node* node : inside_) {
      unite(node->always, range);
      unite(node->sometimes, range);
    }
    for (Node* node : across_) unite(node->sometimes, range);
    return offset;
  }

 private:
  struct Node {
    /// Of the items that span this node, but not its parent.
    Ranges always;
    /// Of all items that meet this node and do not span its parent.
    Ranges sometimes;
  };

  struct Cursor {
    Ranges::const_iterator next;
    Ranges::const_iterator end;
  };

  /// Finds the largest nodes inside `span`, and their ancestors.
  void collect(int node, Span covered, Span span) {
    if (!covered.overlaps(span)) return;
    if (span.contains(covered)) {
      inside_.push_back(&nodes_[node]);
      return;
    }
    across_.push_back(&nodes_[node]);
    const int middle = covered.begin + covered.length() / 2;
    collect(2 * node, {covered.begin, middle}, span);
    collect(2 * node + 1, {middle, covered.end}, span);
  }

  void addCursor(const Ranges& ranges) {
    if (!ranges.empty()) cursors_.push_back({ranges.begin(), ranges.end()});
  }

  /// Lets each list in turn push the offset up, until none objects.
  int64_t lowestGap(int64_t bytes) {
    int64_t offset = 0;
    for (int64_t old_offset = -1; offset != old_offset;) {
      old_offset = offset;
      for (auto& [next, end] : cursors_) {
        for (; next != end && next->offset < offset + bytes; ++next) {
          offset = std::max(offset, next->end_offset);
        }
      }
    }
    return offset;
  }

  int leaf_count_;
  std::vector<Node> nodes_;
  std::vector<Node*> inside_;
  std::vector<Node*> across_;
  std::vector<Cursor> cursors_;
};

}  // namespace

Offsets placeFirstFit(const Problem& problem, const std::vector<int>& order) {
  Occupancy occupancy(problem.section_count);
  Offsets offsets(problem.items.size());
  for (const int id : order) offsets[id] = occupancy.take(problem.items[id]);
  return offsets;
}

}  // namespace reprise::planner::packing
