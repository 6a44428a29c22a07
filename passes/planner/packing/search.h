// Exact search for a packing between a floor and a ceiling.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "passes/planner/packing/frontier.h"
#include "passes/planner/packing/problem.h"

namespace reprise::planner::packing {

/// If there is a packing, there is one in which no item could move lower, and only those are
/// searched. At a valley of the floor, an item either rests there or never does; a valley on which
/// none may rest is filled in. A dead end jumps back to the latest step that touched the sections
/// to blame. The search restarts ever less often, and turns first to the sections and items that
/// failed before.
///
/// A step visits every open item and section, so this suits problems of up to some thousand items.
class Search {
 public:
  enum class Outcome { kFound, kImpossible, kUndecided };

  /// `problem` must outlive the search.
  Search(const Problem& problem, Room room, uint64_t seed);

  /// Goes on until it has an answer, or has done about `allowance` more work. Adds to `work`.
  Outcome run(Work allowance, Work& work);

  /// Valid after `kFound`.
  [[nodiscard]] const Offsets& offsets() const { return frontier_.lowestOffsets(); }

 private:
  /// A step of the frontier.
  struct Move {
    Span span;
    /// The item, if placing it was a guess.
    std::optional<int> guess;
    /// Otherwise, the sections whose state forced the move.
    Span reason;
  };

  /// These return the sections to blame, if they meet a dead end.
  std::optional<Span> advance();
  std::optional<Span> fill(Span valley);
  std::optional<Span> commit(const Move& move);

  /// Returns false if no guess is left to reverse.
  bool jumpBack(Span blamed);
  void restart();

  void findValleys();
  /// Whether an open item may rest on a valley.
  [[nodiscard]] bool isReady(int id) const;
  [[nodiscard]] double promise(int section) const;
  [[nodiscard]] int chooseItem(Span valley, int section) const;

  const Problem& problem_;
  Frontier frontier_;
  Random random_;
  int64_t slack_step_bytes_;
  std::vector<Move> moves_;
  std::optional<Span> dead_end_;
  int restarts_ = 0;
  int64_t dead_ends_left_ = 0;

  /// Decaying counts of overflows.
  std::vector<int64_t> section_failures_;
  std::vector<int64_t> item_failures_;
  /// By item; the higher is tried first.
  std::vector<double> priorities_;

  // Scratch of `advance`.
  std::vector<Span> valleys_;
  std::vector<char> is_in_valley_;
  std::vector<int> ready_counts_;
};

}  // namespace reprise::planner::packing
