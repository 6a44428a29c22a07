#include "passes/planner/graph_index.h"

namespace reprise::planner {

GraphIndex::GraphIndex(const Graph& graph)
    : graph_(&graph), values_(graph.values.size()), is_update_(graph.ops.size()) {
  for (OpId id = 0; id < opCount(); ++id) {
    workspace_bytes_.push_back(padded(op(id).workspace_bytes));
    for (const ValueId output : op(id).outputs) {
      values_[output].producer = id;
      values_[output].is_transient = true;
    }
    for (const Overwrite& overwrite : op(id).overwrites) {
      if (!overwrite.required) continue;
      is_update_[id] = true;
      values_[overwrite.input].updater = id;
      values_[overwrite.output].is_transient = false;
    }
  }
  for (const ValueId result : graph.results) values_[result].is_result = true;
  for (ValueId value = 0; value < valueCount(); ++value) {
    const int64_t bytes = padded(graph.values[value].bytes);
    if (isResident(value)) resident_bytes_ += bytes;
    if (isTransient(value)) values_[value].transient_bytes = bytes;
  }
}

int64_t GraphIndex::padded(int64_t bytes) const {
  const int64_t alignment_bytes = graph_->alignment_bytes;
  return (bytes + alignment_bytes - 1) / alignment_bytes * alignment_bytes;
}

std::vector<int> GraphIndex::runCounts(const Schedule& schedule) const {
  std::vector<int> runs(opCount());
  for (const OpId id : schedule) ++runs[id];
  return runs;
}

double GraphIndex::cost(const Schedule& schedule) const {
  const std::vector<int> runs = runCounts(schedule);
  double total = 0;
  for (OpId id = 0; id < opCount(); ++id) total += runs[id] * op(id).cost;
  return total;
}

}  // namespace reprise::planner
