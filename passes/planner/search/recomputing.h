// The move that trades time for memory: a value is dropped, and a cone of ops makes it again.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/planner/search/dice.h"
#include "passes/planner/search/draft.h"
#include "passes/planner/search/shifting.h"

namespace reprise::planner::search {

/// Asks that a value which is held across the step at `focus` be computed again before `next`.
struct Eviction {
  ValueId value = 0;
  Label focus = 0;
  StepId next = StepList::kEnd;
  int max_ops = 1;
  /// Whether the cone's ops give up their next runs, so that those in effect move here.
  bool merges = false;
  /// A revived value below this size, such as the statistics of a norm, is kept and not traced.
  int64_t small_bytes = 0;
  /// Whether to take the cone as it grows, and not its best form.
  bool is_blind = false;
  /// The cone is not worth more than this for each byte that it frees at the focus.
  double max_ticks_per_byte = 0;
};

/// An input of the cone that is dead at the focus must either be revived, that is kept across it,
/// which eats into the saving, or be recomputed too, which adds to the cost. A cone starts as the
/// value's producer and grows by the last-listed producer of such an input, so it passes through
/// every narrow cut of the graph, such as the boundary between two layers. Of the forms that it
/// takes on the way, the one that frees the most bytes for its cost is used.
class Recomputer {
 public:
  Recomputer(Draft& draft, Dice& dice);

  /// Returns the ticks for each freed byte of an eviction that is within its limit.
  std::optional<double> estimate(const Eviction& eviction);
  /// If this returns false, the caller must take back its edits.
  bool evict(const Eviction& eviction);

 private:
  /// Returns the bytes that this adds at the focus.
  int64_t reviveInputs(OpId id, const Eviction& eviction);
  [[nodiscard]] bool isRefunded(OpId id, const Eviction& eviction) const;
  bool holdUpdatesBack(StepId next);

  Draft* draft_;
  Dice* dice_;
  Shifter shifter_;
  std::vector<OpId> cone_;
  /// A heap of the revived values, with their producers.
  std::vector<std::pair<OpId, ValueId>> revived_;
  /// By value: the number of the last cone that looked at it.
  std::vector<int64_t> seen_by_;
  int64_t cone_number_ = 0;
};

}  // namespace reprise::planner::search
