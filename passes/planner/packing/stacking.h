// A packing as an order of items from bottom to top, which is improved one window at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "passes/planner/packing/problem.h"

namespace reprise::planner::packing {

/// Each item rests on the earlier ones that it meets. The height is then that of the tallest chain
/// of items that rest on one another, and only a change to such a chain can lower it.
class Stacking {
 public:
  /// `problem` must outlive the stacking.
  Stacking(const Problem& problem, const Offsets& offsets);

  [[nodiscard]] const Offsets& offsets() const { return offsets_; }
  [[nodiscard]] int64_t heightBytes() const { return height_bytes_; }

  /// Takes out a few items around one of a tallest chain, presses the others down to the floor or
  /// up to a ceiling no lower than `goal_bytes`, and searches for a way to put them back between.
  /// The height never grows. Returns the work done.
  Work repackWindow(int64_t goal_bytes, Random& random);

 private:
  /// Derives the offsets and the height from `order_`.
  void dropAll();
  /// Sorts `order_` by offset, so that neighbours in it are near in space, and finds `critical_`.
  void sortAndTrace();

  // These speak of positions in `order_`.
  [[nodiscard]] Span spanAt(int position) const { return problem_->items[order_[position]].span; }
  int chooseCenter(Random& random) const;
  std::vector<int> chooseWindow(int center, Random& random) const;

  const Problem* problem_;
  std::vector<int> order_;
  Offsets offsets_;
  int64_t height_bytes_ = 0;
  /// The positions in `order_` of the items of all tallest chains.
  std::vector<int> critical_;
  uint64_t window_count_ = 0;
};

}  // namespace reprise::planner::packing
