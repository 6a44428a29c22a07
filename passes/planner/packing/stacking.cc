#include "passes/planner/packing/stacking.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <ranges>
#include <utility>

#include "passes/planner/packing/search.h"
#include "passes/planner/ranking.h"

namespace reprise::planner::packing {
namespace {

/// Windows hold 8 to 1,024 items. The large ones gain the most, but come only after many small.
constexpr int kLeastWindowItems = 8;
constexpr int kLeastWindowSizes = 3;
constexpr int kMostWindowSizes = 8;
/// Most windows that can be repacked at all need little search.
constexpr int kStepsPerWindowItem = 4;
/// A window aims to close the whole gap to the goal, or a half, and so on down to 1/128.
constexpr int kGainHalvings = 8;
/// One window in this many aims at the present height, which leads out of dead ends.
constexpr int kWindowsPerSidestep = 4;

/// Of dropping every item once. A wide heap has long scans, and leaves the fastest cache.
Work dropWork(const Problem& problem) {
  return std::ssize(problem.items) * (4 + problem.section_count / 2048);
}

/// The top of a heap onto which items are dropped.
class Heap {
 public:
  explicit Heap(int section_count)
      : heights_(section_count + 1), edges_(section_count / kWordBits + 1) {
    mark(0);
    mark(section_count);
  }

  /// Returns the offset at which the item comes to rest.
  int64_t drop(const Item& item) {
    const auto [begin, end] = item.span;
    int64_t offset = heights_[edgeAtOrBefore(begin)];
    int64_t last_bytes = offset;
    for (int edge = edgeAfter(begin); edge < end; edge = edgeAfter(edge)) {
      last_bytes = heights_[edge];
      offset = std::max(offset, last_bytes);
      edges_[edge / kWordBits] &= ~bit(edge);
    }
    if (mark(end)) heights_[end] = last_bytes;
    mark(begin);
    heights_[begin] = offset + item.bytes;
    return offset;
  }

  [[nodiscard]] int64_t highestBytes(Span span) const {
    int64_t height_bytes = 0;
    for (int edge = edgeAtOrBefore(span.begin); edge < span.end; edge = edgeAfter(edge)) {
      height_bytes = std::max(height_bytes, heights_[edge]);
    }
    return height_bytes;
  }

 private:
  static constexpr int kWordBits = 64;

  static uint64_t bit(int section) { return uint64_t{1} << section % kWordBits; }

  /// Returns whether the edge is new.
  bool mark(int section) {
    uint64_t& word = edges_[section / kWordBits];
    return (std::exchange(word, word | bit(section)) & bit(section)) == 0;
  }

  [[nodiscard]] int edgeAtOrBefore(int section) const {
    int index = section / kWordBits;
    uint64_t word = edges_[index] & (2 * bit(section) - 1);
    while (word == 0) word = edges_[--index];
    return (index + 1) * kWordBits - 1 - std::countl_zero(word);
  }

  [[nodiscard]] int edgeAfter(int section) const {
    int index = section / kWordBits;
    uint64_t word = edges_[index] & ~(2 * bit(section) - 1);
    while (word == 0) word = edges_[++index];
    return index * kWordBits + std::countr_zero(word);
  }

