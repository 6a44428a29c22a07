// Checks a graph before it is planned.
#pragma once

#include "absl/status/status.h"
#include "passes/planner/graph.h"

namespace reprise::planner {

/// Returns an `InvalidArgument` error that names the op or value at fault, unless `graph` keeps
/// every rule of graph.h and some order of its ops satisfies its state updates. The rest of the
/// planner takes a valid graph for granted.
absl::Status validate(const Graph& graph);

}  // namespace reprise::planner
