#include "passes/planner/search/exploration.h"

#include <algorithm>
#include <cmath>

namespace reprise::planner::search {
namespace {

/// The range of memory is halved this many times to give the targets of a pass over it.
constexpr int kDescentHalvings = 5;
constexpr int kSweepHalvings = 5;
constexpr int kSweeps = 2;
constexpr int kPolishRounds = 4;
/// The descent ends after this many rounds in which even the highest price gained little.
constexpr int kMaxFailures = 3;

constexpr double kDescentHeat = 0.03;
constexpr double kSweepHeat = 0.03;
constexpr double kPolishHeat = 0.1;
/// So low that the order is tried before anything is recomputed.
constexpr double kFirstPrice = 1e-3;

/// The factor that leads from one size to another in 2^`halvings` steps. Unlike powers, square
/// roots round alike everywhere.
double stepFactor(int64_t from_bytes, int64_t to_bytes, int halvings) {
  double factor = static_cast<double>(to_bytes + 1) / static_cast<double>(from_bytes + 1);
  for (int i = 0; i < halvings; ++i) factor = std::sqrt(factor);
  return factor;
}

int64_t scaled(int64_t bytes, double factor) {
  return static_cast<int64_t>(static_cast<double>(bytes) * factor);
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
  restartFrom(frontier_.points().back().schedule);
  const int halvings = kDescentHalvings;
  const int rounds = 1 << halvings;
  const double factor =
      std::min(stepFactor(annealer_->peakBytes(), graph_->leastPeakBytes(), halvings), 0.99);
  int failures = 0;
  for (int round = 0; round < 2 * rounds && failures < kMaxFailures &&
                      annealer_->peakBytes() > graph_->leastPeakBytes();
       ++round) {
    const int64_t old_bytes = annealer_->peakBytes();
    const int64_t target_bytes = std::max(scaled(old_bytes, factor), graph_->leastPeakBytes());
    annealer_->run({.target_bytes = target_bytes, .work = work / rounds, .heat = kDescentHeat});
    if (annealer_->peakBytes() > target_bytes && annealer_->isPriceAtLimit()) {
      if (annealer_->peakBytes() > old_bytes - (old_bytes - target_bytes) / 8) ++failures;
      if (frontier_.points().front().peak_bytes < annealer_->peakBytes())
        restartFrom(frontier_.points().front().schedule);
    }
  }
}

void Exploration::refine(int64_t work) {
  const int passes = kSweeps;
  for (int pass = 0; pass < passes; ++pass) {
    const int64_t low_bytes = frontier_.points().front().peak_bytes;
    const int64_t high_bytes = frontier_.points().back().peak_bytes;
    if (pass % 2 == 0)
      sweep(low_bytes, high_bytes, work / passes);
    else
      sweep(high_bytes, low_bytes, work / passes);
  }
}

void Exploration::sweep(int64_t from_bytes, int64_t to_bytes, int64_t work) {
  const int halvings = kSweepHalvings;
  const int rounds = 1 << halvings;
  const double factor = stepFactor(from_bytes, to_bytes, halvings);
  restartFrom(frontier_.bestFor(from_bytes).schedule);
  auto target = static_cast<double>(from_bytes);
  for (int round = 0; round < rounds; ++round, target *= factor) {
    const auto target_bytes = static_cast<int64_t>(target);
    const FrontierPoint& best = frontier_.bestFor(annealer_->peakBytes());
    if (best.extra_ticks < annealer_->extraTicks()) restartFrom(best.schedule);
    annealer_->run({.target_bytes = target_bytes, .work = work / rounds, .heat = kSweepHeat});
  }
}

FrontierPoint Exploration::polish(int64_t target_bytes, int64_t work) {
  restartFrom(frontier_.bestFor(target_bytes).schedule);
  const int rounds = kPolishRounds;
  for (int round = 0; round < rounds && annealer_->extraTicks() > 0; ++round) {
    annealer_->run({.target_bytes = target_bytes, .work = work / rounds, .heat = kPolishHeat});
  }
  annealer_->prune();
  return annealer_->point();
}

void Exploration::restartFrom(const Schedule& schedule) {
  const double price = annealer_ ? annealer_->price() : kFirstPrice;
  annealer_.emplace(*graph_, schedule, price, dice_, frontier_);
}

}  // namespace reprise::planner::search
