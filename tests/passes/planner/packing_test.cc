#include "passes/planner/packing.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

#include "passes/planner/packing/first_fit.h"
#include "passes/planner/packing/problem.h"
#include "passes/planner/packing/search.h"
#include "passes/planner/packing/skyline.h"
#include "passes/planner/packing/stacking.h"

namespace reprise::planner::packing {
namespace {

using ::testing::ElementsAre;

constexpr Work kPlenty = 20'000'000;

testing::AssertionResult isValid(const std::vector<Item>& items, const Offsets& offsets) {
  for (size_t a = 0; a < items.size(); ++a) {
    if (offsets[a] < 0) return testing::AssertionFailure() << a << " lies below 0";
    for (size_t b = 0; b < a; ++b) {
      if (items[a].span.overlaps(items[b].span) && offsets[a] < offsets[b] + items[b].bytes &&
          offsets[b] < offsets[a] + items[a].bytes) {
        return testing::AssertionFailure() << a << " and " << b << " collide";
      }
    }
  }
  return testing::AssertionSuccess();
}

Packing packChecked(const std::vector<Item>& items, const PackingOptions& options) {
  std::vector<Buffer> buffers;
  buffers.reserve(items.size());
  for (const Item& item : items) {
    buffers.push_back({item.span.begin, item.span.end - 1, item.bytes});
  }
  Packing packing = pack(buffers, options);
  EXPECT_TRUE(isValid(items, packing.offsets));
  EXPECT_EQ(packing.height_bytes, heightBytes({items}, packing.offsets));
  EXPECT_LE(packing.load_bytes, packing.bound_bytes);
  EXPECT_LE(packing.bound_bytes, packing.height_bytes);
  return packing;
}

std::vector<Item> randomItems(Random& random, int count, int steps, int most_bytes) {
  std::vector<Item> items(count);
  for (Item& item : items) {
    const int begin = random.below(steps);
    const int longest = 1 + random.below(steps - begin);
    item = {{begin, begin + 1 + random.below(longest)}, 1 + random.below(most_bytes)};
  }
  return items;
}

/// Items that tile a rectangle of `height_bytes`, which is therefore the optimum.
std::vector<Item> randomTiling(Random& random, int steps, int height_bytes, int most_bytes) {
  std::vector<Item> items;
  std::vector<int> floor(steps);
  while (std::ranges::min(floor) < height_bytes) {
    const int begin = static_cast<int>(std::ranges::min_element(floor) - floor.begin());
    int end = begin + 1;
    while (end < steps && floor[end] == floor[begin] && random.below(5) != 0) ++end;
    int bytes = std::min(height_bytes - floor[begin], 1 + random.below(most_bytes));
    if (begin > 0 && random.below(3) != 0) bytes = floor[begin - 1] - floor[begin];
    items.push_back({{begin, end}, bytes});
    for (int step = begin; step < end; ++step) floor[step] += bytes;
  }
  return items;
}

/// Items that fill `load_bytes` at every step, but need not fit in that: at each step some die, and
/// new ones share out their bytes.
std::vector<Item> randomFullLoad(Random& random, int steps, int load_bytes) {
  std::vector<Item> items;
  for (int step = 0; step < steps; ++step) {
    int64_t free_bytes = load_bytes;
    for (const Item& item : items) free_bytes -= item.span.contains(step) ? item.bytes : 0;
    while (free_bytes > 0) {
      const int64_t bytes = std::min<int64_t>(free_bytes, 1 + random.below(load_bytes - 2));
      items.push_back({{step, std::min(steps, step + 1 + random.below(3))}, bytes});
      free_bytes -= bytes;
    }
  }
  return items;
}

/// Tries every offset of every item.
bool fitsByBruteForce(const std::vector<Item>& items, const Room& room, Offsets& offsets) {
  if (offsets.size() == items.size()) return true;
  const Item& item = items[offsets.size()];
  int64_t lowest = 0;
  int64_t highest = std::numeric_limits<int64_t>::max();
  for (int section = item.span.begin; section < item.span.end; ++section) {
    lowest = std::max(lowest, room.floor_bytes[section]);
    highest = std::min(highest, room.ceiling_bytes[section] - item.bytes);
  }
  for (int64_t offset = lowest; offset <= highest; ++offset) {
    bool is_free = true;
    for (size_t other = 0; is_free && other < offsets.size(); ++other) {
      is_free = !item.span.overlaps(items[other].span) || offset + item.bytes <= offsets[other] ||
                offsets[other] + items[other].bytes <= offset;
    }
    if (!is_free) continue;
    offsets.push_back(offset);
    if (fitsByBruteForce(items, room, offsets)) return true;
    offsets.pop_back();
  }
  return false;
}

bool fitsByBruteForce(const std::vector<Item>& items, const Room& room) {
  Offsets offsets;
  return fitsByBruteForce(items, room, offsets);
}

std::vector<int> asListed(const Problem& problem) {
  std::vector<int> order(problem.items.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

TEST(PackingTest, NothingTakesNoRoom) {
  EXPECT_EQ(pack({}, {}).height_bytes, 0);
  const Packing packing = pack({{0, 3, 8}, {1, 2, 0}, {4, 4, 8}}, {});
  EXPECT_THAT(packing.offsets, ElementsAre(0, 0, 0));
  EXPECT_EQ(packing.height_bytes, 8);
}

TEST(PackingTest, CompressingTimeKeepsOverlaps) {
  Random random(1);
  const std::vector<Item> items = randomItems(random, 60, 200, 1);
  const Problem problem = compress(items);
  EXPECT_LT(problem.section_count, 60);
  for (size_t a = 0; a < items.size(); ++a) {
    for (size_t b = 0; b <= a; ++b) {
      EXPECT_EQ(problem.items[a].span.overlaps(problem.items[b].span),
                items[a].span.overlaps(items[b].span));
    }
  }
}

TEST(PackingTest, FirstFitTakesTheLowestFreeOffset) {
  Random random(2);
  const Problem problem = compress(randomItems(random, 80, 50, 6));
  const Offsets offsets = placeFirstFit(problem, asListed(problem));
  std::vector<Item> items;
  Offsets expected;
  for (const Item& item : problem.items) {
    items.push_back(item);
    expected.push_back(0);
    while (!isValid(items, expected)) ++expected.back();
  }
  EXPECT_EQ(offsets, expected);
}

TEST(PackingTest, SkylineFillsTheLowestStretchAndGivesUpWhatNothingFits) {
  const Problem problem{{{{0, 2}, 4}, {{1, 4}, 1}, {{2, 3}, 2}, {{3, 4}, 3}}, 4};
  EXPECT_THAT(placeOnSkyline(problem, asListed(problem)), ElementsAre(0, 4, 0, 0));
}

TEST(PackingTest, SearchAgreesWithBruteForceBetweenRaggedBounds) {
  int found = 0;
  int refuted = 0;
  for (uint64_t seed = 0; seed < 4000; ++seed) {
    Random random(seed);
    const Problem problem{randomItems(random, 9, 7, 3), 7};
    Room room;
    for (const int64_t load_bytes : loadBytes(problem)) {
      room.floor_bytes.push_back(random.below(2));
      room.ceiling_bytes.push_back(room.floor_bytes.back() + load_bytes + random.below(4));
    }
    Search search(problem, room, seed);
    Work work = 0;
    const Search::Outcome outcome = search.run(kPlenty, work);
    const bool fits = fitsByBruteForce(problem.items, room);
    ASSERT_EQ(outcome, fits ? Search::Outcome::kFound : Search::Outcome::kImpossible) << seed;
    ++(fits ? found : refuted);
    if (!fits) continue;
    ASSERT_TRUE(isValid(problem.items, search.offsets())) << seed;
    for (size_t id = 0; id < problem.items.size(); ++id) {
      const auto [span, bytes] = problem.items[id];
      for (int section = span.begin; section < span.end; ++section) {
        ASSERT_GE(search.offsets()[id], room.floor_bytes[section]) << seed;
        ASSERT_LE(search.offsets()[id] + bytes, room.ceiling_bytes[section]) << seed;
      }
    }
  }
  EXPECT_GT(found, 400);
  EXPECT_GT(refuted, 400);
}

TEST(PackingTest, SmallProblemsGetTheOptimumAndItsProof) {
  constexpr int kSteps = 9;
  int above_load = 0;
  for (uint64_t seed = 0; seed < 5000; ++seed) {
    Random random(seed);
    const std::vector<Item> items = randomFullLoad(random, kSteps, 7);
    const Packing packing = packChecked(items, {.work = kPlenty});
    ASSERT_EQ(packing.load_bytes, 7);
    ASSERT_EQ(packing.bound_bytes, packing.height_bytes) << seed;
    if (packing.height_bytes == packing.load_bytes) continue;
    ++above_load;
    const Room lower{Offsets(kSteps, 0), Offsets(kSteps, packing.height_bytes - 1)};
    ASSERT_FALSE(fitsByBruteForce(items, lower)) << seed;
  }
  EXPECT_GT(above_load, 10);
}

TEST(PackingTest, SearchRebuildsTilingsThatDefeatTheGreedyPlacements) {
  int defeats = 0;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed);
    const std::vector<Item> items = randomTiling(random, 20, 500, 200);
    defeats += packChecked(items, {}).height_bytes > 500 ? 1 : 0;
    EXPECT_EQ(packChecked(items, {.capacity_bytes = 500, .work = kPlenty}).height_bytes, 500)
        << seed;
  }
  EXPECT_GT(defeats, 10);
}

TEST(PackingTest, WindowsLowerAPackingAndNeverRaiseIt) {
  Random random(3);
  const Problem problem = compress(randomItems(random, 300, 200, 1000));
  const int64_t load_bytes = std::ranges::max(loadBytes(problem));
  Stacking stacking(problem, placeFirstFit(problem, asListed(problem)));
  const int64_t first_waste_bytes = stacking.heightBytes() - load_bytes;
  for (int window = 0; window < 200 && stacking.heightBytes() > load_bytes; ++window) {
    const int64_t old_height_bytes = stacking.heightBytes();
    stacking.repackWindow(load_bytes, random);
    ASSERT_LE(stacking.heightBytes(), old_height_bytes);
    ASSERT_TRUE(isValid(problem.items, stacking.offsets()));
  }
  EXPECT_LT(stacking.heightBytes() - load_bytes, first_waste_bytes / 2);
}

TEST(PackingTest, MoreWorkNeverHurtsAndEachHeightWorksAsACapacity) {
  Random random(4);
  const std::vector<Item> items = randomItems(random, 900, 3000, 100'000);
  int64_t last_height_bytes = std::numeric_limits<int64_t>::max();
  for (const Work work : {0, 1'000'000, 5'000'000}) {
    const int64_t height_bytes = packChecked(items, {.work = work}).height_bytes;
    EXPECT_LE(height_bytes, last_height_bytes);
    EXPECT_LE(packChecked(items, {.capacity_bytes = height_bytes, .work = work}).height_bytes,
              height_bytes);
    last_height_bytes = height_bytes;
  }
}

TEST(PackingTest, ScalingAllSizesScalesAllOffsets) {
  Random random(5);
  std::vector<Item> items = randomTiling(random, 30, 300, 60);
  Offsets expected = packChecked(items, {.work = 1'000'000}).offsets;
  constexpr int64_t kFactor = int64_t{3} << 40;
  for (Item& item : items) item.bytes *= kFactor;
  for (int64_t& offset : expected) offset *= kFactor;
  EXPECT_EQ(packChecked(items, {.work = 1'000'000}).offsets, expected);
}

TEST(PackingTest, DeepNestingNeedsNoSearch) {
  constexpr int kDepth = 100'000;
  std::vector<Buffer> buffers;
  for (int depth = 0; depth < kDepth; ++depth) {
    buffers.push_back({depth, 2 * kDepth - depth, 1 + depth % 7});
    buffers.push_back({depth, depth, 5});
  }
  const Packing packing = pack(buffers, {});
  EXPECT_EQ(packing.height_bytes, packing.load_bytes);
}

}  // namespace
}  // namespace reprise::planner::packing
