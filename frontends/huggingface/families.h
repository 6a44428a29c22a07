// The model families. Each has a file of its own, and a row in folder.cc's table. Decoders are
// declared in decoders.h.
#pragma once

#include "absl/status/statusor.h"

#include "frontends/huggingface/config.h"
#include "frontends/huggingface/settings.h"
#include "frontends/model_builder.h"

namespace reprise::huggingface {

using Built = absl::StatusOr<Model>;

}  // namespace reprise::huggingface
