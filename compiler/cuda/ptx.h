// From emitted functions to PTX, through NVVM and LLVM.
#pragma once

#include <map>
#include <string>

#include "compiler/cuda/device.h"
#include "dialects/graph/ops.h"

namespace reprise::cuda {

/// Consumes a module that `emitKernels` has made. Returns the text of each `gpu.module`, by name.
absl::StatusOr<std::map<std::string, std::string>> generatePtx(ModuleOp module,
                                                               const Target& target);

}  // namespace reprise::cuda
