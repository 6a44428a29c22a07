// Guesses at which ops memory is tightest. A poor guess weakens a lower bound, but leaves it valid.
#pragma once

#include <cstdint>
#include <vector>

#include "passes/planner/graph_index.h"

namespace reprise::planner {

/// Stands for the last of some ops to have its first run. An op's id stands for that op alone.
using PivotId = int;

class PivotRanking {
 public:
  /// Refers to `index`, which must outlive it.
  explicit PivotRanking(const GraphIndex& index);

  [[nodiscard]] int pivotCount() const { return static_cast<int>(pivots_.size()); }
  [[nodiscard]] const std::vector<OpId>& opsOf(PivotId pivot) const { return pivots_[pivot]; }

  /// The pivots at which the listed order would hold more than `limit_bytes` above the residents,
  /// even if the outputs of the ops in `is_dropped` were recomputed for each read. The best come
  /// first.
  [[nodiscard]] std::vector<PivotId> rank(const std::vector<bool>& is_dropped,
                                          int64_t limit_bytes) const;

  /// A few ops near the end of a longest chain, at which the listed order holds more than
  /// `limit_bytes` above the residents.
  [[nodiscard]] std::vector<OpId> lateOps(int64_t limit_bytes) const;

 private:
  void addSiblings(OpId reader, const std::vector<int>& depths);
  [[nodiscard]] std::vector<int64_t> liveBytes(const std::vector<bool>& is_dropped) const;

  const GraphIndex& index_;
  Schedule order_;
  std::vector<std::vector<OpId>> pivots_;
  /// By op: whether it lies on a longest chain of ops.
  std::vector<bool> is_critical_;
  /// One such op for each of the greatest depths.
  std::vector<OpId> chain_end_;
};

}  // namespace reprise::planner
