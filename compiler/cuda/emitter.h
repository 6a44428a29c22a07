// How one kernel becomes GPU code. Threads run along the last axis, each on up to 16 bytes of it,
// so that a warp reads whole sectors. No sum depends on timing: there are no atomics.
#pragma once

#include <memory>
#include <string>

#include "compiler/codegen/elements.h"

namespace reprise::cuda {

using codegen::Buffer;
using codegen::ceilDiv;
using codegen::Code;
using codegen::Elements;
using codegen::Expr;
using codegen::Exprs;
using codegen::extended;
using codegen::Index;

inline constexpr int64_t kWarpThreads = 32;

struct Grid {
  int64_t blocks = 1;
  int64_t threads = 1;
};

/// What one launch's function has to work with. Its methods write `gpu` ops.
struct Frame {
  /// Waits for the block's threads.
  void barrier() const;
  /// The value of the thread whose number in the warp differs in the bits of `mask`.
  Expr exchange(Expr x, int mask) const;
  /// New shared memory of f32, aligned like a kernel's argument.
  Buffer shared(int64_t count) const;

  /// Combines a scalar over the warp, and gives every thread the same bits.
  Expr acrossWarp(Expr x, function_ref<Expr(Expr, Expr)> combine) const;

  Code& code;
  Elements& elements;
  Buffer workspace;
  Expr block;
  Expr thread;
  Operation* function;
};

class Emitter {
 public:
  /// Takes a kernel that `isGenerated`.
  static std::unique_ptr<Emitter> create(graph::KernelOp kernel);
  virtual ~Emitter() = default;

  /// One for each launch, in order.
  virtual SmallVector<Grid> grids() const = 0;
  /// Of f32. It carries values from one launch to the next.
  virtual int64_t workspaceElements() const { return 0; }
  virtual void emit(const Frame& frame, size_t launch) const = 0;
};

std::unique_ptr<Emitter> createLoopEmitter(graph::KernelOp kernel);
std::unique_ptr<Emitter> createConcatEmitter(graph::KernelOp kernel, graph::ConcatOp op);
std::unique_ptr<Emitter> createScatterEmitter(graph::KernelOp kernel, graph::ScatterAddOp op);
std::unique_ptr<Emitter> createRowsEmitter(graph::KernelOp kernel);
std::unique_ptr<Emitter> createColumnsEmitter(graph::KernelOp kernel, graph::ReduceOp op);

/// False for matmuls, attention and collectives, which are libraries' or precompiled.
bool isGenerated(graph::KernelOp kernel);

/// The elements that a thread takes at once from rows of `columns`: 16 bytes of the widest of
/// `tensors` that has such rows, or fewer if the rows would not start aligned.
int64_t lanesFor(ValueRange tensors, int64_t columns);
SmallVector<Value> inputsAndOutputs(graph::KernelOp kernel);

/// 32, or 64 if the kernel has too many elements for that.
unsigned indexBitsOf(graph::KernelOp kernel);
std::string moduleNameOf(unsigned index_bits);
std::string symbolOf(graph::KernelOp kernel, size_t launch);

}  // namespace reprise::cuda