  /// Valid at the edges, each of which begins a level stretch.
  std::vector<int64_t> heights_;
  /// A bit for each section.
  std::vector<uint64_t> edges_;
};

/// The problem of putting `items` between a heap and one that hangs from `ceiling_bytes`.
std::pair<Problem, Room> between(std::vector<Item> items, const Heap& below, const Heap& above,
                                 int64_t ceiling_bytes) {
  std::vector<int> cuts;
  for (const Item& item : items) cuts.insert(cuts.end(), {item.span.begin, item.span.end});
  std::ranges::sort(cuts);
  cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
  const auto index = [&](int cut) {
    return static_cast<int>(std::ranges::lower_bound(cuts, cut) - cuts.begin());
  };
  for (Item& item : items) item.span = {index(item.span.begin), index(item.span.end)};

  Room room;
  for (size_t cut = 0; cut + 1 < cuts.size(); ++cut) {
    const Span span{cuts[cut], cuts[cut + 1]};
    room.floor_bytes.push_back(below.highestBytes(span));
    room.ceiling_bytes.push_back(ceiling_bytes - above.highestBytes(span));
  }
  Problem problem{.items = std::move(items), .section_count = index(cuts.back())};
  return {std::move(problem), std::move(room)};
}

}  // namespace

Stacking::Stacking(const Problem& problem, const Offsets& offsets)
    : problem_(&problem), order_(rankBy(offsets, std::identity())), offsets_(offsets) {
  dropAll();
  sortAndTrace();
}

void Stacking::dropAll() {
  Heap below(problem_->section_count);
  for (const int id : order_) offsets_[id] = below.drop(problem_->items[id]);
  height_bytes_ = below.highestBytes({0, problem_->section_count});
}

void Stacking::sortAndTrace() {
  const std::vector<Item>& items = problem_->items;
  order_ = rankBy(offsets_, std::identity());
  critical_.clear();
  Heap above(problem_->section_count);
  for (int position = static_cast<int>(order_.size()) - 1; position >= 0; --position) {
    const int id = order_[position];
    if (offsets_[id] + items[id].bytes + above.drop(items[id]) == height_bytes_) {
      critical_.push_back(position);
    }
  }
}

// Most of a chain is a solid stack of long lives. Its waste lies among the short ones.
int Stacking::chooseCenter(Random& random) const {
  const auto draw = [&] { return critical_[random.below(std::ssize(critical_))]; };
  int center = draw();
  for (int rivals = random.below(4); rivals > 0; --rivals) {
    const int rival = draw();
    if (spanAt(rival).length() < spanAt(center).length()) center = rival;
  }
  return center;
}

// The items nearest in the order, among those that meet, or lie within, a stretch of time.
std::vector<int> Stacking::chooseWindow(int center, Random& random) const {
  const int doublings = std::bit_width(static_cast<unsigned>(problem_->section_count));
  const int reach = 2 << random.below(doublings);
  const Span stretch{spanAt(center).begin - random.below(reach),
                     spanAt(center).end + random.below(reach)};
  const bool only_within = random.below(2) == 0;
  const int sizes =
      std::clamp<int>(std::bit_width(window_count_), kLeastWindowSizes, kMostWindowSizes);
  const int most_items = kLeastWindowItems << random.below(sizes);

  std::vector<int> window = {center};
  const int count = static_cast<int>(order_.size());
  for (int distance = 1; distance < count && std::ssize(window) < most_items; ++distance) {
    for (const int position : {center - distance, center + distance}) {
      if (position < 0 || position >= count) continue;
      const Span span = spanAt(position);
      if (only_within ? stretch.contains(span) : stretch.overlaps(span)) window.push_back(position);
    }
  }
  std::ranges::sort(window);
  return window;
}

Work Stacking::repackWindow(int64_t goal_bytes, Random& random) {
  const std::vector<Item>& items = problem_->items;
  ++window_count_;
  const int center = chooseCenter(random);
  const std::vector<int> window = chooseWindow(center, random);

  std::vector<int> lower;
  std::vector<int> upper;
  std::vector<Item> taken;
  for (int position = 0; position < std::ssize(order_); ++position) {
    if (taken.size() < window.size() && window[taken.size()] == position) {
      taken.push_back(items[order_[position]]);
    } else {
      (position < center ? lower : upper).push_back(order_[position]);
    }
  }
  Heap below(problem_->section_count);
  Heap above(problem_->section_count);
  for (const int id : lower) below.drop(items[id]);
  for (const int id : std::views::reverse(upper)) above.drop(items[id]);
  Work work = dropWork(*problem_) + 20 * std::ssize(window);

  int64_t gain_bytes = ((height_bytes_ - goal_bytes - 1) >> random.below(kGainHalvings)) + 1;
  if (random.below(kWindowsPerSidestep) == 0) gain_bytes = 0;
  auto [part, room] = between(std::move(taken), below, above, height_bytes_ - gain_bytes);
  Search search(part, std::move(room), random.bits());
  const Work step_work = 2 * std::ssize(window) + part.section_count;
  if (search.run(kStepsPerWindowItem * std::ssize(window) * step_work, work) !=
      Search::Outcome::kFound) {
    return work;
  }

  for (const int index : rankBy(search.offsets(), std::identity())) {
    lower.push_back(order_[window[index]]);
  }
  lower.insert(lower.end(), upper.begin(), upper.end());
  order_ = std::move(lower);
  dropAll();
  sortAndTrace();
  return work + 5 * dropWork(*problem_);
}

}  // namespace reprise::planner::packing
