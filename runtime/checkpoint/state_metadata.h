// What a checkpoint's state file holds. See docs/formats.md.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/execution/instance.h"
#include "runtime/training/training_state.h"
#include "support/safetensors.h"

namespace reprise::runtime {

inline constexpr std::string_view kStateFileName = "training_state.safetensors";
inline constexpr int64_t kStateFormatVersion = 1;

/// The state file's last tensor: the checksum of every byte before it.
inline constexpr std::string_view kChecksumTensor = "reprise.checksum";

/// What a checkpoint holds beside its state file.
enum class CheckpointForm {
  /// All of the weights.
  kModel,
  /// A PEFT adapter. Resuming needs the base model too.
  kAdapter,
  /// The base model with its adapter merged in. The state file holds the adapter itself, and
  /// resuming needs the base model too.
  kMerged,
};

std::string_view weightsFileOf(CheckpointForm form);

/// The variables of the state file: all that changes in training, and that the form's weights file
/// does not give back.
std::vector<const schema::Variable*> stateVariablesOf(const Program& program, CheckpointForm form);

/// Of the frozen parameters, as the arena holds them.
absl::StatusOr<uint64_t> frozenChecksumOf(const Instance& instance);

struct StateMetadata {
  TrainingState state;
  CheckpointForm form = CheckpointForm::kModel;
  /// Of the weights file that was saved with it.
  uint64_t weights_checksum = 0;

  // Only with an adapter.
  double adapter_alpha = 0;
  uint64_t frozen_checksum = 0;
  /// The folder of the base model, unless that is the one that the program names.
  std::string base_folder;
};

SafetensorsMetadata encodeStateMetadata(const StateMetadata& metadata);

/// Refuses a version that is newer than `kStateFormatVersion`.
absl::StatusOr<StateMetadata> decodeStateMetadata(const SafetensorsFile& file);

}  // namespace reprise::runtime
