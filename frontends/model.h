// Reads a model, in whatever form a user has it, into the graph dialect.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "absl/status/statusor.h"

#include "dialects/graph/ops.h"
#include "frontends/model_options.h"

namespace reprise {

struct Model {
  /// Holds an entry named `train`: the forward pass.
  mlir::OwningOpRef<ModuleOp> module;
  /// The folder that weights would be in, if the model came from one.
  std::optional<std::filesystem::path> folder;
  /// Small files, by name, that belong beside saved weights.
  std::map<std::string, std::string> assets;
};

/// Takes a Hugging Face folder, a config file of any name, or a .mlir file. Reads no weights.
absl::StatusOr<Model> readModel(mlir::MLIRContext& context, const std::filesystem::path& path,
                                const ModelOptions& options);

}  // namespace reprise
