// A partial packing that grows from the bottom up, and can be taken back step by step.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/planner/packing/problem.h"

namespace reprise::planner::packing {

/// By section, the offsets between which the items must lie.
struct Room {
  std::vector<int64_t> floor_bytes;
  std::vector<int64_t> ceiling_bytes;
};

/// Proof that the open items cannot all be placed: those that are live in `section`, and can lie no
/// lower than some offset, outgrow the room above it.
struct Overflow {
  int section = 0;
  std::vector<int> items;
  /// The proof holds whatever happens outside these sections.
  Span blamed;
};

/// Open items lie above the floor, which rises as items are placed. Each has a lowest offset: the
/// highest floor in its span or, once it is known not to rest there, something more.
class Frontier {
 public:
  /// `problem` must outlive the frontier.
  Frontier(const Problem& problem, Room room);

  [[nodiscard]] const std::vector<int>& openItems() const { return open_; }
  /// By item; for one that is placed, its offset.
  [[nodiscard]] const Offsets& lowestOffsets() const { return lowest_; }
  [[nodiscard]] int64_t floorBytes(int section) const { return room_.floor_bytes[section]; }
  /// The room that a section can still waste.
  [[nodiscard]] int64_t slackBytes(int section) const {
    return room_.ceiling_bytes[section] - floorBytes(section) - open_bytes_[section];
  }
  [[nodiscard]] bool hasOpenItems(int section) const { return open_bytes_[section] > 0; }
  /// Whether an open item is live both in `section` and in the one before.
  [[nodiscard]] bool joinsPrevious(int section) const { return crossings_[section] > 0; }

  /// Puts an item at its lowest offset, where the floor must be level.
  void place(int id);
  /// Records that neither the item nor its equals lie at its lowest offset.
  void forbid(int id);
  /// Gives up the room below `floor_bytes`, in a level span on which no item may rest.
  void raise(Span span, int64_t floor_bytes);
  /// Takes back the latest of those three.
  void undo();

  /// Looks where the latest step had effect, or everywhere if there is none.
  std::optional<Overflow> findOverflow();

 private:
  static constexpr int kNoItem = -1;

  struct Step {
    int placed = kNoItem;
    size_t trail_size = 0;
    Span affected;
  };

  void assign(int64_t& target, int64_t value);
  void lift(int id, int64_t offset);
  /// Counts an item in (+1) or out (-1) of the open ones.
  void count(const Item& item, int sign);
  /// The size of the smallest open item in `span`: the least on which another could rest.
  [[nodiscard]] int64_t smallestBytes(Span span) const;
  [[nodiscard]] Overflow explain(int section, size_t item_count) const;

  const std::vector<Item>& items_;
  Room room_;
  std::vector<int> open_;
  Offsets lowest_;
  std::vector<int64_t> open_bytes_;
  std::vector<int> crossings_;
  std::vector<Step> steps_;
  /// The old values of all that the steps assigned.
  std::vector<std::pair<int64_t*, int64_t>> trail_;

  // Scratch of `findOverflow`.
  std::vector<std::pair<int64_t, int>> highest_first_;
  std::vector<int64_t> stack_bottoms_;
};

}  // namespace reprise::planner::packing
