// The least that a whole schedule must recompute, from the bounds of several of its moments.
#pragma once

#include <cstdint>

#include "passes/planner/bounds/work_meter.h"
#include "passes/planner/graph.h"

namespace reprise::planner {

struct ExtraCostProblem {
  /// The most that may be live above the residents.
  int64_t limit_bytes = 0;
  /// As in `BoundOptions`.
  bool keeps_order = false;
  /// Costs are rounded down to multiples of this. There are about `kTotalCostUnits` in all.
  double cost_unit = 1;
};

/// No schedule within the limit spends fewer units of cost on repeated runs.
double leastExtraUnits(const Graph& graph, const ExtraCostProblem& problem, WorkMeter& work);

}  // namespace reprise::planner
