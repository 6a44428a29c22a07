// The move that changes the order: a step goes elsewhere, and takes along the steps that it must.
#pragma once

#include <vector>

#include "passes/planner/search/draft.h"

namespace reprise::planner::search {

/// Each shift leaves a valid draft valid. It returns false, and edits nothing, if it would take too
/// many steps along, or disturb the order of pinned ops.
class Shifter {
 public:
  explicit Shifter(Draft& draft) : draft_(&draft) {}

  /// Moves a step to just before the later step `next`, with all between that must follow it.
  bool postpone(StepId step, StepId next, int max_steps);
  /// Moves a step to just before the earlier step `next`, with all between that must precede it.
  bool advance(StepId step, StepId next, int max_steps);

 private:
  void take(StepId step);
  [[nodiscard]] bool isPinned(StepId step, Label destination) const;
  void moveTaken(StepId next);

  Draft* draft_;
  std::vector<StepId> taken_;
  std::vector<OpId> ops_;
};

}  // namespace reprise::planner::search
