// The model families. Each has a file of its own, and a row in folder.cc's table.
#pragma once

#include "absl/status/statusor.h"

#include "frontends/huggingface/config.h"
#include "frontends/model_builder.h"

namespace reprise::huggingface {

using Built = absl::StatusOr<mlir::OwningOpRef<ModuleOp>>;

Built buildGpt2(mlir::MLIRContext& context, Config& config, const ModelOptions& options);

/// Reads an activation by the name that Transformers gives it.
Activation readActivation(Config& config, StringRef key, StringRef fallback);

}  // namespace reprise::huggingface
