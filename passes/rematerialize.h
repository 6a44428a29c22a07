// The `rematerialize` pass as a function, for callers that report on the plan.
#pragma once

#include <functional>

#include "dialects/graph/ops.h"

namespace reprise {

struct RematerializeOptions {
  /// auto, none or full.
  std::string policy = "auto";
  std::optional<int64_t> budget_bytes;
  /// The part of the budget that is not the arena's, for a plan of so many commands.
  std::function<int64_t(int64_t)> reserve_bytes = [](int64_t) { return 0; };
};

struct Rematerialization {
  /// The least budget that fits under this policy. If the budget is less, the entry holds the
  /// smallest plan, so that a refusal can say what fills it.
  int64_t min_budget_bytes = 0;
};

llvm::FailureOr<Rematerialization> rematerialize(graph::EntryOp entry,
                                                 const RematerializeOptions& options);

}  // namespace reprise
