// The questions about a graph that the planner asks over and over, answered from tables.
#pragma once

#include <cstdint>
#include <vector>

#include "passes/planner/graph.h"

namespace reprise::planner {

inline constexpr OpId kNoOp = -1;

/// Refers to its graph, which must outlive it.
class GraphIndex {
 public:
  explicit GraphIndex(const Graph& graph);

  [[nodiscard]] const Graph& graph() const { return *graph_; }
  [[nodiscard]] const Op& op(OpId id) const { return graph_->ops[id]; }
  [[nodiscard]] int opCount() const { return static_cast<int>(graph_->ops.size()); }
  [[nodiscard]] int valueCount() const { return static_cast<int>(graph_->values.size()); }

  /// `kNoOp` for a resident.
  [[nodiscard]] OpId producer(ValueId value) const { return values_[value].producer; }
  /// The state update that overwrites a resident, or `kNoOp`.
  [[nodiscard]] OpId updater(ValueId value) const { return values_[value].updater; }
  [[nodiscard]] bool isResident(ValueId value) const { return producer(value) == kNoOp; }
  [[nodiscard]] bool isResult(ValueId value) const { return values_[value].is_result; }
  /// Whether a value needs room of its own above the residents. A state update's output does not.
  [[nodiscard]] bool isTransient(ValueId value) const { return values_[value].is_transient; }
  [[nodiscard]] bool isUpdate(OpId id) const { return is_update_[id]; }

  /// The room that a copy of a value takes above the residents, padding included.
  [[nodiscard]] int64_t transientBytes(ValueId value) const {
    return values_[value].transient_bytes;
  }
  /// An op's workspace, padding included.
  [[nodiscard]] int64_t workspaceBytes(OpId id) const { return workspace_bytes_[id]; }
  /// The room that all residents take, padding included.
  [[nodiscard]] int64_t residentBytes() const { return resident_bytes_; }
  /// Rounds up to the graph's alignment.
  [[nodiscard]] int64_t padded(int64_t bytes) const;

  /// How often each op runs.
  [[nodiscard]] std::vector<int> runCounts(const Schedule& schedule) const;
  /// The sum of the steps' costs. Reordering a schedule does not change even its rounding.
  [[nodiscard]] double cost(const Schedule& schedule) const;

 private:
  struct ValueFacts {
    int64_t transient_bytes = 0;
    OpId producer = kNoOp;
    OpId updater = kNoOp;
    bool is_result = false;
    bool is_transient = false;
  };

  const Graph* graph_;
  std::vector<ValueFacts> values_;
  std::vector<bool> is_update_;
  std::vector<int64_t> workspace_bytes_;
  int64_t resident_bytes_ = 0;
};

}  // namespace reprise::planner
