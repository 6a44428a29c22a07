// The rules of a program that its schema cannot express.
#pragma once

#include "absl/status/status.h"
#include "runtime/format/program_generated.h"

namespace reprise::format {

/// The most threads that a program may be compiled for.
inline constexpr int kMaxThreads = 4096;

/// Checks every index, slice, shape and workspace of a program that has passed the FlatBuffers
/// verifier, so that the runtime can use them unchecked.
absl::Status validateProgram(const schema::Program& program);

}  // namespace reprise::format
