// The rules that only a program for CUDA has.
#pragma once

#include "absl/status/status.h"
#include "runtime/format/program_generated.h"

namespace reprise::format {

/// Checks the modules, the launches, and that every pointer and matrix lies within its slice. The
/// commands' kernels and slices must be known to be sound.
absl::Status validateCudaProgram(const schema::Program& program);

}  // namespace reprise::format
