#include "passes/planner/packing.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <queue>
#include <tuple>
#include <utility>

#include "passes/planner/packing/descent.h"
#include "passes/planner/packing/problem.h"
#include "passes/planner/ranking.h"

namespace reprise::planner {
namespace {

using packing::Descent;
using packing::Item;
using packing::Offsets;
using packing::Problem;
using packing::Work;

/// A capacity is a demand, where a lower packing is only a wish, so it is sought for longer.
constexpr int kCapacityWorkFactor = 2;

/// Items, from `first` up to `last`, that can be packed without regard to any others.
struct Part {
  int first = 0;
  int last = 0;
  int64_t base_offset = 0;
};

/// An item that outlives all that it meets can lie below them in any packing, and what is left may
/// then fall apart in time. `items` are sorted by beginning, and then longest first, so each part
/// is a run of them. Such an item is a part of its own.
std::vector<Part> decompose(const std::vector<Item>& items) {
  const int count = static_cast<int>(items.size());
  // For each item, where the run ends that it would begin, in the list and in time.
  std::vector<int> lasts(count);
  std::vector<int> ends(count);
  for (int id = count - 1; id >= 0; --id) {
    ends[id] = items[id].span.end;
    int next = id + 1;
    for (; next < count && items[next].span.begin < ends[id]; next = lasts[next]) {
      ends[id] = std::max(ends[id], ends[next]);
    }
    lasts[id] = next;
  }

  std::vector<Part> parts;
  std::vector<Part> enclosing = {{.last = count}};
  for (int id = 0; id < count; id = parts.back().last) {
    while (enclosing.back().last <= id) enclosing.pop_back();
    const int64_t base_offset = enclosing.back().base_offset;
    const bool outlives_run = ends[id] == items[id].span.end;
    parts.push_back({id, outlives_run ? id + 1 : lasts[id], base_offset});
    if (outlives_run) enclosing.push_back({id + 1, lasts[id], base_offset + items[id].bytes});
  }
  return parts;
}

/// Aims every part at `goal_bytes`, and always works on the tallest. `enough_bytes` and `work` only
/// decide when that ends.
Packing descend(const Problem& problem, int64_t goal_bytes, int64_t enough_bytes, Work work) {
  Packing packing{.offsets = Offsets(problem.items.size())};
  std::vector<Part> parts;
  std::deque<Descent> descents;
  std::priority_queue<std::pair<int64_t, int>> tallest;
  for (const Part& part : decompose(problem.items)) {
    if (part.last - part.first == 1) {
      packing.offsets[part.first] = part.base_offset;
      continue;
    }
    const auto items = problem.items.begin();
    descents.emplace_back(packing::compress({items + part.first, items + part.last}),
                          goal_bytes - part.base_offset);
    tallest.emplace(part.base_offset + descents.back().heightBytes(), parts.size());
    parts.push_back(part);
  }

  while (!tallest.empty() && tallest.top().first > enough_bytes) {
    const int index = tallest.top().second;
    Descent& descent = descents[index];
    if (descent.isDone() || (work <= 0 && !descent.hasGreedyLeft())) break;
    work -= descent.step();
    tallest.pop();
    tallest.emplace(parts[index].base_offset + descent.heightBytes(), index);
  }

  for (size_t index = 0; index < parts.size(); ++index) {
    const int64_t base_offset = parts[index].base_offset;
    std::ranges::transform(descents[index].offsets(), packing.offsets.begin() + parts[index].first,
                           [&](int64_t offset) { return base_offset + offset; });
    packing.bound_bytes = std::max(packing.bound_bytes, base_offset + descents[index].boundBytes());
  }
  packing.height_bytes = packing::heightBytes(problem, packing.offsets);
  return packing;
}

Packing solve(const Problem& problem, const PackingOptions& options) {
  const int64_t load_bytes = std::ranges::max(packing::loadBytes(problem));
  const int64_t capacity_bytes = options.capacity_bytes.value_or(0);
  int64_t bound_bytes = load_bytes;
  const auto attempt = [&](int64_t goal_bytes, int64_t enough_bytes, Work work) {
    Packing packing = descend(problem, goal_bytes, enough_bytes, work);
    bound_bytes = std::max(bound_bytes, packing.bound_bytes);
    packing.load_bytes = load_bytes;
    packing.bound_bytes = bound_bytes;
    return packing;
  };
  if (capacity_bytes >= load_bytes) {
    Packing packing = attempt(capacity_bytes, capacity_bytes, kCapacityWorkFactor * options.work);
    if (packing.height_bytes <= capacity_bytes) return packing;
  }
  // These steps are the same under any capacity, so the height that they reach is one that works.
  return attempt(load_bytes, std::max(capacity_bytes, load_bytes + options.tolerance_bytes),
                 options.work);
}

}  // namespace

Packing pack(const std::vector<Buffer>& buffers, const PackingOptions& options) {
  // Counting in the sizes' common divisor makes each bound as sharp as it can be.
  int64_t unit_bytes = 0;
  std::vector<int> ids;
  std::vector<Item> items;
  for (int id = 0; id < std::ssize(buffers); ++id) {
    const Buffer& buffer = buffers[id];
    if (buffer.bytes == 0) continue;
    unit_bytes = std::gcd(unit_bytes, buffer.bytes);
    ids.push_back(id);
    items.push_back({{buffer.first_step, buffer.last_step + 1}, buffer.bytes});
  }
  Offsets offsets(buffers.size());
  if (items.empty()) return {.offsets = std::move(offsets)};

  const Problem listed = packing::compress(std::move(items));
  const std::vector<int> order = rankBy(listed.items, [](const Item& item) {
    return std::tuple(item.span.begin, -item.span.end, -item.bytes);
  });
  Problem sorted{.section_count = listed.section_count};
  for (const int index : order) {
    sorted.items.push_back({listed.items[index].span, listed.items[index].bytes / unit_bytes});
  }
  PackingOptions scaled = options;
  if (scaled.capacity_bytes) *scaled.capacity_bytes /= unit_bytes;
  scaled.tolerance_bytes /= unit_bytes;

  const Packing packing = solve(sorted, scaled);
  for (size_t rank = 0; rank < order.size(); ++rank) {
    offsets[ids[order[rank]]] = packing.offsets[rank] * unit_bytes;
  }
  return {.offsets = std::move(offsets),
          .height_bytes = packing.height_bytes * unit_bytes,
          .load_bytes = packing.load_bytes * unit_bytes,
          .bound_bytes = packing.bound_bytes * unit_bytes};
}

}  // namespace reprise::planner
