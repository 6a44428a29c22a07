#include "runtime/cpu/probes.h"

#include <algorithm>
#include <cstring>

#include "runtime/cpu/float_mode.h"
#include "runtime/format/program_file.h"
#include "support/byte_size.h"

namespace reprise::runtime {
namespace {

/// A run of arithmetic then lasts a few milliseconds.
constexpr int64_t kRoundsPerUnit = 1 << 15;
constexpr int64_t kUnitsPerThread = 32;
/// More than any cache holds.
constexpr int64_t kMaxSweptBytes = 512 * kMebibyte;
constexpr int64_t kSweepGrainBytes = 64 * kKibibyte;

#ifdef __x86_64__
constexpr bool kHasManyRegisters = false;
#else
constexpr bool kHasManyRegisters = true;
#endif

/// A loop that does nothing but multiply and add. It takes the instruction set of its caller.
template <int VectorBytes>
struct Arithmetic {
  using Vector [[gnu::vector_size(VectorBytes)]] = float;
  /// Independent sums: enough to hide the latency, and no more than there are registers.
  static constexpr int kSums = VectorBytes == 64 || kHasManyRegisters ? 24 : 12;
  static constexpr double kFlopsPerUnit =
      2.0 * kSums * kRoundsPerUnit * VectorBytes / sizeof(float);

  [[gnu::always_inline]] static void run(int64_t units) {
    // Volatile, so that the compiler can neither foresee the sums nor drop them.
    volatile float opaque = 0.5;
    const Vector half = Vector{} + opaque;
    Vector sums[kSums];
    for (Vector& sum : sums) sum = Vector{} + opaque;
    for (int64_t round = 0; round < units * kRoundsPerUnit; ++round) {
#pragma GCC unroll 24
      for (Vector& sum : sums) sum = sum * half + half;
    }
    Vector total{};
    for (const Vector& sum : sums) total += sum;
    for (size_t lane = 0; lane < VectorBytes / sizeof(float); ++lane) opaque = opaque + total[lane];
  }
};

struct Multiplier {
  format::KernelFunction function;
  double flops_per_unit;
};

void multiply16(void* const*, void*, int64_t begin, int64_t end) {
  Arithmetic<16>::run(end - begin);
}

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] void multiply32(void* const*, void*, int64_t begin, int64_t end) {
  Arithmetic<32>::run(end - begin);
}

[[gnu::target("avx512f")]] void multiply64(void* const*, void*, int64_t begin, int64_t end) {
  Arithmetic<64>::run(end - begin);
}

[[gnu::target("avx512f,avx512bf16")]] void multiplyPairs(void* const*, void*, int64_t begin,
                                                         int64_t end) {
  using Vector = Arithmetic<64>::Vector;
  const Vector ones = Vector{} + 1;
  Vector sums[Arithmetic<64>::kSums] = {};
  for (int64_t round = 0; round < (end - begin) * kRoundsPerUnit; ++round) {
#pragma GCC unroll 24
    for (Vector& sum : sums) asm volatile("vdpbf16ps %1, %1, %0" : "+v"(sum) : "v"(ones));
  }
}

bool hasFeature(const schema::Target& target, std::string_view feature) {
  return std::any_of(target.features()->begin(), target.features()->end(),
                     [&](const auto* name) { return format::view(name) == feature; });
}
#endif

Multiplier multiplierFor([[maybe_unused]] const schema::Target& target) {
#ifdef __x86_64__
  if (hasFeature(target, "avx512f")) return {multiply64, Arithmetic<64>::kFlopsPerUnit};
  if (hasFeature(target, "avx2") && hasFeature(target, "fma")) {
    return {multiply32, Arithmetic<32>::kFlopsPerUnit};
  }
#endif
  return {multiply16, Arithmetic<16>::kFlopsPerUnit};
}

/// Reads and writes each byte once, with the widest moves that the C library knows.
void sweep(void* const* arguments, void*, int64_t begin, int64_t end) {
  constexpr int64_t kShiftBytes = format::kArenaAlignmentBytes;
  auto* bytes = static_cast<std::byte*>(arguments[0]) + begin;
  if (end - begin > kShiftBytes)
    std::memmove(bytes, bytes + kShiftBytes, end - begin - kShiftBytes);
}

Probe probeOf(Multiplier multiplier, int threads) {
  const int64_t units = threads * kUnitsPerThread;
  return {.function = multiplier.function,
          .units = units,
          .grain = 1,
          .work = multiplier.flops_per_unit * static_cast<double>(units)};
}

}  // namespace

Probe Probe::ofArithmetic(const schema::Target& target, int threads) {
  return probeOf(multiplierFor(target), threads);
}

std::optional<Probe> Probe::ofBf16Arithmetic([[maybe_unused]] const schema::Target& target,
                                             [[maybe_unused]] int threads) {
#ifdef __x86_64__
  if (hasFeature(target, "avx512bf16")) {
    return probeOf({multiplyPairs, 2 * Arithmetic<64>::kFlopsPerUnit}, threads);
  }
#endif
  return std::nullopt;
}

Probe Probe::ofBandwidth(std::span<std::byte> memory) {
  const int64_t bytes = std::min(std::ssize(memory), kMaxSweptBytes);
  return {.function = sweep,
          .memory = memory.data(),
          .units = bytes,
          .grain = kSweepGrainBytes,
          .work = 2 * static_cast<double>(bytes)};
}

void Probe::run(ThreadPool& pool) const {
  const KernelFloatMode float_mode;
  pool.run({.function = function, .arguments = &memory, .units = units, .grain = grain});
}

}  // namespace reprise::runtime
