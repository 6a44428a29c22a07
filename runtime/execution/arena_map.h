// Where a program's slices lie in memory.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/format/program_generated.h"

namespace reprise::runtime {

/// An instance that borrows another's frozen weights leaves them out of its own arena, which closes
/// up around them. Holes would not do: a huge page or a GPU cannot leave them unused.
class ArenaMap {
 public:
  /// The size of the arena that an instance needs for itself.
  static int64_t ownBytes(const schema::Program& program, bool borrows_frozen);
  /// What the start of such an arena must be a multiple of.
  static int64_t alignmentBytes(const schema::Program& program);

  /// `frozen_base` is the start of a whole arena that holds the frozen weights, or 0 if the one at
  /// `own_base` is whole. Both are addresses of the program's device.
  ArenaMap(const schema::Program& program, uintptr_t own_base, uintptr_t frozen_base);

  uintptr_t addressOf(const schema::Slice& slice) const;
  /// What a borrower of this arena's frozen weights takes as its `frozen_base`.
  uintptr_t frozenBase() const { return frozen_base_; }

 private:
  struct Borrowed {
    uint64_t begin;
    uint64_t end;
    /// By this range and those before it.
    uint64_t saved_bytes;
  };

  static std::vector<Borrowed> frozenRangesOf(const schema::Program& program);

  uintptr_t own_base_;
  uintptr_t frozen_base_;
  /// In order.
  std::vector<Borrowed> borrowed_;
};

}  // namespace reprise::runtime
