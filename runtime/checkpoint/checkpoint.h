// Reading a checkpoint back, to resume from it.
#pragma once

#include <filesystem>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "runtime/checkpoint/state_metadata.h"
#include "runtime/execution/instance.h"
#include "runtime/weights/stored_weights.h"

namespace reprise::runtime {

/// A checkpoint that is whole and suits the program, but is not yet in an arena.
class Checkpoint {
 public:
  static absl::StatusOr<bool> existsIn(const std::filesystem::path& folder);

  /// What the state file says of its run, unchecked; nothing if there is none that can be read.
  static std::optional<StateMetadata> peek(const std::filesystem::path& folder);

  /// Reads both files through once, to check their checksums. `base`, unless empty, is where the
  /// base model of an adapter has moved to.
  static absl::StatusOr<Checkpoint> open(const Program& program,
                                         const std::filesystem::path& folder,
                                         const std::filesystem::path& base = {});

  const TrainingState& state() const { return metadata_.state; }
  CheckpointForm form() const { return metadata_.form; }
  StoredWeights& weights() { return weights_; }

  /// Streams the weights and the optimizer state into an instance of the same program.
  absl::Status loadInto(Instance& instance) const;

 private:
  Checkpoint(std::filesystem::path folder, StateMetadata metadata, StoredWeights weights)
      : folder_(std::move(folder)), metadata_(std::move(metadata)), weights_(std::move(weights)) {}

  std::filesystem::path folder_;
  StateMetadata metadata_;
  /// With the optimizer state.
  StoredWeights weights_;
};

}  // namespace reprise::runtime
