// Removes recomputations that a schedule can do without.
#pragma once

#include <cstdint>

#include "passes/planner/graph.h"
#include "passes/planner/graph_index.h"
#include "passes/planner/timeline.h"

namespace reprise::planner {

/// Drops each step whose outputs nobody reads, unless it is the only run of its op.
Schedule dropDeadSteps(const GraphIndex& index, Schedule schedule);

/// Keeps values instead of recomputing them, the dearest per byte first, wherever the live bytes
/// stay within `target_bytes`. The timeline's peak must be within it already.
Timeline undoEvictions(const GraphIndex& index, Timeline timeline, int64_t target_bytes);

}  // namespace reprise::planner
