#include "passes/planner/search/exploration.h"

#include <algorithm>
#include <cmath>

namespace reprise::planner::search {
namespace {

/// A pass over the range of memory has 2 to the power of this many rounds.
constexpr int kPassHalvings = 6;
constexpr int kPassRounds = 1 << kPassHalvings;
/// The descent lowers its target by at least this share in a round.
constexpr double kMinDescentStep = 0.01;
/// It is stuck after this many rounds in which even the highest price gained little.
constexpr int kMaxFailures = 2;
constexpr int kMinFloorRounds = 4;
constexpr int kTidyingRounds = 6;

constexpr int64_t kMaxPolishRounds = 32;
constexpr int64_t kMinPolishRoundWorkPerOp = 2000;
/// At first, polishing goes on from a schedule that is costlier than the best by up to this share.
constexpr double kPolishSlack = 0.05;

/// Schedules that are much alike in cost can differ in ways that no few moves bridge. So this share
/// of the rounds at one target start from the frontier's point for up to `kReach` more memory.
constexpr double kFreshStartShare = 0.4;
constexpr double kReach = 0.15;

constexpr double kPassHeat = 0.03;
/// Rounds at one target are up to `kHeatRange` times as hot as this.
constexpr double kPolishHeat = 0.05;
constexpr unsigned kHeatRange = 15;
/// So low that the order is tried before anything is recomputed.
constexpr double kFirstPrice = 1e-3;

/// The factor that leads from one size to another in the rounds of a pass. Unlike powers, square
/// roots round alike with every library.
double stepFactor(int64_t from_bytes, int64_t to_bytes) {
  double factor = static_cast<double>(to_bytes + 1) / static_cast<double>(from_bytes + 1);
  for (int i = 0; i < kPassHalvings; ++i) factor = std::sqrt(factor);
  return factor;
}

int64_t scaled(int64_t amount, double factor) {
  return static_cast<int64_t>(static_cast<double>(amount) * factor);
}

}  // namespace

Exploration::Exploration(const SearchGraph& graph, const std::vector<Schedule>& starts)
    : graph_(&graph), frontier_(graph.opCount()) {
  for (const Schedule& schedule : starts) {
    restartFrom(schedule);
    frontier_.offer(annealer_->point());
  }
}

void Exploration::descend(int64_t work) {
  const int64_t least_bytes = graph_->leastPeakBytes();
  const int64_t round_work = work / kPassRounds;
  restartFrom(frontier_.points().back().schedule);
  const double factor =
      std::min(stepFactor(annealer_->peakBytes(), least_bytes), 1 - kMinDescentStep);
  int rounds = 0;
  for (int failures = 0; failures < kMaxFailures && rounds < kPassRounds * 3 / 2; ++rounds) {
    const int64_t old_bytes = annealer_->peakBytes();
    if (old_bytes <= least_bytes) break;
    const int64_t target_bytes = std::max(scaled(old_bytes, factor), least_bytes);
    annealer_->run({.target_bytes = target_bytes, .work = round_work, .heat = kPassHeat});
    const int64_t gain_bytes = old_bytes - annealer_->peakBytes();
    if (annealer_->isPriceAtLimit() && 8 * gain_bytes < old_bytes - target_bytes) ++failures;
  }

  for (int left = std::max(kPassRounds - kTidyingRounds - rounds, kMinFloorRounds); left > 0;
       --left) {
    const int64_t floor_bytes = frontier_.points().front().peak_bytes;
    if (floor_bytes <= least_bytes) break;
    const bool is_fresh = dice_.fraction() < kFreshStartShare;
    restartFrom(is_fresh ? scheduleAbove(floor_bytes, 1) : frontier_.points().front().schedule);
    const int64_t target_bytes = scaled(floor_bytes - 1, 1 - (1 - factor) * dice_.fraction());
    annealer_->run({.target_bytes = target_bytes, .work = round_work, .heat = anyHeat()});
  }

  // The floor was reached at any price, with repeats that cost time and are hard to pack.
  restartFrom(frontier_.points().front().schedule);
  const int64_t floor_bytes = annealer_->peakBytes();
  for (int round = 0; round < kTidyingRounds && annealer_->extraTicks() > 0; ++round) {
    annealer_->run({.target_bytes = floor_bytes, .work = round_work, .heat = kPassHeat});
  }
}

void Exploration::refine(int64_t work) {
  const std::vector<FrontierPoint>& points = frontier_.points();
  sweep(points.front().peak_bytes, points.back().peak_bytes, work / 2);
  sweep(points.back().peak_bytes, points.front().peak_bytes, work / 2);
}

Schedule Exploration::polish(int64_t target_bytes, int64_t work) {
  const int64_t rounds = std::clamp<int64_t>(work / (kMinPolishRoundWorkPerOp * graph_->opCount()),
                                             1, kMaxPolishRounds);
  FrontierPoint best = frontier_.bestFor(target_bytes);
  Schedule current = best.schedule;
  for (int64_t round = 1; round <= rounds && best.extra_ticks > 0; ++round) {
    const double remaining = 1 - static_cast<double>(round) / static_cast<double>(rounds);
    const bool is_fresh = dice_.fraction() < kFreshStartShare * remaining;
    restartFrom(is_fresh ? scheduleAbove(target_bytes, remaining) : current);
    annealer_->run({.target_bytes = target_bytes, .work = work / rounds, .heat = anyHeat()});
    const Ticks ticks = annealer_->extraTicks();
    const Ticks slack_ticks = scaled(best.extra_ticks, kPolishSlack * remaining);
    if (annealer_->peakBytes() > target_bytes || ticks > best.extra_ticks + slack_ticks) continue;
    current = annealer_->point().schedule;
    if (ticks <= best.extra_ticks) best = annealer_->point();
  }
  restartFrom(best.schedule);
  annealer_->prune(target_bytes);
  return annealer_->point().schedule;
}

void Exploration::sweep(int64_t from_bytes, int64_t to_bytes, int64_t work) {
  if (from_bytes == to_bytes || work == 0) return;
  const double factor = stepFactor(from_bytes, to_bytes);
  restartFrom(frontier_.bestFor(from_bytes).schedule);
  double share = 1;
  for (int round = 0; round < kPassRounds; ++round, share *= factor) {
    const FrontierPoint& best = frontier_.bestFor(annealer_->peakBytes());
    if (best.extra_ticks < annealer_->extraTicks()) restartFrom(best.schedule);
    annealer_->run(
        {.target_bytes = scaled(from_bytes, share), .work = work / kPassRounds, .heat = kPassHeat});
  }
}

void Exploration::restartFrom(const Schedule& schedule) {
  const double price = annealer_ ? annealer_->price() : kFirstPrice;
  annealer_.emplace(*graph_, schedule, price, dice_, frontier_);
}

const Schedule& Exploration::scheduleAbove(int64_t bytes, double reach_share) {
  return frontier_.bestFor(scaled(bytes, 1 + kReach * reach_share * dice_.fraction())).schedule;
}

double Exploration::anyHeat() { return kPolishHeat * dice_.anyScale(kHeatRange); }

}  // namespace reprise::planner::search
