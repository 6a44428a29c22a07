#include "passes/planner/packing/skyline.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

namespace reprise::planner::packing {
namespace {

/// The items that wait for a place, by rank, as a k-d tree over the two ends of their spans. The
/// node of a range of `nodes_` is its middle element.
class WaitingItems {
 public:
  WaitingItems(const Problem& problem, const std::vector<int>& order) : position_(order.size()) {
    for (const int id : order) {
      nodes_.push_back({.span = problem.items[id].span, .rank = static_cast<int>(nodes_.size())});
    }
    build(0, size(), true);
    for (int position = 0; position < size(); ++position) {
      position_[nodes_[position].rank] = position;
    }
  }

  /// Removes the item of least rank that lies within `span`, and returns that rank.
  std::optional<int> takeWithin(Span span) {
    int rank = kNoRank;
    find(0, size(), span, rank);
    if (rank == kNoRank) return std::nullopt;
    remove(0, size(), position_[rank]);
    return rank;
  }

 private:
  static constexpr int kNoRank = std::numeric_limits<int>::max();

  struct Node {
    Span span;
    int rank = kNoRank;
    /// Over the waiting items of the subtree.
    int least_rank = kNoRank;
    int latest_begin = -1;
    int earliest_end = std::numeric_limits<int>::max();
  };

  [[nodiscard]] int size() const { return static_cast<int>(nodes_.size()); }

  void build(int first, int last, bool by_begin) {
    if (first == last) return;
    const int middle = std::midpoint(first, last);
    const auto key = [&](const Node& node) { return by_begin ? node.span.begin : node.span.end; };
    std::ranges::nth_element(nodes_.begin() + first, nodes_.begin() + middle, nodes_.begin() + last,
                             {}, key);
    build(first, middle, !by_begin);
    build(middle + 1, last, !by_begin);
    summarize(first, last);
  }

  void summarize(int first, int last) {
    const int middle = std::midpoint(first, last);
    Node& node = nodes_[middle];
    node = node.rank == kNoRank
               ? Node()
               : Node{node.span, node.rank, node.rank, node.span.begin, node.span.end};
    for (const auto& [from, to] : {std::pair(first, middle), std::pair(middle + 1, last)}) {
      if (from == to) continue;
      const Node& child = nodes_[std::midpoint(from, to)];
      node.least_rank = std::min(node.least_rank, child.least_rank);
      node.latest_begin = std::max(node.latest_begin, child.latest_begin);
      node.earliest_end = std::min(node.earliest_end, child.earliest_end);
    }
  }

  [[nodiscard]] int leastRank(int first, int last) const {
    return first == last ? kNoRank : nodes_[std::midpoint(first, last)].least_rank;
  }

  void find(int first, int last, Span span, int& best_rank) const {
    if (leastRank(first, last) >= best_rank) return;
    const int middle = std::midpoint(first, last);
    const Node& node = nodes_[middle];
    if (node.latest_begin < span.begin || node.earliest_end > span.end) return;
    if (span.contains(node.span)) best_rank = std::min(best_rank, node.rank);
    if (leastRank(first, middle) < leastRank(middle + 1, last)) {
      find(first, middle, span, best_rank);
      find(middle + 1, last, span, best_rank);
    } else {
      find(middle + 1, last, span, best_rank);
      find(first, middle, span, best_rank);
    }
  }

  void remove(int first, int last, int position) {
    const int middle = std::midpoint(first, last);
    if (position < middle) {
      remove(first, middle, position);
    } else if (position > middle) {
      remove(middle + 1, last, position);
    } else {
      nodes_[middle].rank = kNoRank;
    }
    summarize(first, last);
  }

  std::vector<Node> nodes_;
  /// By rank.
  std::vector<int> position_;
};

/// The top of what has been placed, as stretches of sections. Neighbours differ in height.
class Skyline {
 public:
  explicit Skyline(int section_count) : heights_{{-1, kWall}, {section_count, kWall}} { add(0, 0); }

  /// The earliest of the lowest stretches, and its height.
  [[nodiscard]] std::pair<Span, int64_t> lowest() const {
    const auto [height_bytes, begin] = *by_height_.begin();
    return {{begin, heights_.upper_bound(begin)->first}, height_bytes};
  }

  [[nodiscard]] int64_t lowerNeighbourBytes(Span stretch) const {
    return std::min(heightAt(stretch.begin - 1), heightAt(stretch.end));
  }

  /// `span` lies within one stretch.
  void raise(Span span, int64_t height_bytes) {
    const int64_t after_bytes = heightAt(span.end);
    remove(span.begin);
    remove(span.end);
    if (heightAt(span.begin - 1) != height_bytes) add(span.begin, height_bytes);
    if (after_bytes != height_bytes) add(span.end, after_bytes);
  }

 private:
  static constexpr int64_t kWall = std::numeric_limits<int64_t>::max();

  [[nodiscard]] int64_t heightAt(int section) const {
    return std::prev(heights_.upper_bound(section))->second;
  }

  void add(int begin, int64_t height_bytes) {
    heights_.emplace(begin, height_bytes);
    by_height_.emplace(height_bytes, begin);
  }

  void remove(int begin) {
    if (const auto node = heights_.extract(begin)) by_height_.erase({node.mapped(), begin});
  }

  /// By the first section of each stretch.
  std::map<int, int64_t> heights_;
  std::set<std::pair<int64_t, int>> by_height_;
};

}  // namespace

Offsets placeOnSkyline(const Problem& problem, const std::vector<int>& order) {
  WaitingItems waiting(problem, order);
  Skyline skyline(problem.section_count);
  Offsets offsets(problem.items.size());
  for (size_t placed = 0; placed < order.size();) {
    const auto [stretch, height_bytes] = skyline.lowest();
    if (const std::optional<int> rank = waiting.takeWithin(stretch)) {
      const Item& item = problem.items[order[*rank]];
      offsets[order[*rank]] = height_bytes;
      skyline.raise(item.span, height_bytes + item.bytes);
      ++placed;
    } else {
      skyline.raise(stretch, skyline.lowerNeighbourBytes(stretch));
    }
  }
  return offsets;
}

}  // namespace reprise::planner::packing
