// How much memory it takes to bring values together, however much is recomputed on the way.
//
// Of the values that are in memory together, one was computed last. At that step the others were
// held beside its op's footprint, and just before it they were together with the op's inputs.
// Going on backwards like this, every schedule traces a path of sets that ends at a single value.
// So no schedule needs less than the path whose fullest step is the lowest.
#pragma once

#include <cstdint>

#include "passes/planner/bounds/work_meter.h"
#include "passes/planner/graph_index.h"

namespace reprise::planner {

/// Bytes above the residents that every schedule takes at some step, to gather each op's inputs and
/// the results. It is at least `known_bytes`, and what could not exceed that is skipped.
int64_t gatheringBytes(const GraphIndex& index, int64_t known_bytes, WorkMeter& work);

}  // namespace reprise::planner
