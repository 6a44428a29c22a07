// The best schedules that the search has seen, over all amounts of memory.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "passes/planner/graph.h"
#include "passes/planner/search/search_graph.h"

namespace reprise::planner::search {

struct FrontierPoint {
  /// Without the residents.
  int64_t peak_bytes = 0;
  Ticks extra_ticks = 0;
  Schedule schedule;
};

/// Sorts peaks into bins of equal relative width, and keeps the cheapest schedule of each unless a
/// smaller one is as cheap. The lowest peak has a bin to itself.
class Frontier {
 public:
  /// The bins are wider for large graphs, whose schedules take room.
  explicit Frontier(int op_count);

  [[nodiscard]] bool isImprovedBy(int64_t peak_bytes, Ticks extra_ticks) const;
  void offer(FrontierPoint point);

  /// By rising peak and falling cost.
  [[nodiscard]] const std::vector<FrontierPoint>& points() const { return points_; }
  /// The cheapest point within a peak, or else the lowest. There must be a point.
  [[nodiscard]] const FrontierPoint& bestFor(int64_t peak_bytes) const;

 private:
  [[nodiscard]] int64_t binOf(int64_t peak_bytes) const;
  [[nodiscard]] size_t countWithin(int64_t peak_bytes) const;

  int significant_bits_;
  std::vector<FrontierPoint> points_;
};

}  // namespace reprise::planner::search
