// Small seeded graphs and schedules that use every feature of graph.h.
#pragma once

#include <cstdint>
#include <random>

#include "passes/planner/graph.h"

namespace reprise::planner {

/// Gives the same numbers with every standard library, which its distributions do not.
class Random {
 public:
  explicit Random(uint32_t seed) : engine_(seed) {}

  /// From 0 up to `count`.
  int below(size_t count) { return static_cast<int>(engine_() % count); }
  bool oneIn(size_t count) { return below(count) == 0; }
  template <typename Items>
  auto pick(const Items& items) {
    return items[below(items.size())];
  }

 private:
  std::mt19937 engine_;
};

/// A valid graph of up to about 40 ops.
Graph randomGraph(Random& random);

/// A valid schedule in a random order, with random repeats.
Schedule randomSchedule(const Graph& graph, Random& random);

}  // namespace reprise::planner
