#include "passes/planner/placement.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>
#include <utility>
#include <vector>

#include "passes/planner/checkpoint_solver.h"
#include "passes/planner/search_solver.h"
#include "passes/planner/verifier.h"
#include "tests/passes/planner/random_graph.h"
#include "tests/passes/planner/simulator.h"
#include "tests/passes/planner/transformer_step.h"

namespace reprise::planner {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

Plan placeAsListed(const Graph& graph) {
  Schedule schedule(graph.ops.size());
  std::iota(schedule.begin(), schedule.end(), 0);
  Plan plan = place(graph, schedule);
  EXPECT_EQ(verify(graph, plan), absl::OkStatus());
  return plan;
}

/// Gives each step an op of its own and each copy a value of its own. Computed values are numbered
/// backwards and costs are dropped, to expose any reliance on either.
Graph unroll(const Graph& graph, const Plan& plan) {
  Graph unrolled = {.alignment_bytes = graph.alignment_bytes};
  const auto clone = [&](ValueId value) {
    unrolled.values.push_back(graph.values[value]);
    return static_cast<ValueId>(unrolled.values.size()) - 1;
  };
  unrolled.ops.resize(plan.steps.size());
  for (size_t step = plan.steps.size(); step-- > 0;) {
    for (const ValueId output : graph.ops[plan.steps[step].op].outputs) {
      unrolled.ops[step].outputs.push_back(clone(output));
    }
  }
  std::vector<ValueId> latest(graph.values.size());
  for (ValueId value = 0; value < std::ssize(latest); ++value) {
    if (plan.resident_offsets[value] >= 0) latest[value] = clone(value);
  }
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    const Op& op = graph.ops[plan.steps[step].op];
    Op& run = unrolled.ops[step];
    run.workspace_bytes = op.workspace_bytes;
    run.once = true;
    for (const ValueId input : op.inputs) run.inputs.push_back(latest[input]);
    for (size_t i = 0; i < op.outputs.size(); ++i) latest[op.outputs[i]] = run.outputs[i];
    for (const auto& [output, input, required] : op.overwrites) {
      run.overwrites.push_back({latest[output], latest[input], required});
    }
  }
  for (const ValueId result : graph.results) unrolled.results.push_back(latest[result]);
  return unrolled;
}

void expectSameWhenUnrolled(const Graph& graph, const Plan& plan) {
  const Plan again = placeAsListed(unroll(graph, plan));
  ASSERT_EQ(again.arena_bytes, plan.arena_bytes);
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    ASSERT_EQ(again.steps[step].input_offsets, plan.steps[step].input_offsets);
    ASSERT_EQ(again.steps[step].output_offsets, plan.steps[step].output_offsets);
    ASSERT_EQ(again.steps[step].workspace_offset, plan.steps[step].workspace_offset);
  }
}

/// The part of the arena that even the fullest step leaves unused, padding included.
int64_t wasteBytes(const Graph& graph, const Plan& plan) {
  const PeakUse use = peakUse(graph, plan);
  int64_t bytes = plan.arena_bytes - use.workspace_bytes;
  for (const ValueId value : use.values) bytes -= graph.values[value].bytes;
  for (size_t value = 0; value < graph.values.size(); ++value) {
    if (plan.resident_offsets[value] >= 0) bytes -= graph.values[value].bytes;
  }
  return bytes;
}

TEST(PlacementTest, EmptyGraph) {
  const Plan plan = placeAsListed({});
  EXPECT_EQ(plan.arena_bytes, 0);
  EXPECT_EQ(peakUse({}, plan).step, -1);
}

TEST(PlacementTest, ResidentsComeFirstAndPadded) {
  const Plan plan = placeAsListed({.values = {{4}, {4}, {20}},
                                   .ops = {{.inputs = {2}, .outputs = {1}}},
                                   .alignment_bytes = 16});
  EXPECT_THAT(plan.resident_offsets, ElementsAre(0, -1, 16));
  EXPECT_THAT(plan.steps[0].output_offsets, ElementsAre(48));
  EXPECT_EQ(plan.arena_bytes, 64);
}

TEST(PlacementTest, SharesInPlaceOnlyAtTheLastRead) {
  Graph graph = {
      .values = {{8}, {8}},
      .ops = {{.outputs = {0}}, {.inputs = {0, 0}, .outputs = {1}, .overwrites = {{1, 0}}}}};
  EXPECT_EQ(placeAsListed(graph).arena_bytes, 8);
  graph.results = {0};
  EXPECT_EQ(placeAsListed(graph).arena_bytes, 16);
  graph.results = {};
  graph.ops.push_back({.inputs = {0}});
  EXPECT_EQ(placeAsListed(graph).arena_bytes, 16);
}

TEST(PlacementTest, PairsAsManyOverwritesAsPossible) {
  // Taking the first offer, 2 over 0, would leave 3 without a place.
  const Plan plan = placeAsListed(
      {.values = {{8}, {8}, {8}, {8}},
       .ops = {{.outputs = {0, 1}},
               {.inputs = {0, 1}, .outputs = {2, 3}, .overwrites = {{2, 0}, {2, 1}, {3, 0}}}}});
  EXPECT_EQ(plan.arena_bytes, 16);
}

TEST(PlacementTest, PeakUseCountsSharedStorageOnceAndNoState) {
  const Graph graph = {.values = {{8}, {8}, {8}, {8}, {8}, {8}},
                       .ops = {{.outputs = {1, 2, 3}},
                               {.inputs = {0, 1},
                                .outputs = {4, 5},
                                .workspace_bytes = 20,
                                .once = true,
                                .overwrites = {{4, 0, true}, {5, 1}}},
                               {.inputs = {2, 5}}}};
  const PeakUse use = peakUse(graph, placeAsListed(graph));
  EXPECT_EQ(use.step, 1);
  EXPECT_THAT(use.values, UnorderedElementsAre(2, 5));
  EXPECT_EQ(use.workspace_bytes, 20);
}

TEST(PlacementTest, RandomSchedulesComputeTheRightBytesAndSurviveUnrolling) {
  for (int seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Graph graph = randomGraph(random);
    const Schedule schedule = randomSchedule(graph, random);
    const Plan plan = place(graph, schedule);
    ASSERT_EQ(verify(graph, plan), absl::OkStatus());
    EXPECT_EQ(simulate(graph, plan), absl::OkStatus());
    EXPECT_EQ(scheduleOf(plan), schedule);
    EXPECT_GE(wasteBytes(graph, plan), 0);
    expectSameWhenUnrolled(graph, plan);
  }
}

TEST(PlacementTest, TransformerStepsPackTightlyAndSurviveUnrolling) {
  for (const bool clip : {false, true}) {
    const auto [graph, full] = makeTransformerStep({.clip = clip});
    const Solution found = SearchSolver().solve(graph, 2020 * kMiB);
    for (const Plan& plan :
         {CheckpointSolver({}).solve(graph, {}).smallest,
          CheckpointSolver(full).solve(graph, {}).smallest, found.plan.value(), found.smallest}) {
      EXPECT_LT(wasteBytes(graph, plan), plan.arena_bytes / 500);
      expectSameWhenUnrolled(graph, plan);
    }
  }
}

}  // namespace
}  // namespace reprise::planner
