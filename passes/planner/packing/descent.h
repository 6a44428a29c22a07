// Lowers the packing of one problem, a short step at a time, by several methods in turn.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>

#include "passes/planner/packing/problem.h"
#include "passes/planner/packing/search.h"
#include "passes/planner/packing/stacking.h"

namespace reprise::planner::packing {

/// The steps depend only on the problem and the goal, so more of them never give a worse packing.
class Descent {
 public:
  /// Makes a first packing. Nothing is gained by going below `goal_bytes`.
  Descent(Problem problem, int64_t goal_bytes);

  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;

  [[nodiscard]] const Offsets& offsets() const { return best_.offsets(); }
  [[nodiscard]] int64_t heightBytes() const { return best_.heightBytes(); }
  /// No packing is lower.
  [[nodiscard]] int64_t boundBytes() const { return bound_bytes_; }
  [[nodiscard]] bool isDone() const { return heightBytes() <= targetBytes(); }
  [[nodiscard]] bool hasGreedyLeft() const;

  /// Tries the next greedy placement or, after the last, searches a little. Returns the work done.
  Work step();

 private:
  enum Method { kWhole, kWindows, kCore, kMethodCount };

  [[nodiscard]] int64_t targetBytes() const { return std::max(goal_bytes_, bound_bytes_); }
  [[nodiscard]] bool suits(Method method) const;
  void offer(const Offsets& offsets);

  Work tryGreedy();
  Work searchWhole();
  Work repackWindow();
  Work packCoreFirst();

  Problem problem_;
  int64_t goal_bytes_;
  int64_t bound_bytes_;
  Stacking best_;
  Random random_{0};
  size_t next_greedy_ = 1;
  std::array<Work, kMethodCount> work_done_{};

  std::unique_ptr<Search> search_;
  int64_t search_ceiling_bytes_ = 0;
  /// Whether a search has shown that the goal cannot be met.
  bool is_goal_refuted_ = false;
  int core_sections_ = 0;
};

}  // namespace reprise::planner::packing
