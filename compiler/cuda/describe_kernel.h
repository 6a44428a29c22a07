// Says how the runtime runs a kernel on a GPU: through cuBLASLt, the attention kernels, or
// generated code.
#pragma once

#include "compiler/cuda/device.h"
#include "dialects/graph/ops.h"
#include "runtime/format/program_generated.h"

namespace reprise::cuda {

/// Fails for a kernel past a limit of CUDA's, or one that was not fused with `library-calls`.
absl::StatusOr<schema::KernelT> describeKernel(graph::KernelOp kernel, const Target& target);

}  // namespace reprise::cuda
