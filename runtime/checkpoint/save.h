// Writing a checkpoint: a Hugging Face or PEFT folder, with the training state beside the weights.
//
// All ranks call these functions together, and all get the same outcome.
#pragma once

#include <filesystem>

#include "absl/status/status.h"
#include "runtime/execution/instance.h"
#include "runtime/training/training_state.h"
#include "runtime/weights/stored_weights.h"
#include "support/file.h"

namespace reprise::runtime {

struct SaveOptions {
  std::filesystem::path folder;
  /// Whether a program with an adapter saves it merged into the weights, and not by itself.
  bool merge = false;
  /// What the weights were loaded from, if anything. Frozen ones are copied from there, so they
  /// keep their type and their bytes whatever the arena holds them as.
  const StoredWeights* origin = nullptr;
  /// Saved as the tokenizer.json, in place of the program's own.
  const File* tokenizer = nullptr;
};

/// Checks what can be known before training: that all ranks share the folder, and that it can be
/// written, has room, and holds no weights that the new ones would be mistaken for a part of.
/// Leaves no trace.
absl::Status checkCanSave(const Program& program, const SaveOptions& options,
                          Peers& peers = soleRank());

/// Streams the checkpoint out of the arenas, and replaces the folder's previous one atomically,
/// unless a weight is not finite. The bytes do not depend on the plan.
absl::Status saveCheckpoint(const Instance& instance, const TrainingState& state,
                            const SaveOptions& options);

/// The same without a training state, and without `checkFinite`.
absl::Status saveWeights(const Instance& instance, const SaveOptions& options);

/// The latest update has not been through a loss yet, so only its weights can show that it failed.
absl::Status checkFinite(const Instance& instance, int64_t steps_done);

}  // namespace reprise::runtime
