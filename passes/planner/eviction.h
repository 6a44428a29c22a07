// The greedy solver's move: drop a value that is idle at the fullest step, and recompute it later.
#pragma once

#include <optional>

#include "passes/planner/graph_index.h"
#include "passes/planner/timeline.h"

namespace reprise::planner {

/// Makes the eviction that frees the most bytes at the fullest step for its cost, among those that
/// leave a lower peak, or the same peak at fewer steps. Returns nothing if there is none.
std::optional<Timeline> evictAtPeak(const GraphIndex& index, const Timeline& timeline);

}  // namespace reprise::planner
