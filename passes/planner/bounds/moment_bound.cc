#include "passes/planner/bounds/moment_bound.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

namespace reprise::planner {
namespace {

/// A bound this close to the most that it could become is left as it is.
constexpr double kTolerance = 1e-7;
/// Covers the rounding of the few products and differences that are taken in doubles.
constexpr double kRoundingMargin = 1e-14;
/// By how much the first guess at the price is changed if it is wrong. Later changes grow.
constexpr double kFirstPriceStep = 2;

}  // namespace

MomentBounder::MomentBounder(const MomentRules& rules, std::vector<int64_t> costs,
                             int64_t limit_bytes)
    : rules_(rules), costs_(std::move(costs)), limit_bytes_(limit_bytes) {
  for (ValueId value = 0; value < rules.index().valueCount(); ++value) {
    total_bytes_ += static_cast<double>(rules.index().transientBytes(value));
  }
}

Cases MomentBounder::relax(std::span<const OpId> pivots, const MomentBound& rival,
                           WorkMeter& work) const {
  Cases cases;
  for (const OpId pivot : pivots) {
    MomentBound bound = {.pivot = pivot};
    for (const OpId other : pivots) {
      if (other != pivot) bound.assumptions.push_back({MomentRules::isPending(other), false});
    }
    if (!work.isSpent()) {
      searchPrices(bound, cases.empty() ? rival.price : cases.back().price, rival.cost, work);
    }
    if (bound.cost <= rival.cost) return {std::move(bound)};
    cases.push_back(std::move(bound));
  }
  std::ranges::make_heap(cases, std::greater(), &MomentBound::cost);
  return cases;
}

// As a function of the price, each cut is a line, and the bound is the least of all lines. Its top
// lies below the crossing of any rising line with any falling one, which is the next price to try.
void MomentBounder::searchPrices(MomentBound& bound, double price, double cost_to_beat,
                                 WorkMeter& work) const {
  Moment moment(rules_, bound.pivot, bound.assumptions, work);
  const auto room_bytes = static_cast<double>(limit_bytes_ - moment.footprintBytes());
  const double most_price = static_cast<double>(FlowNetwork::kUnlimited) / 2 / total_bytes_;
  if (price == 0) price = kTotalCostUnits / total_bytes_;
  double ceiling = std::numeric_limits<double>::infinity();
  for (double step = kFirstPriceStep;; step *= step) {
    const auto flow = static_cast<double>(moment.minimize(costs_, price, work));
    const double refund = price * room_bytes;
    const double cost = flow - refund - kRoundingMargin * (flow + std::abs(refund));
    if (cost > bound.cost) {
      bound.cost = cost;
      bound.price = price;
      bound.used_costs = moment.usedCosts();
    }
    if (work.isSpent()) return;

    Cut cut = moment.cut(costs_);
    (cut.bytes > limit_bytes_ ? bound.too_large : bound.fitting) = std::move(cut);
    if (!bound.fitting) {
      if (price == most_price) return;
      price = std::min(price * step, most_price);
      continue;
    }
    const double last_ceiling = std::exchange(ceiling, static_cast<double>(bound.fitting->cost));
    if (bound.too_large) {
      price = static_cast<double>(bound.fitting->cost - bound.too_large->cost) /
              static_cast<double>(bound.too_large->bytes - bound.fitting->bytes);
      price = std::clamp(price, 0.0, most_price);
      ceiling -= price * static_cast<double>(limit_bytes_ - bound.fitting->bytes);
      // Rounded capacities can hide the last improvement.
      if (ceiling >= last_ceiling) return;
    } else {
      price /= step;
    }
    if (ceiling <= std::max(bound.cost, cost_to_beat) * (1 + kTolerance)) return;
  }
}

/// The weightiest claim on which the two cuts disagree. Nothing if the fitting one is the best.
std::optional<ClaimId> MomentBounder::chooseBranch(const MomentBound& bound) const {
  if (!bound.fitting || !bound.too_large ||
      static_cast<double>(bound.fitting->cost) <= bound.cost * (1 + kTolerance)) {
    return std::nullopt;
  }
  const GraphIndex& index = rules_.index();
  std::optional<ClaimId> branch;
  double most_weight = -1;
  const auto consider = [&](ClaimId claim, double weight) {
    if (bound.fitting->holds[claim] == bound.too_large->holds[claim] || weight <= most_weight) {
      return;
    }
    branch = claim;
    most_weight = weight;
  };
  for (OpId id = 0; id < index.opCount(); ++id) {
    auto weight = static_cast<double>(costs_[id]);
    for (const ValueId output : index.op(id).outputs) {
      weight += bound.price * static_cast<double>(index.transientBytes(output));
    }
    consider(rules_.runsLater(id), weight);
    consider(MomentRules::isPending(id), 0);
  }
  return branch;
}

double MomentBounder::tightenAndSpend(Cases cases, WorkMeter& work) {
  while (!work.isSpent()) {
    const std::optional<ClaimId> branch = chooseBranch(cases.front());
    if (!branch) break;
    std::ranges::pop_heap(cases, std::greater(), &MomentBound::cost);
    const MomentBound parent = std::move(cases.back());
    cases.pop_back();
    for (const bool holds : {false, true}) {
      MomentBound& child = cases.emplace_back(parent);
      child.assumptions.push_back({*branch, holds});
      (child.fitting->holds[*branch] == holds ? child.too_large : child.fitting).reset();
      searchPrices(child, parent.price, 0, work);
      std::ranges::push_heap(cases, std::greater(), &MomentBound::cost);
    }
  }

  // A flow and its price can be scaled down together, until they prove no more than is claimed.
  const double cost = cases.front().cost;
  std::vector<int64_t> left = costs_;
  for (const MomentBound& bound : cases) {
    for (OpId id = 0; id < std::ssize(bound.used_costs); ++id) {
      const double used =
          std::ceil(static_cast<double>(bound.used_costs[id]) * (cost / bound.cost));
      left[id] = std::min(left[id], costs_[id] - static_cast<int64_t>(used));
    }
  }
  costs_ = std::move(left);
  return cost;
}

}  // namespace reprise::planner
