// The entries that continue a text, over a cache of keys and values.
#pragma once

#include "frontends/decoder.h"
#include "frontends/model_builder.h"

namespace reprise {

/// Adds `prefill` and `generate`, as runtime/format/settings.h describes them, for texts of up to
/// `context_tokens`.
void addGenerationEntries(ModelBuilder& m, const Decoder& decoder, int64_t context_tokens);

}  // namespace reprise
