#include "passes/planner/search_solver.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <vector>

#include "passes/planner/checkpoint_solver.h"
#include "passes/planner/placement.h"
#include "passes/planner/verifier.h"
#include "tests/passes/planner/random_graph.h"
#include "tests/passes/planner/simulator.h"
#include "tests/passes/planner/transformer_step.h"

namespace reprise::planner {
namespace {

using ::testing::ElementsAre;

Schedule solve(const Graph& graph, std::optional<int64_t> budget_bytes) {
  const Plan plan = SearchSolver().solve(graph, budget_bytes).plan.value();
  EXPECT_EQ(verify(graph, plan), absl::OkStatus());
  return scheduleOf(plan);
}

/// Holds a solver to solver.h at budgets from its floor to no recomputation, and returns the plans.
std::vector<Plan> sweep(const Solver& solver, const Graph& graph, int intervals) {
  const Solution unlimited = solver.solve(graph, std::nullopt);
  const int64_t floor_bytes = unlimited.smallest.arena_bytes;
  const int64_t range_bytes = unlimited.plan.value().arena_bytes - floor_bytes;
  EXPECT_EQ(unlimited.plan->steps.size(), graph.ops.size());
  EXPECT_FALSE(solver.solve(graph, floor_bytes - 1).plan);

  std::vector<Plan> plans = {unlimited.smallest};
  for (int i = 0; i <= intervals; ++i) {
    const int64_t budget_bytes = floor_bytes + range_bytes * i / intervals;
    const Solution solution = solver.solve(graph, budget_bytes);
    EXPECT_EQ(scheduleOf(solution.smallest), scheduleOf(unlimited.smallest));
    EXPECT_LE(solution.plan.value().arena_bytes, budget_bytes);
    EXPECT_LE(solution.plan->cost, plans.back().cost);
    plans.push_back(*solution.plan);
  }
  EXPECT_EQ(plans.back().cost, unlimited.plan->cost);
  for (const Plan& plan : plans) EXPECT_EQ(verify(graph, plan), absl::OkStatus());
  return plans;
}

TEST(SearchSolverTest, EmptyGraph) {
  EXPECT_THAT(solve({}, 0), ElementsAre());
  EXPECT_FALSE(SearchSolver().solve({}, -1).plan);
}

TEST(SearchSolverTest, UpdatesRunAsEarlyAsIsLegal) {
  const Op update = {.inputs = {0, 1}, .outputs = {2}, .once = true, .overwrites = {{2, 0, true}}};
  const Op gradient = {.outputs = {1}};
  const Op reader = {.inputs = {0}};
  const std::vector<Value> values = {{8}, {8}, {8}};
  EXPECT_THAT(solve({values, {gradient, reader, {}, update}}, {}), ElementsAre(0, 1, 3, 2));
  EXPECT_THAT(solve({values, {gradient, update, reader, {}}}, {}), ElementsAre(0, 2, 1, 3));
}

/// Values 0 and 1 are idle while op 3 needs 100 bytes. Value 1 is the cheaper to recompute.
Graph twoIdleValues() {
  return {.values = {{10}, {10}},
          .ops = {{.cost = 5, .outputs = {0}},
                  {.cost = 1, .outputs = {1}},
                  {.inputs = {0, 1}},
                  {.workspace_bytes = 100},
                  {.inputs = {0, 1}}}};
}

TEST(SearchSolverTest, EvictsTheCheapestFirst) {
  EXPECT_THAT(solve(twoIdleValues(), 120), ElementsAre(0, 1, 2, 3, 4));
  EXPECT_THAT(solve(twoIdleValues(), 119), ElementsAre(0, 1, 2, 3, 1, 4));
  EXPECT_THAT(solve(twoIdleValues(), 109), ElementsAre(0, 1, 2, 3, 1, 0, 4));
}

TEST(SearchSolverTest, NeverRepeatsAOnceOp) {
  Graph graph = twoIdleValues();
  graph.ops[1].once = true;
  EXPECT_THAT(solve(graph, 119), ElementsAre(0, 1, 2, 3, 0, 4));
  EXPECT_FALSE(SearchSolver().solve(graph, 109).plan);
}

TEST(SearchSolverTest, UndoesAnEvictionThatALaterOneMakesNeedless) {
  Graph graph = twoIdleValues();
  graph.values[0].bytes = 30;
  EXPECT_THAT(solve(graph, 115), ElementsAre(0, 1, 2, 3, 0, 4));
}

TEST(SearchSolverTest, MovesAnOpInsteadOfRepeatingIt) {
  Graph graph = twoIdleValues();
  graph.ops[2].inputs = {1};
  EXPECT_THAT(solve(graph, 110), ElementsAre(1, 2, 3, 0, 4));
}

TEST(SearchSolverTest, RecomputesAWholeCone) {
  const Graph graph = {.values = {{40}, {10}},
                       .ops = {{.cost = 1, .outputs = {0}},
                               {.cost = 1, .inputs = {0}, .outputs = {1}},
                               {.inputs = {1}},
                               {.workspace_bytes = 100},
                               {.inputs = {1}}}};
  EXPECT_THAT(solve(graph, 100), ElementsAre(0, 1, 2, 3, 0, 1, 4));
}

TEST(SearchSolverTest, HoldsAnUpdateBackForARecomputation) {
  const Graph graph = {
      .values = {{4}, {50}, {4}, {4}},
      .ops = {{.cost = 1, .inputs = {0}, .outputs = {1}},
              {.inputs = {1}, .outputs = {2}, .once = true},
              {.inputs = {0, 2}, .outputs = {3}, .once = true, .overwrites = {{3, 0, true}}},
              {.workspace_bytes = 100},
              {.inputs = {1}}}};
  EXPECT_THAT(solve(graph, 108), ElementsAre(0, 1, 3, 0, 2, 4));
}

TEST(SearchSolverTest, RandomGraphsKeepTheGuarantees) {
  constexpr int kSeeds = 300;
  int with_repeats = 0;
  for (int seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Graph graph = randomGraph(random);
    const std::vector<Plan> plans = sweep(SearchSolver(), graph, 4);
    for (const Plan& plan : plans) EXPECT_EQ(simulate(graph, plan), absl::OkStatus());
    if (plans.front().steps.size() > graph.ops.size()) ++with_repeats;
  }
  EXPECT_GT(with_repeats, kSeeds / 4);
}

TEST(SearchSolverTest, NeverDoesWorseThanASeed) {
  for (int seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Graph graph = randomGraph(random);
    const std::vector<Schedule> seeds = {randomSchedule(graph, random),
                                         randomSchedule(graph, random)};
    const SearchSolver solver({.seeds = seeds});
    sweep(solver, graph, 1);
    for (const Schedule& schedule : seeds) {
      const Plan known = place(graph, schedule);
      EXPECT_LE(solver.solve(graph, known.arena_bytes).plan.value().cost, known.cost);
    }
  }
}

TEST(SearchSolverTest, TransformerStepsKeepTheGuarantees) {
  for (const bool clip : {false, true}) {
    sweep(SearchSolver(), makeTransformerStep({.layers = 6, .clip = clip}).graph, 8);
  }
}

// While the loss runs, this budget has room for 62 of the layers' 6 MiB units. Without norms and
// gelus, which cost 54 ms, the layers hold 120. The cheapest of those cost 16 ms each.
TEST(SearchSolverTest, TransformerStepRecomputesNoMoreThanItMust) {
  const Graph graph = makeTransformerStep({}).graph;
  const double base_ms = SearchSolver().solve(graph, {}).plan.value().cost;
  const Plan plan = SearchSolver().solve(graph, 2020 * kMiB).plan.value();
  EXPECT_EQ(verify(graph, plan), absl::OkStatus());
  EXPECT_LT(plan.cost - base_ms, 1.01 * (54 + (120 - 62) * 16));
}

TEST(SearchSolverTest, MatchesFullCheckpointingAndGoesBelowIt) {
  for (const bool clip : {false, true}) {
    const auto [graph, policy] = makeTransformerStep({.clip = clip});
    const Plan full = CheckpointSolver(policy).solve(graph, {}).smallest;
    const Solution solution = SearchSolver({.seeds = {scheduleOf(full)}}).solve(graph, full.arena_bytes);
    EXPECT_LE(solution.plan.value().cost, full.cost);
    EXPECT_LT(SearchSolver().solve(graph, 0).smallest.arena_bytes, full.arena_bytes);
  }
}

TEST(SearchSolverTest, RepeatedRecomputationKeepsTheFloorFromGrowingWithDepth) {
  const auto transient_floor_bytes = [](int layers) {
    const Graph graph = makeTransformerStep({.layers = layers}).graph;
    const Plan plan = SearchSolver().solve(graph, 0).smallest;
    EXPECT_EQ(verify(graph, plan), absl::OkStatus());
    int64_t bytes = plan.arena_bytes;
    for (size_t value = 0; value < graph.values.size(); ++value) {
      if (plan.resident_offsets[value] >= 0) bytes -= graph.values[value].bytes;
    }
    return bytes;
  };
  // One kept input for each layer would add 132 MiB.
  EXPECT_LT(transient_floor_bytes(24), transient_floor_bytes(2) + 12 * kMiB);
}

}  // namespace
}  // namespace reprise::planner
