// Proves a plan right by replaying it. Shares no code with the solvers or with placement.
#pragma once

#include "absl/status/status.h"
#include "passes/planner/graph.h"

namespace reprise::planner {

/// Returns an `Internal` error that names the step, op and value at fault, unless running `plan`
/// computes what the valid `graph` describes. Nothing about `plan` is taken for granted.
absl::Status verify(const Graph& graph, const Plan& plan);

}  // namespace reprise::planner
