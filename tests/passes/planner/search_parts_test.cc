#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <vector>

#include "passes/planner/ordering.h"
#include "passes/planner/replay.h"
#include "passes/planner/search/frontier.h"
#include "passes/planner/search/moves.h"
#include "passes/planner/timeline.h"
#include "tests/passes/planner/random_graph.h"

namespace reprise::planner::search {
namespace {

bool makeAnyMove(Moves& moves, Dice& dice) {
  const Label focus = moves.anywhere();
  switch (dice.below(4)) {
    case 0:
      return moves.evict(focus, std::numeric_limits<double>::max());
    case 1:
      return moves.keep();
    case 2:
      return moves.shiftAcross(focus);
    default:
      return moves.shiftNear(focus);
  }
}

void expectLoadOf(const Timeline& timeline, int64_t target_bytes, const Load& load) {
  Load expected;
  for (const int64_t live_bytes : timeline.liveBytes()) {
    expected.excess_bytes += static_cast<double>(std::max<int64_t>(live_bytes - target_bytes, 0));
    expected.steps_over += live_bytes > target_bytes ? 1 : 0;
  }
  EXPECT_EQ(load.peak_bytes, timeline.peakBytes());
  EXPECT_EQ(load.excess_bytes, expected.excess_bytes);
  EXPECT_EQ(load.steps_over, expected.steps_over);
}

TEST(DraftTest, RandomMovesKeepItValidAndMeasuredAndCanBeTakenBack) {
  int made = 0;
  Dice dice;
  for (int seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Graph graph = randomGraph(random);
    // With one output to place, the draft's greedy pairing is the best.
    for (Op& op : graph.ops) {
      std::erase_if(op.overwrites, [&](const Overwrite& overwrite) {
        return !overwrite.required && overwrite.output != op.outputs.front();
      });
    }
    const GraphIndex index(graph);
    const SearchGraph search_graph(index, {.keeps_order = seed % 4 == 0});
    Draft draft(search_graph, baseOrder(index));
    const int64_t target_bytes = draft.measurePeakBytes() * 2 / 3;
    draft.setTarget(target_bytes);
    Moves moves(draft, dice);
    for (int move = 0; move < 200 && !HasFailure(); ++move) {
      const Schedule before = draft.schedule();
      if (makeAnyMove(moves, dice)) {
        ++made;
        draft.dropDeadSteps();
        ASSERT_EQ(replaySchedule(graph, draft.schedule()).status(), absl::OkStatus());
        expectLoadOf(Timeline(index, draft.schedule()), target_bytes, draft.measure());
        if (dice.oneIn(2)) {
          draft.commit();
          continue;
        }
      }
      draft.rollBack(0);
      EXPECT_EQ(draft.schedule(), before);
    }
  }
  EXPECT_GT(made, 3000);
}

TEST(DraftTest, MakesRoomWhenTheLabelsRunOut) {
  const Graph graph = {.values = {{8}}, .ops = {{.outputs = {0}}, {.inputs = {0}}}};
  const GraphIndex index(graph);
  const SearchGraph search_graph(index, {});
  Draft draft(search_graph, {0, 1});
  const Schedule repeat = {1};
  for (int i = 0; i < 200; ++i) draft.insert(repeat, draft.runs(1).front());
  EXPECT_TRUE(std::ranges::is_sorted(draft.accesses(0), {}, &Access::label));
  for (const Access& access : draft.accesses(0)) EXPECT_EQ(access.label, draft.label(access.step));
  expectLoadOf(Timeline(index, draft.schedule()), 0, draft.measure());
  draft.rollBack(0);
  EXPECT_EQ(draft.schedule(), (Schedule{0, 1}));
}

TEST(FrontierTest, KeepsTheLowestAndAsCheapAPointNearEveryOffer) {
  Random random(0);
  Frontier frontier(/*op_count=*/100);
  std::vector<FrontierPoint> offers;
  for (int i = 0; i < 5000; ++i) {
    const int64_t peak_bytes = 100'000 + random.below(100'000);
    offers.push_back({peak_bytes, 200'000 - peak_bytes + random.below(300)});
    frontier.offer(offers.back());
  }
  const std::vector<FrontierPoint>& points = frontier.points();
  EXPECT_LE(points.size(), 130);
  EXPECT_TRUE(std::ranges::is_sorted(points, {}, &FrontierPoint::peak_bytes));
  EXPECT_TRUE(std::ranges::is_sorted(points, std::greater(), &FrontierPoint::extra_ticks));
  for (const FrontierPoint& offer : offers) {
    ASSERT_LE(points.front().peak_bytes, offer.peak_bytes);
    ASSERT_LE(frontier.bestFor(offer.peak_bytes * 129 / 128).extra_ticks, offer.extra_ticks);
  }
}

}  // namespace
}  // namespace reprise::planner::search
