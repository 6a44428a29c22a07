// Limits a computation by its steps. Unlike time, they are the same in every run.
#pragma once

#include <cstdint>

namespace reprise::planner {

class WorkMeter {
 public:
  explicit WorkMeter(int64_t steps) : steps_left_(steps) {}
  /// A share of `whole`, which is also charged for every step.
  WorkMeter(WorkMeter& whole, int64_t steps) : whole_(&whole), steps_left_(steps) {}

  [[nodiscard]] bool isSpent() const { return steps_left_ <= 0; }
  [[nodiscard]] int64_t stepsLeft() const { return steps_left_; }
  void charge(int64_t steps) {
    for (WorkMeter* meter = this; meter != nullptr; meter = meter->whole_) {
      meter->steps_left_ -= steps;
    }
  }

 private:
  WorkMeter* whole_ = nullptr;
  int64_t steps_left_;
};

}  // namespace reprise::planner
