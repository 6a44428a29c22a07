// The `assign-memory` pass as a function, for callers that report on the plan.
#pragma once

#include "dialects/graph/ops.h"

namespace reprise {

/// What the arena holds beside the variables, at its fullest step.
struct ArenaPeak {
  int64_t activation_bytes = 0;
  int64_t activation_gradient_bytes = 0;
  int64_t weight_gradient_bytes = 0;
  int64_t workspace_bytes = 0;
};

/// Replaces the entry with an `exec.arena`. The exec dialect must be loaded.
llvm::FailureOr<ArenaPeak> assignMemory(graph::EntryOp entry, int64_t alignment_bytes);

}  // namespace reprise
