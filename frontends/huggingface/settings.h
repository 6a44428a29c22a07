// Settings that many families spell alike.
#pragma once

#include <optional>
#include <string_view>

#include "frontends/huggingface/config.h"
#include "frontends/layers.h"

namespace reprise::huggingface {

/// Reads an activation by the name that Transformers gives it.
Activation readActivation(Config& config, std::string_view key, std::string_view fallback);

/// The row of the token embeddings that `pad_token_id` names, if any.
std::optional<int64_t> readPaddingToken(Config& config, int64_t vocabulary,
                                        std::optional<int64_t> fallback);

}  // namespace reprise::huggingface
