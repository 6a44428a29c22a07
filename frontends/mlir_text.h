// Reads a model that is written in the graph dialect's text form.
#pragma once

#include <string_view>

#include "frontends/model.h"

namespace reprise {

/// `name` stands for the text in messages.
absl::StatusOr<Model> parseMlirModel(mlir::MLIRContext& context, std::string_view text,
                                     const std::string& name, const ModelOptions& options);

}  // namespace reprise
