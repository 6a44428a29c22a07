// Builds a model of whichever family a config names. Each family has a row in families.cc.
#pragma once

#include "frontends/huggingface/config.h"
#include "frontends/model.h"

namespace reprise::huggingface {

/// The model that a config describes, with no weights and no tokenizer.
absl::StatusOr<Model> buildModel(mlir::MLIRContext& context, Config config,
                                 const ModelOptions& options);

}  // namespace reprise::huggingface
