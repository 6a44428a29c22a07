// What the configs of Llama and of the families derived from it have in common.
#pragma once

#include <optional>

#include "frontends/decoder.h"
#include "frontends/huggingface/config.h"

namespace reprise::huggingface {

/// What a family assumes of the settings that its config leaves out. These are Llama's.
struct LlamaDefaults {
  int64_t vocabulary = 32000;
  int64_t positions = 2048;
  int64_t mlp_width = 11008;
  /// As many as the heads if absent.
  std::optional<int64_t> groups;
  /// The width's share for each head if absent.
  std::optional<int64_t> head_size;
  double epsilon = 1e-6;
  std::optional<int64_t> padding_token;
};

/// Reads all but biases and windows, in which the families differ. Unless `is_rotary`, positions
/// are learned.
Decoder readLlamaKin(Config& config, const LlamaDefaults& defaults, bool is_rotary = true);

/// Reads `attention_bias`, which covers all four projections.
void readAttentionBias(Config& config, Decoder& decoder);

/// Gives `sliding_window` to the layers that `layer_types` marks, or else to those from
/// `first_sliding_layer` on.
void readWindows(Config& config, Decoder& decoder, int64_t first_sliding_layer);

}  // namespace reprise::huggingface
