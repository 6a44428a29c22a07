// Writing a checkpoint: a Hugging Face folder, with the training state beside the weights.
#pragma once

#include <filesystem>

#include "absl/status/status.h"
#include "runtime/execution/instance.h"
#include "runtime/training/training_state.h"
#include "support/file.h"

namespace reprise::runtime {

/// Checks what can be known before training: that the folder can be written, and has room. Leaves
/// no trace.
absl::Status checkCanSave(const Program& program, const std::filesystem::path& folder);

/// Streams the checkpoint out of the arena, and replaces the folder's previous one atomically. The
/// bytes do not depend on the plan. `tokenizer`, unless null, is saved as the tokenizer.json, in
/// place of the program's own.
absl::Status saveCheckpoint(const Instance& instance, const TrainingState& state,
                            const File* tokenizer, const std::filesystem::path& folder);

}  // namespace reprise::runtime
