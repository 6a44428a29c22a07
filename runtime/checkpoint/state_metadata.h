// The training state's scalars, as the metadata of a safetensors file. See docs/formats.md.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/training/training_state.h"
#include "support/safetensors.h"

namespace reprise::runtime {

inline constexpr std::string_view kStateFileName = "training_state.safetensors";
inline constexpr int64_t kStateFormatVersion = 1;

/// The state file's last tensor: the checksum of every byte before it.
inline constexpr std::string_view kChecksumTensor = "reprise.checksum";

struct StateMetadata {
  TrainingState state;
  /// Of the weights file that was saved with it.
  uint64_t weights_checksum = 0;
};

SafetensorsMetadata encodeStateMetadata(const StateMetadata& metadata);

/// Refuses a version that is newer than `kStateFormatVersion`.
absl::StatusOr<StateMetadata> decodeStateMetadata(const SafetensorsFile& file);

}  // namespace reprise::runtime
