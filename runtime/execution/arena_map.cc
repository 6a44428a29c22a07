#include "runtime/execution/arena_map.h"

#include <algorithm>

#include "runtime/format/kernel_abi.h"
#include "runtime/format/program_file.h"

namespace reprise::runtime {

int64_t ArenaMap::ownBytes(const schema::Program& program, bool borrows_frozen) {
  const std::vector ranges = borrows_frozen ? frozenRangesOf(program) : std::vector<Borrowed>();
  return static_cast<int64_t>(program.arena_bytes() -
                              (ranges.empty() ? 0 : ranges.back().saved_bytes));
}

int64_t ArenaMap::alignmentBytes(const schema::Program& program) {
  return format::isForCuda(program) ? format::kCudaArenaAlignmentBytes
                                    : format::kArenaAlignmentBytes;
}

ArenaMap::ArenaMap(const schema::Program& program, uintptr_t own_base, uintptr_t frozen_base)
    : own_base_(own_base), frozen_base_(frozen_base != 0 ? frozen_base : own_base) {
  if (frozen_base != 0) borrowed_ = frozenRangesOf(program);
}

uintptr_t ArenaMap::addressOf(const schema::Slice& slice) const {
  const auto after = std::ranges::upper_bound(borrowed_, slice.offset(), {}, &Borrowed::begin);
  if (after == borrowed_.begin()) return own_base_ + slice.offset();
  const Borrowed& range = *std::prev(after);
  return slice.offset() +
         (slice.offset() < range.end ? frozen_base_ : own_base_ - range.saved_bytes);
}

std::vector<ArenaMap::Borrowed> ArenaMap::frozenRangesOf(const schema::Program& program) {
  std::vector<Borrowed> ranges;
  for (const schema::Variable* variable : *program.variables()) {
    const schema::Slice& slice = *variable->slice();
    if (!variable->frozen() || slice.bytes() == 0) continue;
    ranges.push_back({slice.offset(), slice.offset() + slice.bytes(), 0});
  }
  std::ranges::sort(ranges, {}, &Borrowed::begin);
  // What follows a range keeps its alignment, on which cuBLASLt's choice of an algorithm depends.
  constexpr uint64_t kAlignment = format::kCudaArenaAlignmentBytes;
  for (uint64_t saved_bytes = 0; Borrowed& range : ranges) {
    saved_bytes += (range.end - range.begin) / kAlignment * kAlignment;
    range.saved_bytes = saved_bytes;
  }
  return ranges;
}

}  // namespace reprise::runtime
