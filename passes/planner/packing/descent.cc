#include "passes/planner/packing/descent.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "passes/planner/packing/first_fit.h"
#include "passes/planner/packing/skyline.h"
#include "passes/planner/ranking.h"

namespace reprise::planner::packing {
namespace {

/// One pass of the exact search is quadratic in the items.
constexpr int kMostItemsForWhole = 4000;
/// Smaller problems are as quickly searched whole.
constexpr int kLeastItemsForCore = 500;
constexpr Work kSliceWork = 50'000;
/// A core may take this many times the work of one greedy placement of the whole.
constexpr int kCorePasses = 3;
constexpr int kCoreGrowth = 3;

/// Items with a lesser key come first.
using Key = std::pair<double, double>;
Key longestFirst(const Item& item) { return {-item.span.length(), -item.bytes}; }
Key largestFirst(const Item& item) { return {-item.bytes, -item.span.length()}; }
Key earliestFirst(const Item& item) { return {item.span.begin, -item.span.length()}; }
Key lastFreedFirst(const Item& item) { return {-item.span.end, -item.span.length()}; }
Key greatestAreaFirst(const Item& item) {
  return {-static_cast<double>(item.bytes) * item.span.length(), 0};
}

struct Greedy {
  Offsets (*place)(const Problem&, const std::vector<int>&);
  Key (*key)(const Item&);

  Offsets operator()(const Problem& problem) const {
    return place(problem, rankBy(problem.items, key));
  }
};

/// No one rule wins on every problem. Those that most often do come first.
constexpr Greedy kPortfolio[] = {
    {placeOnSkyline, longestFirst},      {placeOnSkyline, largestFirst},
    {placeOnSkyline, earliestFirst},     {placeOnSkyline, lastFreedFirst},
    {placeOnSkyline, greatestAreaFirst}, {placeFirstFit, largestFirst},
};

/// Turns a packing upside down, and lets each item fall into the lowest hole. Its mirrored place is
/// always free, so the height cannot grow.
Offsets flip(const Problem& problem, Offsets offsets) {
  for (size_t id = 0; id < offsets.size(); ++id) offsets[id] += problem.items[id].bytes;
  return placeFirstFit(problem, rankBy(offsets, std::negate()));
}

Work greedyWork(const Problem& problem) {
  return 12 * std::ssize(problem.items) * static_cast<int>(std::bit_width(problem.items.size()));
}

/// The ids of the items that are live in one of the `count` fullest sections.
std::vector<int> findCore(const Problem& problem, int count) {
  const std::vector<int> fullest = rankBy(loadBytes(problem), std::negate());
  std::vector<int> full_before(problem.section_count + 1);
  for (int rank = 0; rank < count; ++rank) full_before[fullest[rank] + 1] = 1;
  std::partial_sum(full_before.begin(), full_before.end(), full_before.begin());

  std::vector<int> core;
  for (int id = 0; id < std::ssize(problem.items); ++id) {
    const Span span = problem.items[id].span;
    if (full_before[span.end] > full_before[span.begin]) core.push_back(id);
  }
  return core;
}

}  // namespace

Descent::Descent(Problem problem, int64_t goal_bytes)
    : problem_(std::move(problem)),
      goal_bytes_(goal_bytes),
      bound_bytes_(std::ranges::max(loadBytes(problem_))),
      best_(problem_, kPortfolio[0](problem_)) {}

bool Descent::hasGreedyLeft() const { return next_greedy_ <= std::size(kPortfolio); }

Work Descent::step() {
  if (hasGreedyLeft()) return tryGreedy();
  // The methods share the work equally.
  Method method = kWindows;
  for (const Method other : {kWhole, kCore}) {
    if (suits(other) && work_done_[other] < work_done_[method]) method = other;
  }
  const Work work = method == kWhole  ? searchWhole()
                    : method == kCore ? packCoreFirst()
                                      : repackWindow();
  work_done_[method] += work;
  return work;
}

bool Descent::suits(Method method) const {
  const auto count = std::ssize(problem_.items);
  return method == kWhole ? count <= kMostItemsForWhole : count >= kLeastItemsForCore;
}

void Descent::offer(const Offsets& offsets) {
  if (packing::heightBytes(problem_, offsets) < heightBytes()) best_ = Stacking(problem_, offsets);
}

Work Descent::tryGreedy() {
  if (const size_t index = next_greedy_++; index < std::size(kPortfolio)) {
    offer(kPortfolio[index](problem_));
    return greedyWork(problem_);
  }
  offer(flip(problem_, flip(problem_, offsets())));
  return 2 * greedyWork(problem_);
}

// The search stays at the goal for as long as that may be possible, since a tight ceiling prunes
// best. After that it bisects.
Work Descent::searchWhole() {
  if (!search_ || search_ceiling_bytes_ >= heightBytes()) {
    search_ceiling_bytes_ =
        is_goal_refuted_ ? std::midpoint(targetBytes(), heightBytes() - 1) : targetBytes();
    Room room{std::vector<int64_t>(problem_.section_count, 0),
              std::vector<int64_t>(problem_.section_count, search_ceiling_bytes_)};
    search_ = std::make_unique<Search>(problem_, std::move(room), random_.bits());
  }
  Work work = 0;
  const Search::Outcome outcome = search_->run(kSliceWork, work);
  if (outcome == Search::Outcome::kFound) offer(search_->offsets());
  if (outcome == Search::Outcome::kImpossible) {
    bound_bytes_ = search_ceiling_bytes_ + 1;
    is_goal_refuted_ = true;
  }
  if (outcome != Search::Outcome::kUndecided) search_.reset();
  return work;
}

Work Descent::repackWindow() { return best_.repackWindow(targetBytes(), random_); }

// Where only a few sections are nearly full, their items are packed with care, and the others find
// room around them. Each try takes more sections, until they hold half of the items.
Work Descent::packCoreFirst() {
  core_sections_ = std::min(problem_.section_count,
                            kCoreGrowth * core_sections_ + 1 + random_.below(2 * kCoreGrowth));
  const std::vector<int> core = findCore(problem_, core_sections_);
  Work work = greedyWork(problem_);
  if (2 * core.size() > problem_.items.size()) {
    core_sections_ = 0;
    return work;
  }

  std::vector<Item> items;
  Offsets start;
  for (const int id : core) {
    items.push_back(problem_.items[id]);
    start.push_back(offsets()[id]);
  }
  const Problem core_problem = compress(std::move(items));
  // The others need the long lives in a good order, which a search of the core alone would not
  // keep. So it starts from one that is likely to be good, and changes only windows.
  if (random_.below(2) == 0) start = kPortfolio[0](core_problem);
  Stacking stacking(core_problem, start);
  while (stacking.heightBytes() > targetBytes() && work < kCorePasses * greedyWork(problem_)) {
    work += stacking.repackWindow(targetBytes(), random_);
  }
  if (stacking.heightBytes() >= heightBytes()) return work;

  std::vector<int> order;
  for (const int index : rankBy(stacking.offsets(), std::identity())) order.push_back(core[index]);
  for (const int id : rankBy(problem_.items, largestFirst)) {
    if (!std::ranges::binary_search(core, id)) order.push_back(id);
  }
  offer(placeFirstFit(problem_, order));
  return work + greedyWork(problem_);
}

}  // namespace reprise::planner::packing
