// From emitted functions to machine code, through LLVM and LLD.
#pragma once

#include <string>

#include "absl/status/statusor.h"

#include "compiler/cpu/object_cache.h"
#include "compiler/cpu/target.h"
#include "dialects/graph/ops.h"

namespace reprise::cpu {

struct NativeCode {
  /// An ELF shared object that exports each function under its own name, with the signature of
  /// `format::KernelFunction`.
  std::string shared_object;
  /// The optimized LLVM IR and the assembly, if they were asked for.
  std::string llvm_ir;
  std::string assembly;
};

/// Consumes a module that `emitKernels` has made. The result does not depend on the cache.
absl::StatusOr<NativeCode> generateNativeCode(ModuleOp module, const Target& target,
                                              const ObjectCache& cache, bool keeps_listings);

}  // namespace reprise::cpu
