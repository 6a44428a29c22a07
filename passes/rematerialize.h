// The `rematerialize` pass as a function, for callers that report on the plan.
#pragma once

#include "dialects/graph/ops.h"
#include "passes/policy.h"

namespace reprise {

struct PlanRequest {
  Policy policy;
  std::optional<int64_t> arena_limit_bytes;
  int64_t alignment_bytes = 1;
  double effort = 1;
  /// Whether the first runs of the calls stay in the order that they stand in.
  bool keeps_order = false;
};

/// How a plan stands among all that there are.
struct PlanLimits {
  /// The least arena that the policy fits in.
  int64_t least_arena_bytes = 0;
  /// No plan of any policy fits in less.
  int64_t arena_lower_bound_bytes = 0;
  /// The most that a better plan could save on the entry `train`: within the limit, or without one
  /// in the same memory.
  double most_seconds_above_optimal = 0;
};

/// If the limit is less than the least arena, the module is given the smallest plan, so that a
/// refusal can say what fills it.
llvm::FailureOr<PlanLimits> rematerialize(ModuleOp module, const PlanRequest& request);

}  // namespace reprise
