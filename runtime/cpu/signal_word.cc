#include "runtime/cpu/signal_word.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <limits>

namespace reprise::runtime {
namespace {

constexpr std::chrono::microseconds kSpinTime(100);

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

}  // namespace

uint32_t SignalWord::awaitChange(uint32_t old_value) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  uint32_t current = 0;
  while ((current = value.load()) == old_value) {
    if (std::chrono::steady_clock::now() < deadline) {
      relax();
      continue;
    }
    ++sleepers_;
    // Returns at once if the value has changed since it was read.
    syscall(SYS_futex, &value, FUTEX_WAIT_PRIVATE, old_value, nullptr);
    --sleepers_;
  }
  return current;
}

void SignalWord::notify() {
  if (sleepers_ > 0)
    syscall(SYS_futex, &value, FUTEX_WAKE_PRIVATE, std::numeric_limits<int>::max());
}

}  // namespace reprise::runtime
