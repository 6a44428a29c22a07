// A graph, cut down to what the search reads in its inner loop.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "passes/planner/graph.h"
#include "passes/planner/graph_index.h"

namespace reprise::planner::search {

/// Cost in whole units, so that millions of additions and subtractions leave no rounding behind.
using Ticks = int64_t;

struct SearchOp {
  /// The inputs that some op produces, each once.
  std::span<const ValueId> reads;
  std::span<const ValueId> writes;
  /// The state updates that overwrite a resident which this op reads.
  std::span<const OpId> later_updates;
  /// For a state update, the other ops that read what it overwrites.
  std::span<const OpId> earlier_readers;
  /// The optional overwrites that would save memory.
  std::span<const Overwrite> overwrites;
  /// At least 1, so that nothing is repeated for no gain.
  Ticks ticks = 0;
  int64_t output_bytes = 0;
  int64_t workspace_bytes = 0;
  bool once = false;
  /// Whether the op's first run must stay where it is among those of the other pinned ops.
  bool is_pinned = false;
};

/// What the search may do, within what the graph allows.
struct Rules {
  bool keeps_order = false;
  /// Whether a gradient may be evicted while it waits for the norm of all gradients.
  bool evicts_gradients = true;
};

/// Refers to its index, which must outlive it.
class SearchGraph {
 public:
  SearchGraph(const GraphIndex& index, const Rules& rules);
  SearchGraph(const SearchGraph&) = delete;
  SearchGraph& operator=(const SearchGraph&) = delete;

  [[nodiscard]] const GraphIndex& index() const { return *index_; }
  [[nodiscard]] int opCount() const { return static_cast<int>(ops_.size()) - 1; }
  /// An op of no cost past the graph's own, which reads the results.
  [[nodiscard]] OpId endOp() const { return opCount(); }
  [[nodiscard]] const SearchOp& op(OpId id) const { return ops_[id]; }
  [[nodiscard]] OpId producer(ValueId value) const { return index_->producer(value); }
  [[nodiscard]] int64_t bytes(ValueId value) const { return index_->transientBytes(value); }
  /// Whether the rules forbid evicting a value.
  [[nodiscard]] bool isProtected(ValueId value) const { return is_protected_[value]; }

  /// The cost of running every op once.
  [[nodiscard]] Ticks baseTicks() const { return base_ticks_; }
  /// The mean size of the values that take room, and at least 1.
  [[nodiscard]] double typicalBytes() const { return typical_bytes_; }
  /// The mean cost of an op for each byte of a typical value.
  [[nodiscard]] double typicalPrice() const {
    return static_cast<double>(base_ticks_) / opCount() / typical_bytes_;
  }
  /// The values that take room.
  [[nodiscard]] std::span<const ValueId> bulkyValues() const { return bulky_values_; }
  /// What the largest op needs at once, below which no schedule can go.
  [[nodiscard]] int64_t leastPeakBytes() const { return least_peak_bytes_; }

 private:
  const GraphIndex* index_;
  /// By value.
  std::vector<bool> is_protected_;
  std::vector<SearchOp> ops_;
  /// What the ops' lists point into, so that neighbouring ops' lists share cache lines.
  std::vector<int32_t> ids_;
  std::vector<Overwrite> overwrites_;
  std::vector<ValueId> bulky_values_;
  int64_t least_peak_bytes_ = 0;
  Ticks base_ticks_ = 0;
  double typical_bytes_ = 1;
};

}  // namespace reprise::planner::search
