// Turns an order of ops into a plan: who shares storage, and where each value lies in the arena.
#pragma once

#include <cstdint>
#include <vector>

#include "passes/planner/graph.h"

namespace reprise::planner {

/// Assigns arena offsets to a valid schedule. Residents come first, from offset 0, in the order of
/// their ids. A value or workspace of no bytes lies at offset 0.
///
/// The offsets depend only on the sequence of steps and the order of each op's lists, so a schedule
/// that is unrolled into a graph of its own is placed the same way.
Plan place(const Graph& graph, const Schedule& schedule);

/// The ops of a plan's steps.
Schedule scheduleOf(const Plan& plan);

/// What fills the arena, above the residents, at a plan's fullest step.
struct PeakUse {
  /// An index into `Plan::steps`; -1 if there are none.
  int step = -1;
  /// The live values that are neither resident nor the output of a state update. Storage that the
  /// step overwrites in place is listed once, as its output.
  std::vector<ValueId> values;
  int64_t workspace_bytes = 0;
};

/// Describes the first of the fullest steps of a plan that `place` made.
PeakUse peakUse(const Graph& graph, const Plan& plan);

}  // namespace reprise::planner
