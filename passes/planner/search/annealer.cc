#include "passes/planner/search/annealer.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "passes/planner/solver.h"

namespace reprise::planner::search {
namespace {

/// The price and the temperature change between epochs.
constexpr int64_t kEpochWork = 4000;
constexpr int64_t kMinEpochs = 16;
constexpr int64_t kMaxEpochs = 1024;
/// The last temperature of a round, as a share of its first.
constexpr double kFinalHeat = 0.02;

/// Prices are in multiples of the graph's typical one.
constexpr double kMinPrice = 1e-5;
constexpr double kMaxPrice = 1024;
/// The price changes by this share, and by as much more with each change in the same direction.
constexpr double kPriceStep = 0.02;
constexpr double kMaxPriceStep = 0.5;

/// The weight of each step's excess, against that of the peak's.
constexpr double kExcessWeight = 0.5;
/// Short lifetimes leave room for later moves. A shift is credited this much for each byte that it
/// frees for one step, and other moves this much for each byte that they free throughout.
constexpr double kShiftAreaWeight = 0.01;
constexpr double kRecomputeAreaWeight = 0.5;

/// The shares of the kinds of move. The rest are shifts near the focus.
constexpr double kEvictShare = 0.55;
constexpr double kKeepShare = 0.15;
constexpr double kShiftAcrossShare = 0.1;
constexpr int kMovesPerFocus = 8;
/// One move in this many is aimed anywhere.
constexpr int kUnfocusedOdds = 8;
/// Steps within this many typical values of the target count as full.
constexpr double kFocusDepth = 0.5;

/// For each step.
constexpr int64_t kEditsPerRelabel = 2;
constexpr int64_t kMoveWork = 20;
/// Copies of the schedule for the frontier are this much work apart for each step in them.
constexpr int64_t kOfferIntervalWork = 16;

}  // namespace

Annealer::Annealer(const SearchGraph& graph, const Schedule& schedule, double price, Dice& dice,
                   Frontier& frontier)
    : draft_(graph, schedule),
      dice_(&dice),
      frontier_(&frontier),
      moves_(draft_, dice),
      price_(price),
      load_(draft_.measure()) {}

void Annealer::run(const Round& round) {
  target_bytes_ = round.target_bytes;
  draft_.setTarget(target_bytes_);
  load_ = draft_.measure();
  best_rank_ = rank();
  moves_on_focus_ = 0;
  const double first_overshoot_bytes = overshootBytes(peakBytes());
  const int64_t epochs = std::clamp(round.work / kEpochWork, kMinEpochs, kMaxEpochs);
  const int64_t start_work = draft_.work();
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    const double remaining = 1 - static_cast<double>(epoch) / static_cast<double>(epochs);
    const double heat = round.heat * (remaining * remaining + kFinalHeat);
    do {
      tryMove(heat * draft_.graph().typicalBytes());
    } while (draft_.work() < start_work + round.work / epochs * (epoch + 1));
    // A distant target is approached over half the round, so that haste does not raise the price.
    adjustPrice(overshootBytes(peakBytes()) >
                first_overshoot_bytes * std::max(2 * remaining - 1, 0.0));
  }
  draft_.rollBack(0);
  load_ = draft_.measure();
  frontier_->offer(point());
}

void Annealer::prune(int64_t target_bytes) {
  std::vector<OpId> ops(draft_.repeatedOps().begin(), draft_.repeatedOps().end());
  std::ranges::sort(ops, {}, [&](OpId id) { return std::pair(-draft_.graph().op(id).ticks, id); });
  const int64_t limit_bytes = std::max(target_bytes, peakBytes());
  for (const OpId id : ops) {
    for (size_t run = draft_.runs(id).size(); run-- > 1;) {
      if (run >= draft_.runs(id).size()) continue;
      draft_.remove(draft_.runs(id)[run]);
      draft_.dropDeadSteps();
      if (draft_.measurePeakBytes() > limit_bytes) draft_.rollBack(0);
      draft_.commit();
    }
  }
  load_ = draft_.measure();
}

bool Annealer::isPriceAtLimit() const { return price_ >= kMaxPrice; }

Annealer::Rank Annealer::rank() const {
  return {std::max(peakBytes(), target_bytes_), extraTicks(), peakBytes()};
}

