#include "runtime/tools/stop_signal.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <string_view>

namespace reprise::runtime {
namespace {

/// `timeout` and job schedulers send one request as several signals, to a process and to its group.
constexpr int64_t kRepeatMilliseconds = 1000;

std::atomic<int> first_signal = 0;
/// 0 until the first signal.
std::atomic<int64_t> deadline_milliseconds = 0;

void onSignal(int number) {
  const int saved_errno = errno;
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  const int64_t now_milliseconds = time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  int64_t deadline = 0;
  if (deadline_milliseconds.compare_exchange_strong(deadline,
                                                    now_milliseconds + kRepeatMilliseconds)) {
    first_signal = number;
    constexpr std::string_view kNote =
        "\nreprise: note: saving after this step; interrupt again to stop without saving\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kNote.data(), kNote.size());
  } else if (now_milliseconds > deadline) {
    std::signal(number, SIG_DFL);
    std::raise(number);
  }
  errno = saved_errno;
}

}  // namespace

void catchStopSignals() {
  struct sigaction action{};
  action.sa_handler = onSignal;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  // The end of a `head` or a `tee` that reads our output must not prevent the save.
  std::signal(SIGPIPE, SIG_IGN);
}

int stopSignal() { return first_signal; }

}  // namespace reprise::runtime
