// The `rematerialize` pass as a function, for callers that report on the plan.
#pragma once

#include "dialects/graph/ops.h"

namespace reprise {

/// Returns the least arena that fits under the policy: auto, none or full. If the limit is less,
/// the entry is given the smallest plan, so that a refusal can say what fills it.
llvm::FailureOr<int64_t> rematerialize(graph::EntryOp entry, StringRef policy,
                                       std::optional<int64_t> arena_limit_bytes,
                                       int64_t alignment_bytes);

}  // namespace reprise
