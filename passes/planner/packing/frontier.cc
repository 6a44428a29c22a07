#include "passes/planner/packing/frontier.h"

#include <algorithm>
#include <functional>
#include <limits>

namespace reprise::planner::packing {

Frontier::Frontier(const Problem& problem, Room room)
    : items_(problem.items),
      room_(std::move(room)),
      open_bytes_(problem.section_count),
      crossings_(problem.section_count + 1),
      stack_bottoms_(problem.section_count) {
  const auto floors = room_.floor_bytes.begin();
  for (const Item& item : items_) {
    open_.push_back(static_cast<int>(open_.size()));
    lowest_.push_back(*std::max_element(floors + item.span.begin, floors + item.span.end));
    count(item, +1);
  }
}

void Frontier::place(int id) {
  const Item& item = items_[id];
  steps_.push_back({.placed = id, .trail_size = trail_.size(), .affected = item.span});
  std::erase(open_, id);
  count(item, -1);
  const int64_t top_bytes = lowest_[id] + item.bytes;
  for (int section = item.span.begin; section < item.span.end; ++section) {
    assign(room_.floor_bytes[section], top_bytes);
  }
  for (const int other : open_) {
    if (!items_[other].span.overlaps(item.span)) continue;
    // Two items of one span can swap, so one that was forbidden below is forbidden on top too.
    const bool is_forbidden = items_[other].span == item.span && lowest_[other] > lowest_[id];
    lift(other, is_forbidden ? top_bytes + smallestBytes(item.span) : top_bytes);
  }
}

void Frontier::forbid(int id) {
  const Item& item = items_[id];
  steps_.push_back({.trail_size = trail_.size(), .affected = item.span});
  const int64_t offset = lowest_[id] + smallestBytes(item.span);
  for (const int other : open_) {
    if (items_[other].span == item.span && items_[other].bytes == item.bytes) lift(other, offset);
  }
}

void Frontier::raise(Span span, int64_t floor_bytes) {
  steps_.push_back({.trail_size = trail_.size(), .affected = span});
  for (int section = span.begin; section < span.end; ++section) {
    assign(room_.floor_bytes[section], floor_bytes);
  }
  // The new floor is only air, so an item that does not reach beyond it needs another to rest on.
  const int64_t offset = floor_bytes + smallestBytes(span);
  for (const int id : open_) {
    if (span.contains(items_[id].span)) lift(id, offset);
  }
}

void Frontier::undo() {
  const Step step = steps_.back();
  steps_.pop_back();
  for (; trail_.size() > step.trail_size; trail_.pop_back()) {
    *trail_.back().first = trail_.back().second;
  }
  if (step.placed == kNoItem) return;
  open_.push_back(step.placed);
  count(items_[step.placed], +1);
}

// Hangs the open items from the ceiling, those that must lie highest first. Within one section
// that order is the best, so an item that then hangs below its lowest offset proves an overflow.
std::optional<Overflow> Frontier::findOverflow() {
  const Span span =
      steps_.empty() ? Span{0, static_cast<int>(open_bytes_.size())} : steps_.back().affected;
  highest_first_.clear();
  for (const int id : open_) {
    if (items_[id].span.overlaps(span)) highest_first_.emplace_back(lowest_[id], id);
  }
  std::ranges::sort(highest_first_, std::greater());

  int64_t* const bottoms = stack_bottoms_.data();
  std::copy_n(room_.ceiling_bytes.begin() + span.begin, span.length(), bottoms + span.begin);
  for (size_t hung = 0; hung < highest_first_.size(); ++hung) {
    const auto [lowest, id] = highest_first_[hung];
    const Item item = items_[id];
    const int begin = std::max(item.span.begin, span.begin);
    const int end = std::min(item.span.end, span.end);
    // Collecting sign bits, in place of comparing, lets this loop be vectorized for any CPU.
    int64_t signs = 0;
    for (int section = begin; section < end; ++section) {
      bottoms[section] -= item.bytes;
      signs |= bottoms[section] - lowest;
    }
    if (signs < 0) {
      return explain(static_cast<int>(std::min_element(bottoms + begin, bottoms + end) - bottoms),
                     hung + 1);
    }
  }
  return std::nullopt;
}

Overflow Frontier::explain(int section, size_t item_count) const {
  // The nearest section whose floor alone keeps an item too high, or else all that it spans.
  const auto obstacle = [&](Span span) -> Span {
    for (int distance = 0; distance < span.length(); ++distance) {
      for (const int near : {section - distance, section + distance}) {
        if (span.contains(near) && floorBytes(near) > stack_bottoms_[section]) {
          return {near, near + 1};
        }
      }
    }
    return span;
  };
  Overflow overflow{.section = section, .blamed = {section, section + 1}};
  for (size_t hung = 0; hung < item_count; ++hung) {
    const int id = highest_first_[hung].second;
    if (!items_[id].span.contains(section)) continue;
    overflow.items.push_back(id);
    overflow.blamed = overflow.blamed.hull(obstacle(items_[id].span));
  }
  return overflow;
}

void Frontier::assign(int64_t& target, int64_t value) {
  trail_.emplace_back(&target, std::exchange(target, value));
}

void Frontier::lift(int id, int64_t offset) {
  if (offset <= lowest_[id]) return;
  assign(lowest_[id], offset);
  steps_.back().affected = steps_.back().affected.hull(items_[id].span);
}

void Frontier::count(const Item& item, int sign) {
  const Span span = item.span;
  const int64_t bytes = sign * item.bytes;
  for (int section = span.begin; section < span.end; ++section) open_bytes_[section] += bytes;
  for (int section = span.begin + 1; section < span.end; ++section) crossings_[section] += sign;
}

int64_t Frontier::smallestBytes(Span span) const {
  int64_t bytes = std::numeric_limits<int64_t>::max();
  for (const int id : open_) {
    if (items_[id].span.overlaps(span)) bytes = std::min(bytes, items_[id].bytes);
  }
  return bytes;
}

}  // namespace reprise::planner::packing
