// The least that must be recomputed after one moment, if memory is within a limit at that moment.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "passes/planner/bounds/max_flow.h"
#include "passes/planner/bounds/moment.h"

namespace reprise::planner {

/// All ops' costs together are about this many units. Whole numbers keep flows exact.
inline constexpr int64_t kTotalCostUnits = int64_t{1} << 36;

struct MomentBound {
  OpId pivot = kNoOp;
  std::vector<Assumption> assumptions;
  /// No cut within the limit costs less.
  double cost = 0;
  /// The price of a byte that proves it.
  double price = 0;
  /// By op. The bound would also hold if the ops cost only this much. Empty if `cost` is 0.
  std::vector<int64_t> used_costs;
  /// The best cuts that were found on either side of the limit.
  std::optional<Cut> too_large;
  std::optional<Cut> fitting;
};

/// Cases that together cover all schedules, as a heap with the lowest bound in front.
using Cases = std::vector<MomentBound>;

class MomentBounder {
 public:
  /// `costs` is by op. `limit_bytes` excludes the residents.
  MomentBounder(const MomentRules& rules, std::vector<int64_t> costs, int64_t limit_bytes);

  /// Bounds the moment at which the last of `pivots` first runs, with a case for each. Trades the
  /// limit for a price on each byte, and looks for the price that proves the most. Starts from the
  /// price of `rival`. Once it is clear that `rival` is no worse, returns only the case at fault.
  [[nodiscard]] Cases relax(std::span<const OpId> pivots, const MomentBound& rival,
                            WorkMeter& work) const;

  /// A price lets a cut keep part of a value. This raises the bound by telling cases apart, then
  /// lowers each op's cost by what the bound has used of it, so that later bounds add to this one.
  double tightenAndSpend(Cases cases, WorkMeter& work);

 private:
  void searchPrices(MomentBound& bound, double price, double cost_to_beat, WorkMeter& work) const;
  [[nodiscard]] std::optional<ClaimId> chooseBranch(const MomentBound& bound) const;

  const MomentRules& rules_;
  std::vector<int64_t> costs_;
  int64_t limit_bytes_;
  /// All transient values together.
  double total_bytes_ = 1;
};

}  // namespace reprise::planner
