// The families of encoders. Each builds its own graph, and may change the config that is saved.
#pragma once

#include "frontends/huggingface/config.h"
#include "frontends/model.h"

namespace reprise::huggingface {

absl::StatusOr<Model> buildBert(mlir::MLIRContext& context, Config& config,
                                const ModelOptions& options);
absl::StatusOr<Model> buildFlava(mlir::MLIRContext& context, Config& config,
                                 const ModelOptions& options);
absl::StatusOr<Model> buildVit(mlir::MLIRContext& context, Config& config,
                               const ModelOptions& options);

}  // namespace reprise::huggingface
