// Independent pieces of the tuner's work, on several cores.
#pragma once

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace reprise::tuner {

/// Runs every task from 0 to below `count`, and returns the error of the first that has one.
inline absl::Status runInParallel(int threads, size_t count,
                                  absl::FunctionRef<absl::Status(size_t)> task) {
  // A task may hold a lowered model of hundreds of MiB.
  constexpr size_t kMaxThreads = 8;
  std::vector<absl::Status> results(count);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t id = next++; id < count; id = next++) results[id] = task(id);
  };
  std::vector<std::jthread> others;
  while (others.size() + 1 < std::min({static_cast<size_t>(threads), kMaxThreads, count})) {
    others.emplace_back(work);
  }
  work();
  others.clear();
  absl::Status first;
  for (const absl::Status& result : results) first.Update(result);
  return first;
}

}  // namespace reprise::tuner
