#include "passes/planner/lower_bound.h"

#include <algorithm>

#include "passes/planner/graph_index.h"

namespace reprise::planner {

double costLowerBound(const Graph& graph, int64_t, const BoundOptions&) {
  double cost = 0;
  for (const Op& op : graph.ops) cost += op.cost;
  return cost;
}

int64_t memoryLowerBound(const Graph& graph, const BoundOptions&) {
  const GraphIndex index(graph);
  int64_t most_bytes = 0;
  for (OpId id = 0; id < index.opCount(); ++id) {
    int64_t bytes = index.workspaceBytes(id);
    for (const ValueId output : index.op(id).outputs) bytes += index.transientBytes(output);
    most_bytes = std::max(most_bytes, bytes);
  }
  return index.residentBytes() + most_bytes;
}

}  // namespace reprise::planner
