// Qwen2 is Llama with biases on queries, keys and values. Qwen3 instead normalizes each head's
// queries and keys. In both, the later layers may have a sliding window.

#include <algorithm>

#include "frontends/huggingface/decoders.h"
#include "frontends/huggingface/llama_kin.h"

namespace reprise::huggingface {
namespace {

Decoder readQwen(Config& config, std::optional<int64_t> head_size) {
  Decoder decoder = readLlamaKin(config, {.vocabulary = 151936,
                                          .positions = 32768,
                                          .mlp_width = 22016,
                                          .groups = 32,
                                          .head_size = head_size});
  auto is_full = [](const std::string& type) { return type == "full_attention"; };
  if (config.flag("use_sliding_window", false)) {
    readWindows(config, decoder, config.integer("max_window_layers", 28, /*least=*/0));
  } else if (!std::ranges::all_of(config.texts("layer_types"), is_full)) {
    config.refuse("layer_types", "but all must be full_attention without \"use_sliding_window\"");
  }
  return decoder;
}

}  // namespace

Decoder readQwen2(Config& config) {
  Decoder decoder = readQwen(config, /*head_size=*/std::nullopt);
  decoder.attention.has_input_bias = true;
  return decoder;
}

Decoder readQwen3(Config& config) {
  Decoder decoder = readQwen(config, /*head_size=*/128);
  readAttentionBias(config, decoder);
  decoder.attention.query_key_norm = Decoder::NormSpan::kEachHead;
  return decoder;
}

}  // namespace reprise::huggingface
