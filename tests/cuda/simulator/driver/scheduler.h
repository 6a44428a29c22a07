// Defers the device's work, and runs it in the least convenient order that its dependencies allow.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

namespace reprise::simulator {

using Work = std::function<void()>;

struct Task;
using Tasks = std::vector<std::shared_ptr<Task>>;

struct Task {
  /// Empty for a task that only joins others.
  Work work;
  Tasks dependencies;
  bool done = false;
  bool polled = false;
  /// How many tasks had run when this one was done.
  uint64_t finish_tick = 0;
};

/// Nothing runs until the host waits, and then only what it waits for. Work that should have been
/// ordered before it, but was not, is thus left undone. Under an odd seed all other work follows at
/// once, which exposes the opposite mistake: a result overwritten before the host has read it.
class Scheduler {
 public:
  explicit Scheduler(uint64_t seed) : random_(seed), runs_ahead_(seed % 2 == 1) {}
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  std::shared_ptr<Task> add(Work work, Tasks dependencies);
  void complete(const Tasks& tasks);
  void completeAll();
  /// False the first time that an unfinished task is asked about. The second time it has finished.
  bool poll(const Tasks& tasks);

  uint64_t nextRandom();

 private:
  void run(const Tasks& goals);

  /// In the order of issue.
  Tasks pending_;
  uint64_t tick_ = 0;
  uint64_t random_;
  bool runs_ahead_;
};

}  // namespace reprise::simulator
