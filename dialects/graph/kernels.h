// What the ops inside a kernel say about how it runs. Fusion, the planner and every back end must
// agree on this.
#pragma once

#include "dialects/graph/ops.h"

namespace reprise::graph {

/// Picks the emitter.
enum class KernelKind : uint8_t {
  /// Elementwise ops, views, gathers and random numbers.
  kLoop,
  /// A loop with reductions along the last axis, whose results the same row may use.
  kRows,
  /// One reduction that keeps the last axis.
  kColumns,
  kConcat,
  kScatter,
  /// One matmul, with a loop as its epilogue.
  kMatmul,
  kAttention,
  kAttentionGrad,
};

struct KernelAnchor {
  KernelKind kind = KernelKind::kLoop;
  /// The op that decides the kind; null for a loop.
  Operation* op = nullptr;
};

KernelKind kindOf(Operation* op);
StringRef nameOf(KernelKind kind);
KernelAnchor anchorOf(KernelOp kernel);

/// Whether the kernel is still right when an output shares its memory with an input: no element of
/// the input is read after that element of the output may have been written.
bool mayOverwrite(KernelOp kernel, unsigned input, unsigned output);

/// Where a value of an entry lives: a range of the memory of a call's result or of a variable.
struct Storage {
  /// The result of a `graph.call` or a `graph.load`.
  Value base;
  int64_t offset_bytes = 0;
};

/// Looks through the contiguous views that fusion leaves between calls.
Storage storageOf(Value value);

}  // namespace reprise::graph
