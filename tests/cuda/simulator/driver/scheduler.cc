#include "tests/cuda/simulator/driver/scheduler.h"

#include <cfenv>
#include <utility>

namespace reprise::simulator {
namespace {

/// The device's arithmetic must not depend on how the calling thread rounds or flushes.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

}  // namespace

Scheduler::~Scheduler() {
  // A long chain would otherwise be destroyed recursively.
  for (const auto& task : pending_) task->dependencies.clear();
}

uint64_t Scheduler::nextRandom() {
  random_ = random_ * 6364136223846793005 + 1442695040888963407;
  return random_ >> 33;
}

std::shared_ptr<Task> Scheduler::add(Work work, Tasks dependencies) {
  return pending_.emplace_back(
      std::make_shared<Task>(Task{std::move(work), std::move(dependencies)}));
}

/// Starts from the last goal.
void Scheduler::run(const Tasks& goals) {
  const DefaultFloatEnvironment environment;
  Tasks stack = goals;
  while (!stack.empty()) {
    Task& task = *stack.back();
    if (Tasks& waits = task.dependencies; !waits.empty()) {
      std::swap(waits[nextRandom() % waits.size()], waits.back());
      stack.push_back(std::move(waits.back()));
      waits.pop_back();
      continue;
    }
    if (const Work work = std::exchange(task.work, nullptr)) work();
    if (!std::exchange(task.done, true)) task.finish_tick = ++tick_;
    stack.pop_back();
  }
  std::erase_if(pending_, [](const auto& task) { return task->done; });
}

void Scheduler::complete(const Tasks& tasks) {
  run(tasks);
  if (runs_ahead_) completeAll();
}

// What was issued last goes first, since a forgotten dependency always points back in time.
void Scheduler::completeAll() { run(pending_); }

bool Scheduler::poll(const Tasks& tasks) {
  bool ready = true;
  for (const auto& task : tasks) ready &= task->done || std::exchange(task->polled, true);
  if (ready) complete(tasks);
  return ready;
}

}  // namespace reprise::simulator
