// Maximum flows and minimum cuts, with exact arithmetic and a count of the work done.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "passes/planner/bounds/work_meter.h"

namespace reprise::planner {

/// Dinic's method, except that each phase takes arcs into the sink from every level. The networks
/// of deep graphs have paths of thousands of lengths, which would otherwise take a phase each.
class FlowNetwork {
 public:
  static constexpr int kSource = 0;
  static constexpr int kSink = 1;
  /// More than any flow. The capacities out of the source must add up to less.
  static constexpr int64_t kUnlimited = int64_t{1} << 62;

  struct Arc {
    int tail = 0;
    int head = 0;
  };

  FlowNetwork(int node_count, std::span<const Arc> arcs);

  /// Also empties the arc.
  void setCapacity(int arc, int64_t capacity);

  /// Returns the flow added. If `work` is spent meanwhile, it is feasible but not the greatest.
  int64_t maximize(WorkMeter& work);

  [[nodiscard]] int64_t flow(int arc) const { return edges_[edges_[edge_of_[arc]].reverse].room; }
  /// Where a node lies in the minimum cut, after a `maximize` that ran to its end.
  [[nodiscard]] bool isOnSourceSide(int node) const { return levels_[node] >= 0; }

 private:
  struct Edge {
    int head = 0;
    int reverse = 0;
    int64_t room = 0;
  };
  struct Visit {
    int node = 0;
    int64_t offered = 0;
    int64_t passed = 0;
  };

  bool findLevels(WorkMeter& work);
  int64_t pushBlockingFlow(WorkMeter& work);

  /// The edges out of a node are those from `first_edge_[node]` up to `first_edge_[node + 1]`.
  std::vector<int> first_edge_;
  std::vector<Edge> edges_;
  std::vector<int> edge_of_;
  /// By node: the distance from the source, or -1.
  std::vector<int> levels_;
  std::vector<int> next_edge_;
  std::vector<int> queue_;
  std::vector<Visit> path_;
};

}  // namespace reprise::planner
