// The model families. Each has a file of its own, and a row in folder.cc's table. Decoders are
// declared in decoders.h.
#pragma once

#include "absl/status/statusor.h"

#include "frontends/huggingface/config.h"
#include "frontends/huggingface/settings.h"
#include "frontends/model_builder.h"

namespace reprise::huggingface {

using Built = absl::StatusOr<Model>;

Built buildBert(mlir::MLIRContext& context, Config& config, const ModelOptions& options);
Built buildFlava(mlir::MLIRContext& context, Config& config, const ModelOptions& options);
Built buildVit(mlir::MLIRContext& context, Config& config, const ModelOptions& options);

}  // namespace reprise::huggingface
