// Decides which ops run as one kernel. fuse.cc carries the decision out.
#pragma once

#include <vector>

#include "dialects/graph/ops.h"

namespace reprise {

struct FusionGroup {
  /// In the entry's order. Views and constants may be in several groups.
  SmallVector<Operation*> members;
  /// The values that the group writes to memory.
  SmallVector<Value> outputs;
};

/// Groups the pure ops of an entry that has no dead ops. A group needs only loads and the outputs
/// of the groups before it. With `library_calls`, a matmul takes only an epilogue that a library
/// has.
std::vector<FusionGroup> findFusionGroups(graph::EntryOp entry, bool library_calls);

}  // namespace reprise
