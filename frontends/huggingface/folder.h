// Reads a model from a Hugging Face config, and the files beside it.
#pragma once

#include <string_view>

#include "frontends/huggingface/config.h"
#include "frontends/model.h"

namespace reprise::huggingface {

inline constexpr std::string_view kConfigName = "config.json";

/// The model that a config describes, with no weights and no tokenizer.
absl::StatusOr<Model> buildModel(mlir::MLIRContext& context, Config config,
                                 const ModelOptions& options);

/// A config named config.json stands for its whole folder. One of any other name stands alone,
/// since the weights and the tokenizer beside it may belong to another model.
absl::StatusOr<Model> readModel(mlir::MLIRContext& context,
                                const std::filesystem::path& config_path,
                                const ModelOptions& options);

}  // namespace reprise::huggingface
