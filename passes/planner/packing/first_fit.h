// Greedy placement that takes the items in a given order, and puts each as low as it fits.
#pragma once

#include <vector>

#include "passes/planner/packing/problem.h"

namespace reprise::planner::packing {

/// `order` lists every item once. The time is near linear if items that lie side by side have
/// similar lifetimes, as the stacks of a training step do.
Offsets placeFirstFit(const Problem& problem, const std::vector<int>& order);

}  // namespace reprise::planner::packing
