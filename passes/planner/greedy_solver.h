// A solver that trades memory for time, one recomputation after another.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/planner/graph.h"
#include "passes/planner/solver.h"

namespace reprise::planner {

/// Starts from the listed order, and recomputes the values that free the most bytes for their cost.
/// A larger budget never gives a costlier plan.
class GreedySolver : public Solver {
 public:
  /// `seeds` are valid schedules of the graph to be solved. No solution is costlier than a seed
  /// that fits its budget, and `Solution::smallest` is no larger than any seed.
  explicit GreedySolver(std::vector<Schedule> seeds = {}) : seeds_(std::move(seeds)) {}

  [[nodiscard]] Solution solve(const Graph& graph,
                               std::optional<int64_t> budget_bytes) const override;

 private:
  std::vector<Schedule> seeds_;
};

}  // namespace reprise::planner
