#include "passes/planner/lower_bound.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "passes/planner/graph_file.h"
#include "passes/planner/graph_index.h"
#include "passes/planner/ordering.h"
#include "passes/planner/placement.h"
#include "passes/planner/replay.h"
#include "passes/planner/search_solver.h"
#include "passes/planner/timeline.h"
#include "passes/planner/verifier.h"
#include "tests/passes/planner/exhaustive.h"
#include "tests/passes/planner/transformer_step.h"

namespace reprise::planner {
namespace {

constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

int64_t peakBytes(const Graph& graph, const Schedule& schedule) {
  const GraphIndex index(graph);
  return index.residentBytes() + Timeline(index, schedule).peakBytes();
}

TEST(Exhaustive, FindsValidSchedulesThatNoRandomOneBeats) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    const Graph graph = tinyGraph(random);
    SCOPED_TRACE(formatGraphFile(graph));
    const Optimum smallest = smallestSchedule(graph);
    ASSERT_TRUE(verify(graph, place(graph, smallest.schedule)).ok());
    EXPECT_EQ(peakBytes(graph, smallest.schedule), smallest.peak_bytes);
    EXPECT_FALSE(cheapestSchedule(graph, smallest.peak_bytes - 1));
    for (int trial = 0; trial < 5; ++trial) {
      const Schedule rival = randomSchedule(graph, random);
      const std::optional<Optimum> cheapest = cheapestSchedule(graph, peakBytes(graph, rival));
      ASSERT_TRUE(cheapest);
      ASSERT_TRUE(verify(graph, place(graph, cheapest->schedule)).ok());
      EXPECT_LE(peakBytes(graph, cheapest->schedule), peakBytes(graph, rival));
      EXPECT_LE(cheapest->cost, GraphIndex(graph).cost(rival) + 1e-9);
    }
  }
}

class LowerBound : public testing::TestWithParam<bool> {};

TEST_P(LowerBound, NeverExceedsTheOptimumAndComesClose) {
  const BoundOptions options = {.keeps_order = GetParam()};
  int memory_hits = 0;
  double proven = 0;
  int binding_cases = 0;
  constexpr int kGraphs = 400;
  for (uint32_t seed = 0; seed < kGraphs; ++seed) {
    Random random(seed);
    const Graph graph = tinyGraph(random);
    SCOPED_TRACE(formatGraphFile(graph));
    const int64_t floor_bytes = smallestSchedule(graph, options.keeps_order).peak_bytes;
    const int64_t memory_bound = memoryLowerBound(graph, options);
    ASSERT_LE(memory_bound, floor_bytes);
    memory_hits += memory_bound == floor_bytes;
    EXPECT_TRUE(std::isfinite(costLowerBound(graph, floor_bytes - 1, options)));

    // A bound falls as the budget grows, so it is most at risk where the optimum is about to rise.
    const double first_runs = costLowerBound(graph, kNoLimit, options);
    for (int64_t budget_bytes = kNoLimit; budget_bytes >= floor_bytes;) {
      const Optimum optimum = cheapestSchedule(graph, budget_bytes, options.keeps_order).value();
      const double bound = costLowerBound(graph, optimum.peak_bytes, options);
      ASSERT_LE(bound, optimum.cost) << "budget " << optimum.peak_bytes;
      if (optimum.cost > first_runs) {
        proven += (bound - first_runs) / (optimum.cost - first_runs);
        ++binding_cases;
      }
      budget_bytes = optimum.peak_bytes - 1;
    }
  }
  RecordProperty("exact_memory_bounds", memory_hits);
  RecordProperty("binding_budgets", binding_cases);
  RecordProperty("percent_of_extra_cost_proven", static_cast<int>(100 * proven / binding_cases));
  EXPECT_GT(memory_hits, 0.8 * kGraphs);
  EXPECT_GT(binding_cases, kGraphs);
  EXPECT_GT(proven / binding_cases, 0.85);
}

TEST_P(LowerBound, HoldsForRandomSchedulesOfLargerGraphsAtAnyEffort) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const Graph graph = randomGraph(random);
    SCOPED_TRACE(formatGraphFile(graph));
    // The least efforts run out in the middle of a flow.
    const double effort = std::pow(10, -random.below(7));
    const Schedule schedule =
        GetParam() ? baseOrder(GraphIndex(graph)) : randomSchedule(graph, random);
    const ScheduleFigures figures = replaySchedule(graph, schedule).value();
    EXPECT_EQ(figures.peak_bytes, peakBytes(graph, schedule));
    EXPECT_LE(memoryLowerBound(graph, {effort, GetParam()}), figures.peak_bytes);
    EXPECT_LE(costLowerBound(graph, figures.peak_bytes, {effort, GetParam()}), figures.cost);
  }
}

INSTANTIATE_TEST_SUITE_P(KeepsOrder, LowerBound, testing::Bool());

/// Appends four ops. The first makes 100 bytes, at `cost`, which the last reads. The third has a
/// workspace of 100 bytes. Each op also reads an empty value from the one before it.
void addDetour(Graph& graph, double cost) {
  const auto kept = static_cast<ValueId>(graph.values.size());
  graph.values.insert(graph.values.end(), {{100}, {0}, {0}, {0}});
  std::vector<ValueId> start;
  if (kept > 0) start.push_back(kept - 1);
  graph.ops.push_back({.cost = cost, .inputs = start, .outputs = {kept}});
  graph.ops.push_back({.inputs = {kept}, .outputs = {kept + 1}});
  graph.ops.push_back({.inputs = {kept + 1}, .outputs = {kept + 2}, .workspace_bytes = 100});
  graph.ops.push_back({.inputs = {kept, kept + 2}, .outputs = {kept + 3}});
}

