// The small files of a model's folder.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "support/byte_size.h"

namespace reprise::huggingface {

inline constexpr std::string_view kConfigName = "config.json";
inline constexpr int64_t kMaxConfigBytes = 16 * kMebibyte;

/// What Transformers needs, beside the config, to use saved weights.
inline constexpr std::array kAssetNames = {"tokenizer.json",          "tokenizer_config.json",
                                           "special_tokens_map.json", "chat_template.jinja",
                                           "generation_config.json",  "preprocessor_config.json"};
inline constexpr int64_t kMaxAssetBytes = 64 * kMebibyte;

}  // namespace reprise::huggingface
