// Builds the graph of a decoder from its description.
#pragma once

#include <string_view>

#include "frontends/decoder.h"
#include "frontends/model.h"

namespace reprise {

/// `source` names the file that described the decoder, for messages.
absl::StatusOr<Model> buildDecoder(mlir::MLIRContext& context, const Decoder& decoder,
                                   const ModelOptions& options, std::string_view source);

}  // namespace reprise
