// Threads that share the units of one kernel at a time.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/cpu/signal_word.h"
#include "runtime/format/kernel_abi.h"

namespace reprise::runtime {

/// A kernel with its arguments bound.
struct KernelCall {
  format::KernelFunction function;
  void* const* arguments;
  /// Has `scratch_bytes` for each of min(max_threads, units) threads.
  std::byte* workspace;
  int64_t scratch_bytes;
  int64_t units;
  int64_t grain;
  int64_t max_threads = INT64_MAX;
};

/// OpenMP and pthreadpool leave the size of stacks to the environment, which a hard budget cannot,
/// and wait at each kernel for every thread, even one that the system has not scheduled.
class ThreadPool {
 public:
  /// `threads` counts the caller of `run`, who works too.
  static absl::StatusOr<std::unique_ptr<ThreadPool>> create(int threads);
  ~ThreadPool();

  int threads() const { return static_cast<int>(workers_.size()) + 1; }

  /// Returns when every unit has run. Allocates nothing. The caller must hold a
  /// `KernelFloatMode`. Of several at once, the workers help the first, and the others work alone.
  void run(const KernelCall& call);

 private:
  static constexpr size_t kCacheLineBytes = 64;
  static constexpr uint32_t kGateOpen = uint32_t{1} << 31;

  ThreadPool() = default;

  void serve();
  bool enterGate();
  void runChunks(int slot);

  std::vector<pthread_t> workers_;
  std::atomic<int> slots_taken_ = 0;
  std::atomic<bool> stopping_ = false;
  /// Whether a caller has the workers.
  std::atomic<bool> is_taken_ = false;

  // Written only while the gate is closed and empty; read only from inside it.
  const KernelCall* call_ = nullptr;
  int64_t participants_ = 0;

  /// Counts calls, to rouse the workers.
  alignas(kCacheLineBytes) SignalWord calls_;
  /// `kGateOpen` while units may remain, plus the number of workers inside.
  alignas(kCacheLineBytes) SignalWord gate_;
  alignas(kCacheLineBytes) std::atomic<int64_t> next_chunk_ = 0;
};

}  // namespace reprise::runtime
