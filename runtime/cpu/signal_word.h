// A word of memory that threads can wait on.
#pragma once

#include <atomic>
#include <cstdint>

namespace reprise::runtime {

/// Kernels follow each other within microseconds, less than it takes to wake a thread, so a waiter
/// spins briefly before it sleeps. A notification makes no system call unless someone is asleep.
class SignalWord {
 public:
  /// Returns the value, once it is other than `old_value`.
  uint32_t awaitChange(uint32_t old_value);
  /// Call after changing `value`.
  void notify();

  /// Use sequentially consistent operations on it: they order a change against falling asleep.
  std::atomic<uint32_t> value = 0;

 private:
  std::atomic<int> sleepers_ = 0;
};

}  // namespace reprise::runtime
