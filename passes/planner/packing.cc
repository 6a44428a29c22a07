#include "passes/planner/packing.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <optional>
#include <utility>

#include "passes/planner/ranking.h"

namespace reprise::planner {
namespace {

/// How many heights between the lower bound and the best so far the two-ended placement aims at.
constexpr int kGoalCount = 4;
/// Each flip takes quadratic time, and the first few bring nearly all the gain.
constexpr int kMaxFlips = 3;

/// A buffer that has its place. The default lifetime, forever, serves for the ends of the arena.
struct Block {
  int first_step = 0;
  int last_step = std::numeric_limits<int>::max() - 1;
  int64_t offset = 0;
  int64_t end_offset = 0;
};

/// How many steps the two have in common, if positive.
int sharedSteps(const Buffer& buffer, const Block& block) {
  return std::min(buffer.last_step, block.last_step) -
         std::max(buffer.first_step, block.first_step) + 1;
}

/// The lowest offset with room, among blocks that are sorted by offset.
int64_t lowestFit(const Buffer& buffer, const std::vector<Block>& blocks) {
  int64_t offset = 0;
  for (const Block& block : blocks) {
    if (block.offset >= offset + buffer.bytes) break;
    if (sharedSteps(buffer, block) > 0) offset = std::max(offset, block.end_offset);
  }
  return offset;
}

/// The offset, within the goal, that touches a neighbour for the most steps; both ends of the arena
/// count as neighbours. Nested lifetimes thus form stacks, and two stacks can grow from opposite
/// ends, as activations and gradients must when the one shrinks while the other grows.
int64_t snuggestFit(const Buffer& buffer, const std::vector<Block>& blocks, int64_t goal_bytes) {
  std::optional<int64_t> best_offset;
  std::pair<int, int64_t> best_merit;
  const auto consider = [&](int64_t offset, const Block& neighbour, int64_t gap_bytes) {
    const std::pair merit(sharedSteps(buffer, neighbour), -gap_bytes);
    if (best_offset && merit <= best_merit) return;
    best_offset = offset;
    best_merit = merit;
  };
  Block below;
  const auto close_gap = [&](const Block& above) {
    if (const int64_t gap_bytes = above.offset - below.end_offset; gap_bytes >= buffer.bytes) {
      consider(below.end_offset, below, gap_bytes);
      consider(above.offset - buffer.bytes, above, gap_bytes);
    }
    if (above.end_offset > below.end_offset) below = above;
  };
  for (const Block& block : blocks) {
    if (block.offset >= goal_bytes) break;
    if (sharedSteps(buffer, block) > 0) close_gap(block);
  }
  close_gap({.offset = goal_bytes, .end_offset = goal_bytes});
  return best_offset ? *best_offset : lowestFit(buffer, blocks);
}

/// Buffers with a lesser key are placed first.
using Key = std::pair<int64_t, int64_t>;
int lifetime(const Buffer& buffer) { return buffer.last_step - buffer.first_step; }
Key longestFirst(const Buffer& buffer) { return {-lifetime(buffer), -buffer.bytes}; }
Key largestFirst(const Buffer& buffer) { return {-buffer.bytes, -lifetime(buffer)}; }
Key lastFreedFirst(const Buffer& buffer) { return {-buffer.last_step, -lifetime(buffer)}; }

template <typename Fit>
Packing placeInOrder(const std::vector<Buffer>& buffers, const std::vector<int>& order, Fit fit) {
  std::vector<Block> blocks;
  blocks.reserve(buffers.size());
  Packing packing{.offsets = std::vector<int64_t>(buffers.size())};
  for (const int id : order) {
    const Buffer& buffer = buffers[id];
    const int64_t offset = fit(buffer, blocks);
    blocks.insert(std::ranges::upper_bound(blocks, offset, {}, &Block::offset),
                  {buffer.first_step, buffer.last_step, offset, offset + buffer.bytes});
    packing.offsets[id] = offset;
    packing.height_bytes = std::max(packing.height_bytes, offset + buffer.bytes);
  }
  return packing;
}

/// Turns a packing upside down and lets each buffer fall as far as it can. Its mirrored place is
/// always free, so the height cannot grow.
Packing flip(const std::vector<Buffer>& buffers, const Packing& packing) {
  std::vector<int64_t> mirrored_offsets(buffers.size());
  for (size_t id = 0; id < buffers.size(); ++id) {
    mirrored_offsets[id] = packing.height_bytes - packing.offsets[id] - buffers[id].bytes;
  }
  return placeInOrder(buffers, rankBy(mirrored_offsets, std::identity()), lowestFit);
}

/// Flips while that helps, and at least once, which leaves every offset a sum of sizes.
Packing compact(const std::vector<Buffer>& buffers, Packing packing, int64_t floor_bytes) {
  for (int flips = 0; flips < kMaxFlips; ++flips) {
    const int64_t old_height_bytes = packing.height_bytes;
    packing = flip(buffers, packing);
    if (packing.height_bytes == old_height_bytes || packing.height_bytes <= floor_bytes) break;
  }
  return packing;
}

}  // namespace

Packing pack(const std::vector<Buffer>& buffers, int64_t floor_bytes) {
  Packing best = placeInOrder(buffers, rankBy(buffers, largestFirst), lowestFit);
  if (best.height_bytes <= floor_bytes) return best;
  best = compact(buffers, std::move(best), floor_bytes);

  // No one rule wins on every graph.
  const auto attempt = [&](auto key, auto fit) {
    if (best.height_bytes <= floor_bytes) return;
    Packing packing =
        compact(buffers, placeInOrder(buffers, rankBy(buffers, key), fit), floor_bytes);
    if (packing.height_bytes < best.height_bytes) best = std::move(packing);
  };
  attempt(lastFreedFirst, lowestFit);
  const int64_t waste_bytes = best.height_bytes - floor_bytes;
  for (int goal = 0; goal < kGoalCount; ++goal) {
    const int64_t goal_bytes = floor_bytes + waste_bytes * goal / kGoalCount;
    attempt(longestFirst, [&](const Buffer& buffer, const std::vector<Block>& blocks) {
      return snuggestFit(buffer, blocks, goal_bytes);
    });
  }
  attempt(longestFirst, lowestFit);
  return best;
}

}  // namespace reprise::planner
