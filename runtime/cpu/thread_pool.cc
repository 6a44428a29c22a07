#include "runtime/cpu/thread_pool.h"

#include <algorithm>
#include <csignal>
#include <system_error>
#include <utility>

#include "runtime/cpu/float_mode.h"
#include "support/byte_size.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

/// Kernels use under 64 KiB, and only what they touch becomes resident.
constexpr size_t kStackBytes = 256 * kKibibyte;

/// Units are dealt in rounds of one equal chunk for each participant, which any thread may take. A
/// round covers most of what is left: first chunks are large, because a matmul packs a block on
/// each call, and later ones shrink, so that threads of unequal speed finish together.
std::pair<int64_t, int64_t> boundsOfChunk(int64_t chunk, const KernelCall& call,
                                          int64_t participants) {
  int64_t begin = 0;
  int64_t units = 0;
  for (int64_t round = 0; round <= chunk / participants; ++round) {
    begin += units;
    // Each participant's share of the rounds that follow.
    const int64_t later = ((call.units - begin) / participants + 2) / 4;
    units = call.units - begin - (later < 3 * call.grain ? 0 : later * participants);
  }
  const int64_t part = chunk % participants;
  return {begin + units * part / participants, begin + units * (part + 1) / participants};
}

}  // namespace

absl::StatusOr<std::unique_ptr<ThreadPool>> ThreadPool::create(int threads) {
  std::unique_ptr<ThreadPool> pool(new ThreadPool);
  const auto start = [](void* self) -> void* {
    static_cast<ThreadPool*>(self)->serve();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  // An application's handlers must not run on these small stacks. Faults cannot be put off.
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, fault);
  pthread_attr_setsigmask_np(&attributes, &blocked);
  pool->workers_.reserve(threads);
  int error = 0;
  while (error == 0 && pool->threads() < threads) {
    pthread_t worker;
    error = pthread_create(&worker, &attributes, start, pool.get());
    if (error == 0) pool->workers_.push_back(worker);
  }
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    return runFailure("cannot start %d threads: %s; ask for fewer with --threads", threads,
                      std::generic_category().message(error));
  }
  return pool;
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++calls_.value;
  calls_.notify();
  for (const pthread_t worker : workers_) pthread_join(worker, nullptr);
}

void ThreadPool::run(const KernelCall& call) {
  const int64_t participants =
      std::min({int64_t{threads()}, call.max_threads, call.units / call.grain});
  if (participants <= 1 || is_taken_.exchange(true, std::memory_order_acquire)) {
    if (call.units > 0) call.function(call.arguments, call.workspace, 0, call.units);
    return;
  }
  call_ = &call;
  participants_ = participants;
  next_chunk_ = 0;
  gate_.value = kGateOpen;
  ++calls_.value;
  calls_.notify();

  runChunks(/*slot=*/0);

  // Every unit is now claimed, so only workers that are already inside matter.
  uint32_t inside = gate_.value -= kGateOpen;
  while (inside != 0) inside = gate_.awaitChange(inside);
  is_taken_.store(false, std::memory_order_release);
}

void ThreadPool::serve() {
  const KernelFloatMode float_mode;
  const int slot = ++slots_taken_;
  for (uint32_t seen = calls_.awaitChange(0); !stopping_; seen = calls_.awaitChange(seen)) {
    if (!enterGate()) continue;
    if (slot < participants_) runChunks(slot);
    if (--gate_.value == 0) gate_.notify();
  }
}

bool ThreadPool::enterGate() {
  uint32_t gate = gate_.value;
  while ((gate & kGateOpen) != 0) {
    if (gate_.value.compare_exchange_weak(gate, gate + 1)) return true;
  }
  return false;
}

void ThreadPool::runChunks(int slot) {
  const KernelCall& call = *call_;
  std::byte* scratch = call.workspace + slot * call.scratch_bytes;
  // The gate orders the kernels' memory; this counter only shares out units.
  while (true) {
    const auto [begin, end] =
        boundsOfChunk(next_chunk_.fetch_add(1, std::memory_order_relaxed), call, participants_);
    if (begin == call.units) return;
    call.function(call.arguments, scratch, begin, end);
  }
}

}  // namespace reprise::runtime
