// How the runtime calls generated CPU code.
#pragma once

#include <cstdint>

namespace reprise::format {

/// Runs units [begin, end) of a kernel. `arguments` points at the command's reads, then its writes.
/// `scratch` is the calling thread's own memory, aligned to `kArenaAlignmentBytes`; it carries
/// nothing from call to call.
using KernelFunction = void (*)(void* const* arguments, void* scratch, int64_t begin, int64_t end);

/// The alignment of every buffer in the arena. A view into a buffer has only its element's.
inline constexpr int64_t kArenaAlignmentBytes = 64;
/// The same on a GPU, where cuBLASLt expects it.
inline constexpr int64_t kCudaArenaAlignmentBytes = 256;

}  // namespace reprise::format
