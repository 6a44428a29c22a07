// The course of the search: which amounts of memory it anneals towards, and for how long.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "passes/planner/search/annealer.h"
#include "passes/planner/search/dice.h"
#include "passes/planner/search/frontier.h"
#include "passes/planner/search/search_graph.h"

namespace reprise::planner::search {

/// Sizes leave out the residents, and work is in the units of `Draft::work`.
class Exploration {
 public:
  /// `starts` holds at least one valid schedule. The graph must outlive this.
  Exploration(const SearchGraph& graph, const std::vector<Schedule>& starts);

  /// Lowers the target step by step from the cheapest start, until the schedule cannot follow,
  /// then spends what work is left on lowering that floor.
  void descend(int64_t work);
  /// Goes over the range that `descend` found again, up and down.
  void refine(int64_t work);
  /// Spends all of the work on one target, which the frontier must reach.
  Schedule polish(int64_t target_bytes, int64_t work);

  [[nodiscard]] const Frontier& frontier() const { return frontier_; }

 private:
  void sweep(int64_t from_bytes, int64_t to_bytes, int64_t work);
  void restartFrom(const Schedule& schedule);
  /// That of a random point of the frontier, for a little more memory.
  const Schedule& scheduleAbove(int64_t bytes, double reach_share);
  double anyHeat();

  const SearchGraph* graph_;
  Dice dice_;
  Frontier frontier_;
  std::optional<Annealer> annealer_;
};

}  // namespace reprise::planner::search
