#include "passes/planner/packing.h"

#include <algorithm>
#include <array>
#include <utility>

#include "passes/planner/ranking.h"

namespace reprise::planner {
namespace {

/// Indexes of buffers, in the order that they are placed.
using Order = std::vector<int>;

/// First fit is quadratic, so the rounds of repair are rationed by the pairs that they compare.
constexpr int64_t kRepairPairs = 20'000'000;
constexpr int64_t kMaxRepairRounds = 16;

double lifetime(const Buffer& buffer) { return buffer.last_step - buffer.first_step + 1; }
double size(const Buffer& buffer) { return static_cast<double>(buffer.bytes); }

/// Buffers with a lesser key are placed first. No one rule wins on every graph.
using Priority = std::pair<double, double>;
constexpr std::array<Priority (*)(const Buffer&), 4> kPriorities = {
    [](const Buffer& b) { return Priority(-lifetime(b), -size(b)); },
    [](const Buffer& b) { return Priority(-size(b), -lifetime(b)); },
    [](const Buffer& b) { return Priority(-size(b) * lifetime(b), -size(b)); },
    [](const Buffer& b) { return Priority(-b.last_step, -lifetime(b)); },
};

/// Puts each buffer in turn at the lowest offset where it fits.
Packing firstFit(const std::vector<Buffer>& buffers, const Order& order) {
  struct Placed {
    int first_step;
    int last_step;
    int64_t offset;
    int64_t end_offset;
  };
  std::vector<Placed> placed;  // Sorted by offset.
  placed.reserve(buffers.size());

  Packing packing{.offsets = std::vector<int64_t>(buffers.size())};
  for (const int id : order) {
    const Buffer& buffer = buffers[id];
    int64_t offset = 0;
    for (const Placed& other : placed) {
      if (other.offset >= offset + buffer.bytes) break;
      if (other.first_step <= buffer.last_step && buffer.first_step <= other.last_step) {
        offset = std::max(offset, other.end_offset);
      }
    }
    placed.insert(std::ranges::upper_bound(placed, offset, {}, &Placed::offset),
                  {buffer.first_step, buffer.last_step, offset, offset + buffer.bytes});
    packing.offsets[id] = offset;
    packing.height_bytes = std::max(packing.height_bytes, offset + buffer.bytes);
  }
  return packing;
}

}  // namespace

Packing pack(const std::vector<Buffer>& buffers, int64_t floor_bytes) {
  const auto count = static_cast<int64_t>(buffers.size());
  const int64_t repair_rounds = std::min(kMaxRepairRounds, kRepairPairs / (count * count + 1));

  Packing best;
  for (const auto priority : kPriorities) {
    Order order = rankBy(buffers, priority);
    for (int64_t round = 0; round <= repair_rounds; ++round) {
      const Packing packing = firstFit(buffers, order);
      if (best.offsets.empty() || packing.height_bytes < best.height_bytes) best = packing;
      if (best.height_bytes <= floor_bytes) return best;
      // The buffers that stuck out go first next time, while there is still room for them.
      Order first, rest;
      for (const int id : order)
        (packing.offsets[id] + buffers[id].bytes > floor_bytes ? first : rest).push_back(id);
      first.insert(first.end(), rest.begin(), rest.end());
      order = first;
    }
  }
  return best;
}

}  // namespace reprise::planner
