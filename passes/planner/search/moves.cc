#include "passes/planner/search/moves.h"

#include <algorithm>
#include <limits>

namespace reprise::planner::search {
namespace {

constexpr int kMaxGapTries = 32;
constexpr int64_t kGapTryWork = 6;
constexpr int64_t kRivalWork = 2;
/// Enough for a few layers of a network. Longer chains are built by one eviction after another.
constexpr unsigned kMaxConeOps = 255;
constexpr unsigned kMaxBlindConeOps = 7;
constexpr unsigned kMaxKeptSteps = 31;
constexpr unsigned kMaxShiftedSteps = 31;
constexpr int kMaxAdvancedReads = 4;
constexpr double kAnyPrice = std::numeric_limits<double>::max();

/// One eviction in this many takes its cone unjudged, and one runs it before it is needed.
constexpr int kBlindOdds = 16;
constexpr int kEarlyOdds = 4;
/// One kept value in this many has its source evicted.
constexpr int kSwapOdds = 4;
/// One search for a gap in this many looks near the focus.
constexpr int kNearOdds = 3;
/// In a large graph, judging a move takes far longer than estimating it, and a bad one is seldom
/// picked again and undone. There a move is the best of several: one more for so many ops.
constexpr int kOpsPerRival = 300;
constexpr int kMaxEvictionRivals = 32;
constexpr int kMaxKeepRivals = 14;
/// For the same reason, this many ops lengthen the odds of an unjudged cone by one.
constexpr int kOpsPerBlindOdds = 32;
/// The share of shifts that go next to a related step, and not to a random one.
constexpr double kGuidedShiftShare = 0.6;

}  // namespace

bool Moves::evict(Label focus, double max_ticks_per_byte) {
  const std::optional<Gap> first = findGap(focus);
  if (!first) return false;
  const Eviction style = anyStyle();
  // Values that are listed together cover the kinds in a layer, and share cache lines.
  const int rivals = style.is_blind ? 0 : rivalCount(kMaxEvictionRivals);
  const ValueId last = std::min(first->value + rivals, draft_->graph().index().valueCount() - 1);
  std::optional<Eviction> best;
  for (ValueId value = first->value; value <= last; ++value) {
    draft_->charge(kRivalWork);
    const std::optional<Gap> gap = gapAt(value, focus);
    if (!gap) continue;
    const Eviction eviction = aim(style, *gap, focus, max_ticks_per_byte);
    if (const std::optional<double> ticks_per_byte = recomputer_.estimate(eviction)) {
      best = eviction;
      max_ticks_per_byte = *ticks_per_byte;
    }
  }
  return best && recomputer_.evict(*best);
}

OpId Moves::pickRepeatedOp() {
  const auto ticks_per_byte = [&](OpId id) {
    const SearchOp& op = draft_->graph().op(id);
    return static_cast<double>(op.ticks) / static_cast<double>(op.output_bytes + 1);
  };
  OpId best = dice_->pick(draft_->repeatedOps());
  for (int i = dice_->anyScale(1 + rivalCount(kMaxKeepRivals)); i > 1; --i) {
    const OpId rival = dice_->pick(draft_->repeatedOps());
    if (ticks_per_byte(rival) > ticks_per_byte(best)) best = rival;
  }
  return best;
}

Eviction Moves::anyStyle() {
  const bool is_blind = dice_->oneIn(kBlindOdds + draft_->graph().opCount() / kOpsPerBlindOdds);
  return {.max_ops = dice_->anyScale(is_blind ? kMaxBlindConeOps : kMaxConeOps),
          .merges = !dice_->oneIn(3),
          .is_blind = is_blind};
}

Eviction Moves::aim(Eviction eviction, Gap gap, Label focus, double max_ticks_per_byte) {
  const StepId reader = draft_->accesses(gap.value)[gap.end].step;
  eviction.value = gap.value;
  eviction.focus = focus;
  eviction.next = dice_->oneIn(kEarlyOdds) ? stepBetween(focus, reader) : reader;
  if (dice_->oneIn(2)) eviction.small_bytes = draft_->graph().bytes(gap.value) >> dice_->below(8);
  eviction.max_ticks_per_byte = max_ticks_per_byte;
  return eviction;
}

bool Moves::keep() {
  if (draft_->repeatedOps().empty()) return false;
  const OpId id = pickRepeatedOp();
  StepId step = dice_->pick(draft_->runs(id).subspan(1));
  const Label position = draft_->label(step);
  const int count = dice_->oneIn(4) ? dice_->anyScale(kMaxKeptSteps) : 1;
  for (int i = 0; i < count; ++i) {
    const StepId next = draft_->steps()[step].next;
    draft_->remove(step);
    step = next;
    if (step == StepList::kEnd || draft_->runs(draft_->steps()[step].op).front() == step) break;
  }

  // The value's source may now be the better one to drop.
  const std::span<const ValueId> reads = draft_->graph().op(id).reads;
  if (reads.empty() || !dice_->oneIn(kSwapOdds)) return true;
  draft_->dropDeadSteps();
  const ValueId source = dice_->pick(reads);
  const std::optional<Gap> gap = gapAt(source, position);
  if (!gap) return true;
  const Label start = draft_->accesses(source)[gap->end - 1].label;
  return recomputer_.evict(aim(anyStyle(), *gap, start + (position - start) / 2 + 1, kAnyPrice));
}

bool Moves::shiftAcross(Label focus) {
  const std::optional<Gap> gap = findGap(focus);
  if (!gap) return false;
  const std::span<const Access> accesses = draft_->accesses(gap->value);
  if (dice_->oneIn(2)) {
    int write = gap->end - 1;
    while (accesses[write].is_read) --write;
    const StepId reader = accesses[gap->end].step;
    return shifter_.postpone(accesses[write].step,
                             dice_->oneIn(2) ? reader : stepBetween(focus, reader), anyGroupSize());
  }

  int last = gap->end;
  while (last + 1 < std::ssize(accesses) && accesses[last + 1].is_read) ++last;
  if (last - gap->end >= kMaxAdvancedReads || accesses[last].step == StepList::kEnd) return false;
  const StepId start = accesses[gap->end - 1].step;
  const StepId next = dice_->oneIn(2)
                          ? draft_->steps()[start].next
                          : stepBetween(draft_->label(start), draft_->steps().lowerBound(focus));
  const int max_steps = anyGroupSize();
  for (int read = last; read >= gap->end; --read) {
    const std::span<const Access> later = draft_->accessesFrom(gap->value, draft_->label(next) + 1);
    if (later.empty() || later.front().step == StepList::kEnd ||
        !shifter_.advance(later.front().step, next, max_steps)) {
      return read < last;
    }
  }
  return true;
}

bool Moves::shiftNear(Label focus) {
  const StepId step = stepNear(focus);
  if (step == StepList::kEnd) return false;
  if (dice_->fraction() < kGuidedShiftShare) {
    return dice_->oneIn(2) ? postponeToReader(step) : advanceToSource(step);
  }
  const StepId next = stepNear(draft_->label(step));
  if (next == step || next == draft_->steps()[step].next) return false;
  return draft_->label(next) > draft_->label(step) ? shifter_.postpone(step, next, anyGroupSize())
                                                   : shifter_.advance(step, next, anyGroupSize());
}

bool Moves::postponeToReader(StepId step) {
  StepId reader = step;
  for (int hops = dice_->anyScale(3); hops > 0 && reader != StepList::kEnd; --hops) {
    const std::span<const ValueId> writes = draft_->opAt(reader).writes;
    if (writes.empty()) break;
    const std::span<const Access> later =
        draft_->accessesFrom(dice_->pick(writes), draft_->label(reader) + 1);
    reader = later.empty() ? StepList::kEnd : later.front().step;
  }
  return reader != step && reader != draft_->steps()[step].next &&
         shifter_.postpone(step, reader, anyGroupSize());
}

bool Moves::advanceToSource(StepId step) {
  StepId source = step;
  for (int hops = dice_->anyScale(3); hops > 0; --hops) {
    const std::span<const ValueId> reads = draft_->opAt(source).reads;
    if (reads.empty()) break;
    const ValueId value = dice_->pick(reads);
    source = draft_->accesses(value)[draft_->countBefore(value, draft_->label(source)) - 1].step;
  }
  const StepId next = draft_->steps()[source].next;
  return source != step && next != step && shifter_.advance(step, next, anyGroupSize());
}

Label Moves::anywhere() { return draft_->steps().labelAt(dice_->fraction()); }

// Few of the steps near the focus, or few of all values, may lead to a gap, so both are tried.
std::optional<Moves::Gap> Moves::findGap(Label focus) {
  const bool is_near = dice_->oneIn(kNearOdds);
  for (int tries = 0; tries < kMaxGapTries; ++tries) {
    draft_->charge(kGapTryWork);
    std::span<const ValueId> values = draft_->graph().bulkyValues();
    if (is_near) {
      const SearchOp& op = draft_->opAt(stepNear(focus));
      values = dice_->oneIn(2) ? op.reads : op.writes;
    }
    if (values.empty()) continue;
    if (const std::optional<Gap> gap = gapAt(dice_->pick(values), focus)) return gap;
  }
  return std::nullopt;
}

std::optional<Moves::Gap> Moves::gapAt(ValueId value, Label focus) const {
  const std::span<const Access> accesses = draft_->accesses(value);
  const int end = draft_->countBefore(value, focus);
  if (end == 0 || end == std::ssize(accesses) || !accesses[end].is_read ||
      accesses[end].label == focus || draft_->graph().bytes(value) == 0) {
    return std::nullopt;
  }
  return Gap{.value = value, .end = end};
}

StepId Moves::stepNear(Label label) {
  const StepList& steps = draft_->steps();
  const double distance = (dice_->anyScale(steps.size()) - dice_->fraction()) / steps.size();
  const auto offset = static_cast<Label>(distance * StepList::kEndLabel);
  return steps.lowerBound(dice_->oneIn(2) ? label + offset : label - offset - steps.spacing());
}

StepId Moves::stepBetween(Label low, StepId high) {
  const auto range = static_cast<double>(draft_->label(high) - low);
  const double share = dice_->fraction();
  const auto offset = static_cast<Label>(range * share * share);
  return draft_->steps().lowerBound(std::min(low + 1 + offset, draft_->label(high)));
}

int Moves::rivalCount(int most) const {
  return std::min(draft_->graph().opCount() / kOpsPerRival, most);
}

int Moves::anyGroupSize() { return dice_->anyScale(kMaxShiftedSteps); }

}  // namespace reprise::planner::search
