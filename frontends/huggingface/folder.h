// Reads a Hugging Face folder: its config, and the small files beside it.
#pragma once

#include <filesystem>

#include "frontends/model.h"

namespace reprise::huggingface {

/// The model of a config.json, which stands for its whole folder.
absl::StatusOr<Model> readModel(mlir::MLIRContext& context,
                                const std::filesystem::path& config_path,
                                const ModelOptions& options);

/// Takes the tokenizer's files, and others that belong beside saved weights, from the model's
/// folder.
absl::Status readAssets(Model& model);

}  // namespace reprise::huggingface
