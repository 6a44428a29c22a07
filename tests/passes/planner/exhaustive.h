// The true optimum of a tiny graph, as a shortest path over all states of a computation.
#pragma once

#include <cstdint>
#include <optional>

#include "passes/planner/graph.h"
#include "tests/passes/planner/random_graph.h"

namespace reprise::planner {

struct Optimum {
  Schedule schedule;
  double cost = 0;
  /// The largest sum of live bytes, residents and padding included.
  int64_t peak_bytes = 0;
};

/// The cheapest schedule whose live bytes stay within the budget, of any length. Time is
/// exponential: a dozen ops take milliseconds. `keeps_order` is as in `BoundOptions`.
std::optional<Optimum> cheapestSchedule(const Graph& graph, int64_t budget_bytes,
                                        bool keeps_order = false);

/// A schedule with the lowest peak.
Optimum smallestSchedule(const Graph& graph, bool keeps_order = false);

/// A valid graph of 5 to 12 ops. Together they use every feature of graph.h, and in many of them
/// recomputation saves memory.
Graph tinyGraph(Random& random);

}  // namespace reprise::planner
