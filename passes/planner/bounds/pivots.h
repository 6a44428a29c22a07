// Guesses at which ops memory is tightest. A poor guess weakens a lower bound, but leaves it valid.
#pragma once

#include <cstdint>
#include <vector>

#include "passes/planner/graph_index.h"

namespace reprise::planner {

class PivotRanking {
 public:
  /// Refers to `index`, which must outlive it.
  explicit PivotRanking(const GraphIndex& index);

  /// The ops at which the listed order would hold more than `limit_bytes` above the residents, even
  /// if the outputs of the ops in `is_dropped` were recomputed for each read. The best come first.
  [[nodiscard]] std::vector<OpId> rank(const std::vector<bool>& is_dropped,
                                       int64_t limit_bytes) const;

  /// A few ops near the end of a longest chain, at which the listed order holds more than
  /// `limit_bytes` above the residents.
  [[nodiscard]] std::vector<OpId> lateOps(int64_t limit_bytes) const;

 private:
  [[nodiscard]] std::vector<int64_t> liveBytes(const std::vector<bool>& is_dropped) const;

  const GraphIndex& index_;
  Schedule order_;
  /// By op: whether it lies on a longest chain of ops.
  std::vector<bool> is_critical_;
  /// One such op for each of the greatest depths.
  std::vector<OpId> chain_end_;
};

}  // namespace reprise::planner
