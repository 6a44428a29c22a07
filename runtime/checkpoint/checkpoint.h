// Reading a checkpoint back, to resume from it.
#pragma once

#include <filesystem>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/execution/instance.h"
#include "runtime/training/training_state.h"
#include "runtime/weights/stored_weights.h"

namespace reprise::runtime {

/// A checkpoint that is whole and suits the program, but is not yet in an arena.
class Checkpoint {
 public:
  /// Reads both files through once, to check their checksums.
  static absl::StatusOr<Checkpoint> open(const Program& program,
                                         const std::filesystem::path& folder);

  const TrainingState& state() const { return state_; }

  /// Streams the weights and the optimizer state into an instance of the same program.
  absl::Status loadInto(Instance& instance) const;

 private:
  Checkpoint(const TrainingState& state, StoredWeights weights)
      : state_(state), weights_(std::move(weights)) {}

  TrainingState state_;
  StoredWeights weights_;
  std::vector<std::pair<const schema::Variable*, StoredTensor>> optimizer_state_;
};

}  // namespace reprise::runtime
