// The floating-point mode that kernels run in.
#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace reprise::runtime {

/// While it lives, this thread rounds to nearest, traps nothing, and treats denormals as zero: they
/// are a hundred times slower on some CPUs, and optimizer state decays into them. The whole mode is
/// set, so that results depend neither on the caller's mode nor on which thread ran a unit.
class KernelFloatMode {
 public:
  KernelFloatMode() : saved_(read()) { write(kKernelMode); }
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;
  ~KernelFloatMode() { write(saved_); }

 private:
#ifdef __x86_64__
  // MXCSR: flush to zero, every exception masked, denormals are zero.
  static constexpr uint64_t kKernelMode = 0x8000 | 0x1F80 | 0x0040;
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t mode) { _mm_setcsr(static_cast<uint32_t>(mode)); }
#else
  // FPCR: FZ, which covers inputs and results.
  static constexpr uint64_t kKernelMode = uint64_t{1} << 24;
  static uint64_t read() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#endif

  uint64_t saved_;
};

}  // namespace reprise::runtime
