// Simulated annealing of one schedule towards one amount of memory.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include "passes/planner/search/dice.h"
#include "passes/planner/search/draft.h"
#include "passes/planner/search/frontier.h"
#include "passes/planner/search/moves.h"

namespace reprise::planner::search {

/// One run of cooling.
struct Round {
  /// Without the residents.
  int64_t target_bytes = 0;
  /// In the units of `Draft::work`.
  int64_t work = 0;
  /// The first temperature, in typical values' sizes.
  double heat = 0;
};

/// Minimizes `cost / price + excess`, where the excess is the sum over the steps of the live bytes
/// above the target. The price rises while the schedule is over the target and falls while it is
/// not, so the search keeps crossing the boundary, where the best schedules lie.
class Annealer {
 public:
  /// `price` is in multiples of the graph's typical one. Every state on the way is offered to
  /// `frontier`.
  Annealer(const SearchGraph& graph, const Schedule& schedule, double price, Dice& dice,
           Frontier& frontier);
  Annealer(const Annealer&) = delete;
  Annealer& operator=(const Annealer&) = delete;

  /// Ends on the cheapest state that it saw within the target, or else on the one of lowest peak.
  void run(const Round& round);
  /// Drops each recomputation that the target can do without.
  void prune(int64_t target_bytes);

  [[nodiscard]] int64_t peakBytes() const { return load_.peak_bytes; }
  [[nodiscard]] Ticks extraTicks() const { return draft_.extraTicks(); }
  [[nodiscard]] FrontierPoint point() const {
    return {.peak_bytes = peakBytes(), .extra_ticks = extraTicks(), .schedule = draft_.schedule()};
  }
  [[nodiscard]] double price() const { return price_; }
  [[nodiscard]] bool isPriceAtLimit() const;

 private:
  /// Lower is better: the peak or the target, whichever is higher, the cost, and the peak.
  using Rank = std::tuple<int64_t, Ticks, int64_t>;

  [[nodiscard]] Rank rank() const;
  [[nodiscard]] double overshootBytes(int64_t peak_bytes) const;
  [[nodiscard]] double penaltyBytes(const Load& load) const;
  void refocus();
  void tryMove(double temperature_bytes);
  /// Makes a random move. If that leaves a valid draft, returns the weight of its change in area.
  std::optional<double> propose(double ticks_per_byte);
  /// Returns nothing if the draft has too many steps or too high a penalty.
  std::optional<Load> measureWithin(double max_penalty_bytes);
  void noteState();
  void adjustPrice(bool is_over);

  Draft draft_;
  Dice* dice_;
  Frontier* frontier_;
  Moves moves_;
  double price_;
  /// How many times in a row the price has risen, or, if negative, fallen.
  int price_streak_ = 0;
  int64_t target_bytes_ = 0;
  Load load_;
  /// That of the draft's last commit.
  Rank best_rank_;
  Label focus_ = 0;
  int moves_on_focus_ = 0;
  int64_t edits_since_relabel_ = 0;
  int64_t next_offer_work_ = 0;
};

}  // namespace reprise::planner::search
