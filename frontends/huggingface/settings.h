// Settings that many families spell alike.
#pragma once

#include <optional>
#include <string_view>

#include "frontends/huggingface/config.h"
#include "frontends/layers.h"

namespace reprise::huggingface {

/// Reads an activation by the name that Transformers gives it.
Activation readActivation(Config& config, std::string_view key, std::string_view fallback);

/// A name that `readActivation` reads back.
std::string_view nameOf(Activation activation);

/// Refuses the setting `key` unless the heads divide the width.
void checkHeads(Config& config, std::string_view key, int64_t heads, int64_t width);

/// The row of the token embeddings that `pad_token_id` names, if any.
std::optional<int64_t> readPaddingToken(Config& config, int64_t vocabulary,
                                        std::optional<int64_t> fallback);

}  // namespace reprise::huggingface
