#include "passes/planner/packing/problem.h"

#include <numeric>
#include <tuple>
#include <utility>

namespace reprise::planner::packing {

Problem compress(std::vector<Item> items) {
  // Ends sort before the beginnings of the same time.
  std::vector<std::tuple<int, bool, int>> events;
  events.reserve(2 * items.size());
  for (int id = 0; id < std::ssize(items); ++id) {
    events.emplace_back(items[id].span.begin, true, id);
    events.emplace_back(items[id].span.end, false, id);
  }
  std::ranges::sort(events);

  int section_count = 0;
  bool was_growing = false;
  for (const auto& [time, begins, id] : events) {
    if (was_growing && !begins) ++section_count;
    (begins ? items[id].span.begin : items[id].span.end) = section_count;
    was_growing = begins;
  }
  return {.items = std::move(items), .section_count = section_count};
}

std::vector<int64_t> loadBytes(const Problem& problem) {
  std::vector<int64_t> load_bytes(problem.section_count + 1);
  for (const Item& item : problem.items) {
    load_bytes[item.span.begin] += item.bytes;
    load_bytes[item.span.end] -= item.bytes;
  }
  load_bytes.pop_back();
  std::partial_sum(load_bytes.begin(), load_bytes.end(), load_bytes.begin());
  return load_bytes;
}

int64_t heightBytes(const Problem& problem, const Offsets& offsets) {
  int64_t height_bytes = 0;
  for (size_t id = 0; id < offsets.size(); ++id) {
    height_bytes = std::max(height_bytes, offsets[id] + problem.items[id].bytes);
  }
  return height_bytes;
}

}  // namespace reprise::planner::packing
