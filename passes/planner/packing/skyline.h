// Greedy placement that fills the arena from the bottom, always at the lowest stretch of time.
#pragma once

#include <vector>

#include "passes/planner/packing/problem.h"

namespace reprise::planner::packing {

/// The lowest stretch takes the first item in `order` that lies within it. If there is none, the
/// stretch is given up as far as its lower neighbour.
Offsets placeOnSkyline(const Problem& problem, const std::vector<int>& order);

}  // namespace reprise::planner::packing