double Annealer::overshootBytes(int64_t peak_bytes) const {
  return static_cast<double>(std::max<int64_t>(peak_bytes - target_bytes_, 0));
}

double Annealer::penaltyBytes(const Load& load) const {
  return overshootBytes(load.peak_bytes) + kExcessWeight * load.excess_bytes;
}

void Annealer::refocus() {
  moves_on_focus_ = kMovesPerFocus;
  if (edits_since_relabel_ > kEditsPerRelabel * draft_.steps().size()) {
    draft_.relabel();
    edits_since_relabel_ = 0;
  }
  const int64_t peak_bytes = draft_.measurePeakBytes();
  const double depth_bytes =
      overshootBytes(peak_bytes) + kFocusDepth * draft_.graph().typicalBytes();
  const int64_t level_bytes = peak_bytes - static_cast<int64_t>(depth_bytes * dice_->fraction());
  focus_ = draft_.label(draft_.steps().pickAtLeast(level_bytes, *dice_));
}

void Annealer::tryMove(double temperature_bytes) {
  if (moves_on_focus_-- == 0) refocus();
  draft_.charge(kMoveWork);
  draft_.takeAreaByteSteps();
  const size_t edit_count = draft_.editCount();
  const Ticks old_ticks = extraTicks();
  const double ticks_per_byte = price_ * draft_.graph().typicalPrice();

  std::optional<Load> load;
  if (const std::optional<double> area_weight = propose(ticks_per_byte)) {
    draft_.dropDeadSteps();
    load = measureWithin(penaltyBytes(load_) + temperature_bytes * dice_->halvings() -
                         static_cast<double>(extraTicks() - old_ticks) / ticks_per_byte -
                         *area_weight * draft_.takeAreaByteSteps());
  }
  if (!load) {
    draft_.rollBack(edit_count);
    return;
  }
  if (load->peak_bytes != peakBytes()) moves_on_focus_ = 0;
  load_ = *load;
  edits_since_relabel_ += static_cast<int64_t>(draft_.editCount() - edit_count);
  noteState();
}

std::optional<double> Annealer::propose(double ticks_per_byte) {
  const Label focus = dice_->oneIn(kUnfocusedOdds) ? moves_.anywhere() : focus_;
  const double kind = dice_->fraction();
  if (kind < kEvictShare + kKeepShare) {
    // At best, a freed byte relieves every step that is over the target. Heat allows a little more.
    const double max_ticks_per_byte = ticks_per_byte * (2 + kExcessWeight * load_.steps_over);
    const bool has_moved =
        kind < kEvictShare ? moves_.evict(focus, max_ticks_per_byte) : moves_.keep();
    if (has_moved) return kRecomputeAreaWeight / draft_.steps().size();
  } else if (kind < kEvictShare + kKeepShare + kShiftAcrossShare ? moves_.shiftAcross(focus)
                                                                 : moves_.shiftNear(focus)) {
    return kShiftAreaWeight;
  }
  return std::nullopt;
}

// The tests go from the quickest to the slowest.
std::optional<Load> Annealer::measureWithin(double max_penalty_bytes) {
  if (max_penalty_bytes < 0 || draft_.steps().size() > kMaxStepsPerOp * draft_.graph().opCount() ||
      overshootBytes(draft_.measurePeakBytes()) > max_penalty_bytes) {
    return std::nullopt;
  }
  const Load load = draft_.measure();
  if (penaltyBytes(load) > max_penalty_bytes) return std::nullopt;
  return load;
}

void Annealer::noteState() {
  if (rank() <= best_rank_) {
    best_rank_ = rank();
    draft_.commit();
  }
  if (draft_.work() >= next_offer_work_ && frontier_->isImprovedBy(peakBytes(), extraTicks())) {
    frontier_->offer(point());
    draft_.charge(draft_.steps().size());
    next_offer_work_ = draft_.work() + kOfferIntervalWork * draft_.steps().size();
  }
}

void Annealer::adjustPrice(bool is_over) {
  price_streak_ = is_over ? std::max(price_streak_, 0) + 1 : std::min(price_streak_, 0) - 1;
  const double factor = 1 + std::min(kPriceStep * std::abs(price_streak_), kMaxPriceStep);
  price_ = std::clamp(is_over ? price_ * factor : price_ / factor, kMinPrice, kMaxPrice);
}

}  // namespace reprise::planner::search
