// Chooses the random edits that the search tries.
#pragma once

#include <optional>

#include "passes/planner/search/dice.h"
#include "passes/planner/search/draft.h"
#include "passes/planner/search/recomputing.h"
#include "passes/planner/search/shifting.h"

namespace reprise::planner::search {

/// Each move edits a valid draft. If it returns true, the draft is valid again; if not, the caller
/// must take back its edits. A `focus` is the label of a step at which memory is short.
class Moves {
 public:
  Moves(Draft& draft, Dice& dice)
      : draft_(&draft), dice_(&dice), shifter_(draft), recomputer_(draft, dice) {}

  /// Recomputes a value that is idle at the focus.
  bool evict(Label focus, double max_ticks_per_byte);
  /// Keeps values instead of recomputing them.
  bool keep();
  /// Moves the making of a value that is idle at the focus after it, or its reads before it.
  bool shiftAcross(Label focus);
  /// Moves a step, most likely one near the focus.
  bool shiftNear(Label focus);

  /// The label of any step.
  Label anywhere();

 private:
  /// A value that is held, and not touched, between two steps.
  struct Gap {
    ValueId value = 0;
    /// The index of the read that ends the gap, among the value's accesses.
    int end = 0;
  };

  std::optional<Gap> findGap(Label focus);
  [[nodiscard]] std::optional<Gap> gapAt(ValueId value, Label focus) const;
  OpId pickRepeatedOp();
  /// An eviction of no value yet, with a random way of growing its cone.
  Eviction anyStyle();
  Eviction aim(Eviction eviction, Gap gap, Label focus, double max_ticks_per_byte);
  bool postponeToReader(StepId step);
  bool advanceToSource(StepId step);
  /// A step, or the end, at any scale of distance from a label.
  StepId stepNear(Label label);
  /// A step with a label above `low`, up to the step `high`.
  StepId stepBetween(Label low, StepId high);
  [[nodiscard]] int rivalCount(int most) const;
  int anyGroupSize();

  Draft* draft_;
  Dice* dice_;
  Shifter shifter_;
  Recomputer recomputer_;
};

}  // namespace reprise::planner::search
