#include "passes/planner/lower_bound.h"

#include <gtest/gtest.h>

#include <optional>

#include "passes/planner/graph_file.h"
#include "passes/planner/graph_index.h"
#include "passes/planner/placement.h"
#include "passes/planner/timeline.h"
#include "passes/planner/verifier.h"
#include "tests/passes/planner/exhaustive.h"

namespace reprise::planner {
namespace {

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

}  // namespace
}  // namespace reprise::planner
