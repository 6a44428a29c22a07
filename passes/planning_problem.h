// The bridge from a fused entry to the planner, which knows no MLIR.
#pragma once

#include <vector>

#include "dialects/graph/ops.h"
#include "passes/planner/graph.h"

namespace reprise {

struct PlanningProblem {
  /// Reports an error if the entry is not fused or its kernels state no cost.
  static llvm::FailureOr<PlanningProblem> of(graph::EntryOp entry, int64_t alignment_bytes);

  /// Reports a fault of ours if the planner's verifier rejects the plan.
  LogicalResult verify(const planner::Plan& plan) const;

  graph::EntryOp entry;
  planner::Graph graph;
  /// The first values are these variables, all resident.
  std::vector<graph::VariableOp> variables;
  /// By op. An op's lists begin with the call's operands and results, in order.
  std::vector<graph::CallOp> calls;
  std::vector<graph::KernelOp> kernels;
};

}  // namespace reprise
