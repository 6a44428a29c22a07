// The interface between the compiler and a method of choosing what to keep and what to recompute.
#pragma once

#include <cstdint>
#include <optional>

#include "passes/planner/graph.h"

namespace reprise::planner {

/// No plan is longer than this many steps for each op. The last few bytes would take a number of
/// steps that is quadratic in depth, which no one would run; and callers set memory aside for the
/// commands before they know the plan.
inline constexpr int kMaxStepsPerOp = 4;

struct Solution {
  /// Absent if the budget cannot be met.
  std::optional<Plan> plan;
  /// The plan with the least arena that the solver found.
  Plan smallest;
};

class Solver {
 public:
  virtual ~Solver() = default;

  /// Plans a valid graph, deterministically, so that `Plan::arena_bytes` is within the budget.
  ///
  /// `smallest` does not depend on the budget. Every budget of at least `smallest.arena_bytes`
  /// yields a plan and every smaller one yields none, so a refusal can name a budget that works.
  /// With no budget, a solver that is free to choose recomputes nothing.
  [[nodiscard]] virtual Solution solve(const Graph& graph,
                                       std::optional<int64_t> budget_bytes) const = 0;
};

}  // namespace reprise::planner
