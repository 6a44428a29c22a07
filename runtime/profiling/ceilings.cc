#include "runtime/profiling/ceilings.h"

#include <algorithm>
#include <chrono>
#include <memory>

#include "runtime/cpu/probes.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

/// The best trial counts, since whatever else the machine does can only slow one. They go on until
/// the threads have had time to wake and to move to cores of their own.
constexpr int kMinTrials = 5;
constexpr std::chrono::milliseconds kMinTrialsTime{150};

double bestRate(ThreadPool& pool, const Probe& probe) {
  using Clock = std::chrono::steady_clock;
  Clock::duration best = Clock::duration::max();
  const Clock::time_point end = Clock::now() + kMinTrialsTime;
  for (int trial = 0; trial < kMinTrials || Clock::now() < end; ++trial) {
    const Clock::time_point start = Clock::now();
    probe.run(pool);
    best = std::clamp(Clock::now() - start, Clock::duration(1), best);
  }
  return probe.work / std::chrono::duration<double>(best).count();
}

}  // namespace

absl::StatusOr<std::optional<format::Ceilings>> findCeilings(Instance& instance) {
  const schema::Program& program = instance.program().description();
  if (format::isForCuda(program)) {
    const schema::Card* card = program.target()->card();
    if (card == nullptr) return std::optional<format::Ceilings>();
    return format::Ceilings{card->f32_flops(), card->bf16_flops(), card->bytes_per_second()};
  }

  const int threads = instance.device().threads();
  ASSIGN_OR_RETURN(const std::unique_ptr<ThreadPool> pool, ThreadPool::create(threads));
  const double flops = bestRate(*pool, Probe::ofArithmetic(*program.target(), threads));
  const double bytes_per_second = bestRate(*pool, Probe::ofBandwidth(instance.arena()));
  // Other targets widen bf16, and compute in f32.
  const std::optional<Probe> bf16 = Probe::ofBf16Arithmetic(*program.target(), threads);
  return format::Ceilings{flops, bf16 ? bestRate(*pool, *bf16) : flops, bytes_per_second};
}

}  // namespace reprise::runtime
