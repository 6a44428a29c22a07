// All that the pipeline knows of a target.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

#include "compiler/options.h"
#include "dialects/graph/ops.h"
#include "runtime/format/program_generated.h"
#include "runtime/format/reserve.h"

namespace reprise {

/// Generated code in text form, by file name.
using Listings = std::map<std::string, std::string>;

class Backend {
 public:
  /// What the passes that all targets share need to know. None of it depends on the budget.
  struct Traits {
    /// The size past which an MLP's values are computed by chunks of rows, as f32.
    int64_t rows_chunk_bytes = 0;
    /// The size of a chunk of logits, as f32.
    int64_t logits_chunk_bytes = 0;
    /// The loss pads its classes to a multiple of this.
    int64_t class_multiple = 1;
    /// The groups of heads in a batch that keep the target busy with attention's gradient.
    int64_t min_attention_groups = 1;
    /// Whether matmuls and attention are precompiled, and so cannot take in other ops freely.
    bool library_calls = false;
    /// The most of a convolution's windows to copy at once, as f32; 0 if none are copied.
    int64_t window_chunk_bytes = 0;
    int64_t alignment_bytes = 0;
    /// The budget if the user gives none.
    std::optional<int64_t> memory_bytes;
  };

  /// For the target that the options name.
  static absl::StatusOr<std::unique_ptr<Backend>> create(const CompileOptions& options);
  virtual ~Backend() = default;

  virtual Traits traits() const = 0;

  /// The part of the budget that is not the arena's, and the peak of a run with such an arena.
  virtual int64_t reserveBytes(const format::ReserveInputs& inputs) const = 0;
  virtual int64_t peakBytes(int64_t arena_bytes, const format::ReserveInputs& inputs) const = 0;

  /// States each kernel's time and workspace. Reports a kernel that the target cannot run.
  virtual LogicalResult estimateKernels(ModuleOp module) const = 0;

  virtual void describeTarget(schema::ProgramT& program) const = 0;
  virtual schema::KernelT describeKernel(graph::KernelOp kernel) const = 0;

  /// Replaces the module's contents with the kernels' code, in upstream dialects.
  virtual void emitKernels(ModuleOp module) const = 0;

  /// Consumes the emitted module, and adds its code to the program.
  virtual absl::StatusOr<Listings> generateCode(ModuleOp module, schema::ProgramT& program,
                                                bool keeps_listings) const = 0;
};

}  // namespace reprise
