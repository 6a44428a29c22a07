// Reads a model, in whatever form a user has it, into the graph dialect.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

#include "dialects/graph/ops.h"
#include "frontends/model_options.h"
#include "runtime/format/program_generated.h"

namespace reprise {

struct Model {
  /// Holds an entry named `train`: the forward pass. A model that generates text also has the
  /// entries `prefill` and `generate`.
  mlir::OwningOpRef<ModuleOp> module;
  /// The folder that weights would be in, if the model came from one.
  std::optional<std::filesystem::path> folder;
  /// Small files, by name, that belong beside saved weights.
  std::map<std::string, std::string> assets;
  /// For a model that keeps its weights in files of its own kind: those files, within `folder`, and
  /// where each weight lies, by its variable's name.
  std::vector<schema::ModelFileT> files;
  std::map<std::string, schema::StoredRangeT> stored_weights;
  schema::Objective objective = schema::Objective::Other;
  /// Absent without LoRA.
  std::optional<schema::AdapterT> adapter;
  /// The length of the key-value cache; 0 if there is none.
  int64_t context_tokens = 0;
  Framework framework = Framework::kNone;
  TrainingDefaults defaults;
  /// What the user should know of how the files were read, a sentence each.
  std::vector<std::string> notices;
};

/// Takes a Hugging Face folder, a config of any name, or a .mlir or .onnx file. Reads no weights.
absl::StatusOr<Model> readModel(mlir::MLIRContext& context, const std::filesystem::path& path,
                                const ModelOptions& options);

}  // namespace reprise
