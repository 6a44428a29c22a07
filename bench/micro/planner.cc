// The planner's time as a transformer grows deeper.

#include "benchmark/benchmark.h"

#include "passes/planner/search_solver.h"
#include "tests/passes/planner/transformer_step.h"

namespace reprise::bench {
namespace {

/// Plans for a budget halfway between the least and the one that needs no recomputation.
void plan(benchmark::State& state) {
  const planner::Graph graph =
      planner::makeTransformerStep({.layers = static_cast<int>(state.range())}).graph;
  while (state.KeepRunning()) {
    planner::Search search(graph, {});
    const int64_t most = search.solve(std::nullopt).plan.value_or(search.smallest()).arena_bytes;
    benchmark::DoNotOptimize(search.solve((search.smallest().arena_bytes + most) / 2));
  }
  state.counters["ops"] = static_cast<double>(graph.ops.size());
}

BENCHMARK(plan)->Name("planner/layers")->Arg(12)->Arg(36)->Arg(120)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace reprise::bench
