#include "passes/planner/packing/search.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <tuple>
#include <utility>

namespace reprise::planner::packing {
namespace {

constexpr int kDeadEndsPerRestart = 100;
/// A section is that much less urgent if it has 1/kSlackSteps of the room to spare as if it had a
/// tenth of a choice more.
constexpr int kSlackSteps = 200;
/// This many failures double an item's priority.
constexpr int kFailuresToDouble = 10;

/// Luby's sequence 1, 1, 2, 1, 1, 2, 4, ..., from index 1.
int64_t luby(unsigned index) {
  while (!std::has_single_bit(index + 1)) index -= std::bit_floor(index) - 1;
  return (index + 1) / 2;
}

}  // namespace

Search::Search(const Problem& problem, Room room, uint64_t seed)
    : problem_(problem),
      frontier_(problem, std::move(room)),
      random_(seed),
      slack_step_bytes_(std::ranges::max(loadBytes(problem)) / kSlackSteps + 1),
      section_failures_(problem.section_count),
      item_failures_(problem.items.size()),
      priorities_(problem.items.size()),
      is_in_valley_(problem.section_count),
      ready_counts_(problem.section_count + 1) {
  restart();
  if (const std::optional<Overflow> overflow = frontier_.findOverflow()) {
    dead_end_ = overflow->blamed;
  }
}

Search::Outcome Search::run(Work allowance, Work& work) {
  for (const Work limit = work + allowance; work < limit;) {
    work += 2 * std::ssize(frontier_.openItems()) + problem_.section_count + 20;
    if (!dead_end_) {
      if (frontier_.openItems().empty()) return Outcome::kFound;
      dead_end_ = advance();
    } else if (--dead_ends_left_ < 0) {
      restart();
    } else if (!jumpBack(*dead_end_)) {
      return Outcome::kImpossible;
    }
  }
  return Outcome::kUndecided;
}

std::optional<Span> Search::advance() {
  findValleys();
  std::ranges::fill(ready_counts_, 0);
  for (const int id : frontier_.openItems()) {
    if (!isReady(id)) continue;
    const Span span = problem_.items[id].span;
    // An item that outlives all that it meets can go below them in any packing.
    if (!frontier_.joinsPrevious(span.begin) && !frontier_.joinsPrevious(span.end)) {
      frontier_.place(id);
      return commit({.span = span, .reason = span});
    }
    ++ready_counts_[span.begin];
    --ready_counts_[span.end];
  }
  std::partial_sum(ready_counts_.begin(), ready_counts_.end(), ready_counts_.begin());

  Span best_valley;
  int best_section = 0;
  double best_promise = 0;
  for (const Span valley : valleys_) {
    bool has_choice = false;
    for (int section = valley.begin; section < valley.end; ++section) {
      if (ready_counts_[section] == 0) continue;
      has_choice = true;
      if (const double value = promise(section); value > best_promise) {
        std::tie(best_valley, best_section, best_promise) = std::tuple(valley, section, value);
      }
    }
    if (!has_choice) return fill(valley);
  }
  const int id = chooseItem(best_valley, best_section);
  frontier_.place(id);
  return commit({.span = problem_.items[id].span, .guess = id});
}

std::optional<Span> Search::fill(Span valley) {
  Span reason = valley;
  int64_t rim_bytes = std::numeric_limits<int64_t>::max();
  if (frontier_.joinsPrevious(valley.begin)) rim_bytes = frontier_.floorBytes(--reason.begin);
  if (frontier_.joinsPrevious(valley.end)) {
    rim_bytes = std::min(rim_bytes, frontier_.floorBytes(reason.end++));
  }
  // An item that fits into the hole could move lower.
  const int64_t depth_bytes = rim_bytes - frontier_.floorBytes(valley.begin);
  for (const int id : frontier_.openItems()) {
    const Item& item = problem_.items[id];
    if (valley.contains(item.span) && item.bytes <= depth_bytes) return reason;
  }
  frontier_.raise(valley, rim_bytes);
  return commit({.span = valley, .reason = reason});
}

std::optional<Span> Search::commit(const Move& move) {
  moves_.push_back(move);
  const std::optional<Overflow> overflow = frontier_.findOverflow();
  if (!overflow) return std::nullopt;
  ++section_failures_[overflow->section];
  for (const int id : overflow->items) ++item_failures_[id];
  return overflow->blamed;
}

bool Search::jumpBack(Span blamed) {
  while (!moves_.empty()) {
    const Move move = moves_.back();
    moves_.pop_back();
    frontier_.undo();
    if (!move.span.overlaps(blamed)) continue;
    if (move.guess) {
      frontier_.forbid(*move.guess);
      dead_end_ = commit({.span = move.span, .reason = blamed.hull(move.span)});
      return true;
    }
    blamed = blamed.hull(move.reason);
  }
  return false;
}

// Doubles are only multiplied and divided here. A sum could be fused with a product on some CPUs,
// and round differently.
void Search::restart() {
  for (; !moves_.empty(); moves_.pop_back()) frontier_.undo();
  dead_end_.reset();
  dead_ends_left_ = kDeadEndsPerRestart * luby(++restarts_);

  // No one mix of length and size suits every problem.
  const int mix = random_.below(4);
  for (size_t id = 0; id < priorities_.size(); ++id) {
    const auto length = static_cast<double>(problem_.items[id].span.length());
    const auto bytes = static_cast<double>(problem_.items[id].bytes);
    const double measures[] = {length, bytes, length * bytes, length * length * bytes};
    const int noise = 1000 + random_.below(300);
    priorities_[id] =
        measures[mix] * static_cast<double>((kFailuresToDouble + item_failures_[id]) * noise);
  }
  for (int64_t& failures : section_failures_) failures /= 2;
  for (int64_t& failures : item_failures_) failures /= 2;
}

void Search::findValleys() {
  valleys_.clear();
  for (Span level; level.end < problem_.section_count;) {
    level = {level.end, level.end + 1};
    const int64_t floor_bytes = frontier_.floorBytes(level.begin);
    while (frontier_.joinsPrevious(level.end) && frontier_.floorBytes(level.end) == floor_bytes) {
      ++level.end;
    }
    const auto is_closed = [&](int edge, int neighbour) {
      return !frontier_.joinsPrevious(edge) || frontier_.floorBytes(neighbour) > floor_bytes;
    };
    const bool is_valley = frontier_.hasOpenItems(level.begin) &&
                           is_closed(level.begin, level.begin - 1) &&
                           is_closed(level.end, level.end);
    std::fill_n(is_in_valley_.begin() + level.begin, level.length(), is_valley);
    if (is_valley) valleys_.push_back(level);
  }
}

bool Search::isReady(int id) const {
  const int section = problem_.items[id].span.begin;
  return is_in_valley_[section] && frontier_.lowestOffsets()[id] == frontier_.floorBytes(section);
}

// A section promises a quick verdict if it has often failed and has few choices. Leaving it empty
// is a choice too, and the likelier to last the more slack there is.
double Search::promise(int section) const {
  const int64_t slack_bytes = frontier_.slackBytes(section);
  const int64_t choices = ready_counts_[section] + (slack_bytes > 0 ? 1 : 0);
  const int64_t tenths =
      10 * (choices - 1) + 1 + std::min<int64_t>(slack_bytes / slack_step_bytes_, kSlackSteps);
  return static_cast<double>(section_failures_[section] + 1) / static_cast<double>(tenths);
}

int Search::chooseItem(Span valley, int section) const {
  // Best are items that leave no sliver beside them, and end level with the rim.
  const auto snugness = [&](int id) {
    const Item& item = problem_.items[id];
    const auto side = [&](int edge, int neighbour) {
      const int64_t top_bytes = frontier_.floorBytes(section) + item.bytes;
      return frontier_.joinsPrevious(edge) && frontier_.floorBytes(neighbour) == top_bytes ? 2 : 1;
    };
    return (item.span.begin == valley.begin ? side(valley.begin, valley.begin - 1) : 0) +
           (item.span.end == valley.end ? side(valley.end, valley.end) : 0);
  };
  std::tuple<int, double, int> best(-1, 0, 0);
  for (const int id : frontier_.openItems()) {
    if (problem_.items[id].span.contains(section) && isReady(id)) {
      best = std::max(best, {snugness(id), priorities_[id], id});
    }
  }
  return std::get<2>(best);
}

}  // namespace reprise::planner::packing
