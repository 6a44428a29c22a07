#include "passes/planner/bounds/max_flow.h"

#include <algorithm>
#include <numeric>

namespace reprise::planner {

FlowNetwork::FlowNetwork(int node_count, std::span<const Arc> arcs)
    : first_edge_(node_count + 1), edges_(2 * arcs.size()), levels_(node_count) {
  for (const Arc& arc : arcs) {
    ++first_edge_[arc.tail + 1];
    ++first_edge_[arc.head + 1];
  }
  std::partial_sum(first_edge_.begin(), first_edge_.end(), first_edge_.begin());
  next_edge_ = first_edge_;
  edge_of_.reserve(arcs.size());
  for (const Arc& arc : arcs) {
    const int forward = next_edge_[arc.tail]++;
    const int backward = next_edge_[arc.head]++;
    edges_[forward] = {.head = arc.head, .reverse = backward};
    edges_[backward] = {.head = arc.tail, .reverse = forward};
    edge_of_.push_back(forward);
  }
}

void FlowNetwork::setCapacity(int arc, int64_t capacity) {
  Edge& edge = edges_[edge_of_[arc]];
  edge.room = capacity;
  edges_[edge.reverse].room = 0;
}

int64_t FlowNetwork::maximize(WorkMeter& work) {
  int64_t total = 0;
  while (findLevels(work) && !work.isSpent()) total += pushBlockingFlow(work);
  return total;
}

/// Returns whether the sink is in reach. It is given no level, so that no path leads through it.
bool FlowNetwork::findLevels(WorkMeter& work) {
  std::ranges::fill(levels_, -1);
  levels_[kSource] = 0;
  queue_.assign(1, kSource);
  bool reaches_sink = false;
  for (size_t position = 0; position < queue_.size(); ++position) {
    const int node = queue_[position];
    work.charge(1 + first_edge_[node + 1] - first_edge_[node]);
    for (int id = first_edge_[node]; id < first_edge_[node + 1]; ++id) {
      const Edge& edge = edges_[id];
      if (edge.room == 0 || levels_[edge.head] >= 0) continue;
      if (edge.head == kSink) {
        reaches_sink = true;
      } else {
        levels_[edge.head] = levels_[node] + 1;
        queue_.push_back(edge.head);
      }
    }
  }
  return reaches_sink;
}

// A depth-first search in which a node passes on all that it can before it returns, so that a long
// path is walked once and not once for each of its branches.
int64_t FlowNetwork::pushBlockingFlow(WorkMeter& work) {
  next_edge_ = first_edge_;
  path_.assign(1, {.node = kSource, .offered = kUnlimited});
  for (int64_t steps = 0;; ++steps) {
    Visit& visit = path_.back();
    if (visit.node == kSink) visit.passed = visit.offered;
    int& id = next_edge_[visit.node];
    if (visit.passed < visit.offered && id < first_edge_[visit.node + 1]) {
      const Edge& edge = edges_[id];
      if (edge.room > 0 && (edge.head == kSink || levels_[edge.head] == levels_[visit.node] + 1)) {
        const int64_t offered = std::min(edge.room, visit.offered - visit.passed);
        path_.push_back({.node = edge.head, .offered = offered});
      } else {
        ++id;
      }
      continue;
    }
    const Visit finished = visit;
    path_.pop_back();
    if (path_.empty()) {
      work.charge(steps);
      return finished.passed;
    }
    int& taken = next_edge_[path_.back().node];
    edges_[taken].room -= finished.passed;
    edges_[edges_[taken].reverse].room += finished.passed;
    path_.back().passed += finished.passed;
    if (finished.passed < finished.offered) ++taken;
  }
}

}  // namespace reprise::planner
