// Sorting whose ties fall the same way with every standard library.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

namespace reprise::planner {

/// The indexes of `items`, by ascending key, and by index where keys are equal.
template <typename Item, typename Key>
std::vector<int> rankBy(const std::vector<Item>& items, Key key) {
  std::vector<int> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int i) { return std::pair(std::invoke(key, items[i]), i); });
  return order;
}

}  // namespace reprise::planner
