// How one kernel becomes CPU code. The kernel's kind picks the emitter.
#pragma once

#include <memory>

#include "compiler/codegen/elements.h"
#include "compiler/cpu/target.h"

namespace reprise::cpu {

using codegen::Buffer;
using codegen::ceilDiv;
using codegen::Code;
using codegen::Elements;
using codegen::Expr;
using codegen::Exprs;
using codegen::extended;
using codegen::Index;
using codegen::roundUp;
using codegen::Term;

/// The f32 elements of a cache line.
inline constexpr int64_t kLineElements = 16;

/// How a kernel is shared among threads. Each output element belongs to one unit, and is computed
/// in an order that does not depend on which units a call covers. That is why the number of threads
/// never changes a bit.
struct Work {
  int64_t units = 1;
  /// The fewest units that are worth waking a thread for.
  int64_t grain = 1;
  /// Private memory for each thread.
  int64_t scratch_elements = 0;

  int64_t scratchBytes() const { return roundUp(scratch_elements, kLineElements) * sizeof(float); }
};

/// What a kernel's function has to work with.
struct Frame {
  /// Splits this call's units into runs that lie within one group of `group_units`, and passes each
  /// run's group and its range in that group.
  void forEachRun(int64_t group_units, function_ref<void(Expr, Expr, Expr)> body) const;

  Code& code;
  Elements& elements;
  Buffer scratch;
  /// The units of this call.
  Expr begin;
  Expr end;
};

class Emitter {
 public:
  static std::unique_ptr<Emitter> create(graph::KernelOp kernel, const Target& target);
  virtual ~Emitter() = default;

  virtual Work work() const = 0;
  virtual void emit(const Frame& frame) const = 0;
};

// Each takes the op that decides the kernel's kind.
std::unique_ptr<Emitter> createRowsEmitter(graph::KernelOp kernel, const Target& target);
std::unique_ptr<Emitter> createColumnsEmitter(graph::ReduceOp op, const Target& target);
std::unique_ptr<Emitter> createConcatEmitter(graph::ConcatOp op, const Target& target);
std::unique_ptr<Emitter> createScatterEmitter(graph::ScatterAddOp op, const Target& target);
std::unique_ptr<Emitter> createMatmulEmitter(graph::MatmulOp op, const Target& target);
std::unique_ptr<Emitter> createOneRowEmitter(graph::MatmulOp op, const Target& target);
std::unique_ptr<Emitter> createAttentionEmitter(graph::AttentionOp op, const Target& target);
std::unique_ptr<Emitter> createAttentionEmitter(graph::AttentionGradOp op, const Target& target);

}  // namespace reprise::cpu
