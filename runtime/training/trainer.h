// One training step after another.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "runtime/data/dataset.h"
#include "runtime/execution/instance.h"
#include "runtime/training/training_state.h"

namespace reprise::runtime {

class Trainer {
 public:
  /// The instance and the dataset must outlive the trainer. Does not touch the arena.
  static absl::StatusOr<Trainer> create(Instance& instance, const Dataset& dataset,
                                        const TrainingState& state);

  const TrainingState& state() const { return state_; }
  /// Over all of a step's micro-steps.
  int64_t stepRows() const { return dataset_->layout().rows * micro_steps_; }

  /// Feeds the next batches, updates the weights, and returns the loss from before the update.
  /// Allocates nothing. After a failure, such as a loss that is not finite, the weights are spoilt.
  absl::StatusOr<float> step(CommandObserver* observer = nullptr);

 private:
  Trainer(Instance& instance, const Dataset& dataset, const TrainingState& state);

  /// `micro_step` counts from 0 within the step.
  absl::Status runMicroStep(std::string_view entry, int64_t micro_step, CommandObserver* observer);
  absl::Status writeSettings(int64_t micro_step);

  Instance* instance_;
  const Dataset* dataset_;
  TrainingState state_;
  int64_t micro_steps_;
  std::vector<const schema::Variable*> settings_;
  const schema::Variable* loss_;
};

}  // namespace reprise::runtime
