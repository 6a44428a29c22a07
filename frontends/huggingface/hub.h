// Finds models of the Hugging Face Hub in the standard cache, or downloads them into it.
#pragma once

#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"

namespace reprise::huggingface {

/// Whether `text` has the form "name" or "owner/name", optionally followed by "@revision", and does
/// not end as the name of a model's file does. Many relative paths have that form too, so look for
/// a local file first.
bool isHubId(std::string_view text);

enum class HubFiles {
  /// config.json alone.
  kConfig,
  /// Also whichever files of the tokenizer and preprocessor exist.
  kAllButWeights,
  /// Also the safetensors weights, if the model has any weights.
  kAll,
};

/// Returns the absolute path of the snapshot folder that holds the files. Progress goes to stderr.
absl::StatusOr<std::filesystem::path> fetchFromHub(std::string_view id, HubFiles files);

}  // namespace reprise::huggingface
