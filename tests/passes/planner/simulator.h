// Executes a plan on real bytes, as a check that owes nothing to the verifier's reasoning.
#pragma once

#include "absl/status/status.h"
#include "passes/planner/graph.h"

namespace reprise::planner {

/// Runs a plan whose offsets lie within its arena. Each op's outputs are a hash of its inputs, and
/// every dead byte is poisoned before each step. Fails if a read, a result or the final state
/// differs from an evaluation of the graph in which no storage is shared.
absl::Status simulate(const Graph& graph, const Plan& plan);

}  // namespace reprise::planner