TEST(CostLowerBound, AddsUpSeparatePeaksAndKeepsNoValueInPart) {
  Graph graph;
  for (const double cost : {1, 2, 4}) addDetour(graph, cost);
  EXPECT_EQ(costLowerBound(graph, 200), 7);
  EXPECT_EQ(costLowerBound(graph, 199), 14);
  EXPECT_EQ(memoryLowerBound(graph), 100);
}

TEST(CostLowerBound, CountsAThirdRun) {
  Graph graph;
  addDetour(graph, 0.5);
  graph.values.insert(graph.values.end(), {{0}, {0}});
  graph.ops.push_back({.inputs = {3}, .outputs = {4}, .workspace_bytes = 100});
  graph.ops.push_back({.inputs = {0, 4}, .outputs = {5}});
  EXPECT_EQ(cheapestSchedule(graph, 199).value().cost, 1.5);
  EXPECT_NEAR(costLowerBound(graph, 199), 1.5, 1e-6);
}

TEST(CostLowerBound, KnowsThatOneOfTwoSiblingsRunsLast) {
  const Graph graph = {.values = {{100}, {0}, {10}, {10}},
                       .ops = {{.cost = 1, .outputs = {0}},
                               {.inputs = {0}, .outputs = {1}},
                               {.cost = 5, .inputs = {1}, .outputs = {2}, .workspace_bytes = 50},
                               {.cost = 5, .inputs = {1}, .outputs = {3}, .workspace_bytes = 50},
                               {.inputs = {0, 2, 3}}}};
  EXPECT_EQ(costLowerBound(graph, 170), 11);
  EXPECT_EQ(costLowerBound(graph, 169), 12);
}

TEST(MemoryLowerBound, HoldsOneValueForEachLevelOfATree) {
  constexpr int kLeaves = 8;
  Graph graph = {.values = std::vector<Value>(2 * kLeaves - 1, {10})};
  for (ValueId leaf = 0; leaf < kLeaves; ++leaf) graph.ops.push_back({.outputs = {leaf}});
  for (ValueId sum = 0; sum < kLeaves - 1; ++sum) {
    graph.ops.push_back({.inputs = {2 * sum, 2 * sum + 1}, .outputs = {kLeaves + sum}});
  }
  EXPECT_EQ(memoryLowerBound(graph), 50);
}

TEST(MemoryLowerBound, KnowsThatAnUpdateEndsRecomputation) {
  Graph graph = {.values = {{8}}};
  addDetour(graph, 1);
  EXPECT_EQ(memoryLowerBound(graph), 108);
  graph.values.push_back({8});
  Op& update = graph.ops[1];
  update.once = true;
  update.inputs.push_back(0);
  update.outputs.push_back(5);
  update.overwrites = {{5, 0, true}};
  EXPECT_EQ(memoryLowerBound(graph), 208);
}

TEST(CostLowerBound, CopesWithExtremeScales) {
  for (const double cost : {0.0, 5e-324, 1e-290, 1e300}) {
    Graph graph;
    addDetour(graph, cost);
    graph.values[0].bytes = graph.ops[2].workspace_bytes = int64_t{1} << 51;
    const double bound = costLowerBound(graph, graph.values[0].bytes);
    EXPECT_LE(bound, 2 * cost);
    EXPECT_GE(bound, cost > 1e-300 ? 1.999 * cost : cost);
  }
  EXPECT_EQ(costLowerBound({}, 0), 0);
  EXPECT_EQ(memoryLowerBound({}), 0);
}

TEST(CostLowerBound, IsWithinTwoPercentOfThePlansOfATransformer) {
  for (const bool clip : {false, true}) {
    const Graph graph = makeTransformerStep({.layers = 6, .clip = clip}).graph;
    const SearchSolver solver({.packs = false});
    const int64_t resident_bytes = GraphIndex(graph).residentBytes();
    for (const int64_t budget_bytes : {resident_bytes + 400 * kMiB, resident_bytes + 600 * kMiB}) {
      const double cost = solver.solve(graph, budget_bytes).plan.value().cost;
      const double bound = costLowerBound(graph, budget_bytes);
      EXPECT_LE(bound, cost);
      EXPECT_LE(cost, 1.02 * bound);
      // More than half of the recomputation is proven.
      EXPECT_GT(bound - costLowerBound(graph, kNoLimit), cost - bound);
    }
  }
}

TEST(Replay, RefusesEachKindOfFaultySchedule) {
  const Graph graph = {
      .values = {{8}, {4}, {8}},
      .ops = {{.inputs = {0}, .outputs = {1}},
              {.inputs = {0, 1}, .outputs = {2}, .once = true, .overwrites = {{2, 0, true}}}}};
  EXPECT_EQ(replaySchedule(graph, {0, 0, 1}).value().peak_bytes, 12);
  for (const Schedule& schedule : {Schedule{0}, {1, 0}, {0, 1, 0}, {0, 1, 1}, {0, 1, 2}}) {
    EXPECT_FALSE(replaySchedule(graph, schedule).ok());
  }
}

}  // namespace
}  // namespace reprise::planner
