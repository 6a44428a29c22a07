#include "passes/planner/pruning.h"

#include <algorithm>
#include <cassert>
#include <span>
#include <utility>
#include <vector>

namespace reprise::planner {
namespace {

/// Memory that a kept value would add to the steps from `begin_step` up to `end_step`.
struct Extension {
  int begin_step = 0;
  int end_step = 0;
  int64_t bytes = 0;
};

/// A step that repeats an op.
struct Repeat {
  int step = 0;
  double cost_per_byte = 0;
};

/// Without a repeating step, its readers fall back on the previous copies, which must then live on
/// until that step. Lists those extensions.
void findExtensions(const GraphIndex& index, const Timeline& timeline, int step,
                    std::vector<Extension>& extensions) {
  extensions.clear();
  for (CopyId id = timeline.firstCopy(step); id < timeline.firstCopy(step + 1); ++id) {
    const Copy& copy = timeline.copies()[id];
    // Even a copy that nobody reads is bridged: a later repeat may fall back on it in turn.
    extensions.push_back({.begin_step = timeline.copies()[copy.previous].endStep(),
                          .end_step = step,
                          .bytes = index.transientBytes(copy.value)});
  }
}

/// The repeats that might be undone, the most rewarding first.
std::vector<Repeat> rankRepeats(const GraphIndex& index, const Timeline& timeline,
                                int64_t target_bytes) {
  std::vector<Repeat> repeats;
  for (int step = 0; step < timeline.stepCount(); ++step) {
    int64_t bytes = 0;
    int64_t at_peak_bytes = timeline.peakBytes();
    bool is_repeat = false;
    for (CopyId id = timeline.firstCopy(step); id < timeline.firstCopy(step + 1); ++id) {
      const Copy& copy = timeline.copies()[id];
      if (copy.previous == kNoCopy) break;
      is_repeat = true;
      bytes += index.transientBytes(copy.value);
      if (timeline.copies()[copy.previous].endStep() <= timeline.peakStep() &&
          timeline.peakStep() < step) {
        at_peak_bytes += index.transientBytes(copy.value);
      }
    }
    // Most repeats are ruled out by the fullest step alone, which spares a scan of their gap.
    if (!is_repeat || at_peak_bytes > target_bytes) continue;
    repeats.push_back(
        {step, index.op(timeline.schedule()[step]).cost / static_cast<double>(bytes + 1)});
  }
  std::ranges::sort(repeats, {},
                    [](const Repeat& r) { return std::pair(-r.cost_per_byte, r.step); });
  return repeats;
}

/// Adds all the extensions to `live_bytes`, or none if that would pass the target.
bool extendWithin(std::span<const Extension> extensions, int64_t target_bytes,
                  std::span<int64_t> live_bytes) {
  if (extensions.empty()) return true;
  const auto [begin_step, end_step, bytes] = extensions.front();
  const std::span<int64_t> gap = live_bytes.subspan(begin_step, end_step - begin_step);
  const int64_t limit_bytes = target_bytes - bytes;
  if (std::ranges::any_of(gap, [&](int64_t live) { return live > limit_bytes; })) return false;
  for (int64_t& live : gap) live += bytes;
  if (extendWithin(extensions.subspan(1), target_bytes, live_bytes)) return true;
  for (int64_t& live : gap) live -= bytes;
  return false;
}

}  // namespace

Schedule dropDeadSteps(const GraphIndex& index, Schedule schedule) {
  std::vector<int> runs = index.runCounts(schedule);
  std::vector<bool> is_awaited(index.valueCount());
  for (const ValueId result : index.graph().results) is_awaited[result] = true;

  for (size_t step = schedule.size(); step-- > 0;) {
    const OpId id = schedule[step];
    const Op& op = index.op(id);
    if (runs[id] > 1 &&
        std::ranges::none_of(op.outputs, [&](ValueId output) { return is_awaited[output]; })) {
      --runs[id];
      schedule[step] = kNoOp;
      continue;
    }
    for (const ValueId output : op.outputs) is_awaited[output] = false;
    for (const ValueId input : op.inputs) is_awaited[input] = true;
  }
  std::erase(schedule, kNoOp);
  return schedule;
}

// A pass charges the profile for every lifetime that it extends and credits none that it shortens.
// The profile thus stays an upper bound, and the timeline is rebuilt per pass, not per step undone.
Timeline undoEvictions(const GraphIndex& index, Timeline timeline, int64_t target_bytes) {
  std::vector<Extension> extensions;
  while (true) {
    assert(timeline.peakBytes() <= target_bytes);
    Schedule schedule = timeline.schedule();
    std::vector<int64_t> live_bytes = timeline.liveBytes();
    for (const Repeat& repeat : rankRepeats(index, timeline, target_bytes)) {
      findExtensions(index, timeline, repeat.step, extensions);
      if (extendWithin(extensions, target_bytes, live_bytes)) schedule[repeat.step] = kNoOp;
    }
    if (std::erase(schedule, kNoOp) == 0) return timeline;
    timeline = Timeline(index, dropDeadSteps(index, std::move(schedule)));
  }
}

}  // namespace reprise::planner
