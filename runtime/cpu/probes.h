// Kernels that do nothing but press against one ceiling of a CPU.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "runtime/cpu/thread_pool.h"
#include "runtime/format/program_generated.h"

namespace reprise::runtime {

struct Probe {
  /// Multiplies and adds, with the vectors of a target that this CPU can run.
  static Probe ofArithmetic(const schema::Target& target, int threads);
  /// The same with the target's dot instruction for bf16, if it has one.
  static std::optional<Probe> ofBf16Arithmetic(const schema::Target& target, int threads);
  /// Reads and writes the memory, and so spoils it. Memory that fits in a cache gets that cache's
  /// rate, as kernels do.
  static Probe ofBandwidth(std::span<std::byte> memory);

  void run(ThreadPool& pool) const;

  format::KernelFunction function;
  void* memory;
  int64_t units;
  int64_t grain;
  /// The FLOP or the bytes of one run.
  double work;
};

}  // namespace reprise::runtime
