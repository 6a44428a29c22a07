#include "passes/planner/bounds/pivots.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "passes/planner/ordering.h"

namespace reprise::planner {
namespace {

/// Enough to reach back from an update to the norm of all gradients.
constexpr int kLateOps = 6;
/// Each is a case of its own, with an assumption about every other.
constexpr size_t kMostSiblings = 256;

}  // namespace

PivotRanking::PivotRanking(const GraphIndex& index)
    : index_(index), order_(baseOrder(index)), is_critical_(index.opCount()) {
  std::vector<int> depths(index.opCount());
  int most_depth = 0;
  for (OpId id = 0; id < index.opCount(); ++id) {
    for (const ValueId input : index.op(id).inputs) {
      if (index.isResident(input)) continue;
      depths[id] = std::max(depths[id], depths[index.producer(input)] + 1);
    }
    most_depth = std::max(most_depth, depths[id]);
    pivots_.push_back({id});
  }
  for (OpId id = 0; id < index.opCount(); ++id) addSiblings(id, depths);
  for (OpId id = index.opCount() - 1; id >= 0; --id) {
    if (depths[id] == most_depth) is_critical_[id] = true;
    if (!is_critical_[id]) continue;
    if (most_depth - depths[id] == std::ssize(chain_end_) && chain_end_.size() < kLateOps) {
      chain_end_.push_back(id);
    }
    for (const ValueId input : index.op(id).inputs) {
      const OpId producer = index.producer(input);
      if (producer != kNoOp && depths[producer] == depths[id] - 1) is_critical_[producer] = true;
    }
  }
}

/// Ops of one depth that feed one reader, like the chunks of a loss, can run in any order. Each
/// alone may go first and prove little, but one of them has to go last.
void PivotRanking::addSiblings(OpId reader, const std::vector<int>& depths) {
  std::vector<OpId> siblings;
  for (const ValueId input : index_.op(reader).inputs) {
    const OpId producer = index_.producer(input);
    if (producer != kNoOp && depths[producer] == depths[reader] - 1) siblings.push_back(producer);
  }
  std::ranges::sort(siblings);
  siblings.erase(std::ranges::unique(siblings).begin(), siblings.end());
  if (siblings.size() > 1 && siblings.size() <= kMostSiblings && siblings != pivots_.back()) {
    pivots_.push_back(std::move(siblings));
  }
}

/// By op. No storage is shared, so that no pivot is missed for that reason.
std::vector<int64_t> PivotRanking::liveBytes(const std::vector<bool>& is_dropped) const {
  const int step_count = index_.opCount();
  std::vector<int> last_steps(index_.valueCount());
  for (const ValueId result : index_.graph().results) last_steps[result] = step_count - 1;
  std::vector<int64_t> change_bytes(step_count + 1);
  std::vector<int64_t> bytes(step_count);
  for (int step = step_count - 1; step >= 0; --step) {
    const OpId id = order_[step];
    bytes[id] = index_.workspaceBytes(id);
    int last_run = step;
    for (const ValueId output : index_.op(id).outputs) {
      const int last_step = is_dropped[id] ? step : std::max(step, last_steps[output]);
      if (is_dropped[id]) last_run = std::max(last_run, last_steps[output]);
      change_bytes[step] += index_.transientBytes(output);
      change_bytes[last_step + 1] -= index_.transientBytes(output);
    }
    for (const ValueId input : index_.op(id).inputs) {
      last_steps[input] = std::max(last_steps[input], last_run);
      if (index_.isTransient(input) && is_dropped[index_.producer(input)]) {
        bytes[id] += index_.transientBytes(input);
      }
    }
  }
  int64_t held_bytes = 0;
  for (int step = 0; step < step_count; ++step) {
    held_bytes += change_bytes[step];
    bytes[order_[step]] += held_bytes;
  }
  return bytes;
}

std::vector<PivotId> PivotRanking::rank(const std::vector<bool>& is_dropped,
                                        int64_t limit_bytes) const {
  std::vector<int64_t> bytes = liveBytes(is_dropped);
  bytes.resize(pivots_.size());
  // An op off the longest chain can often move to a better time, and then proves little. The two
  // kinds take turns, so that many such ops cannot crowd out the others.
  std::array<std::vector<PivotId>, 2> kinds;
  for (PivotId id = 0; id < pivotCount(); ++id) {
    const OpId last = pivots_[id].back();
    bytes[id] = bytes[last];
    if (bytes[id] > limit_bytes) kinds[is_critical_[last] ? 0 : 1].push_back(id);
  }
  for (std::vector<PivotId>& kind : kinds) {
    std::ranges::sort(kind, {},
                      [&](PivotId id) { return std::tuple(-bytes[id], pivots_[id].size(), -id); });
  }
  std::vector<PivotId> ranked;
  for (size_t turn = 0; turn < std::max(kinds[0].size(), kinds[1].size()); ++turn) {
    for (const std::vector<PivotId>& kind : kinds) {
      if (turn < kind.size()) ranked.push_back(kind[turn]);
    }
  }
  return ranked;
}

std::vector<OpId> PivotRanking::lateOps(int64_t limit_bytes) const {
  const std::vector<int64_t> bytes = liveBytes(std::vector<bool>(index_.opCount()));
  std::vector<OpId> ops = chain_end_;
  std::erase_if(ops, [&](OpId id) { return bytes[id] <= limit_bytes; });
  return ops;
}

}  // namespace reprise::planner
