// OLMo is Llama with layer norms that have no parameters. OLMo 2 has RMS norms, but after each
// branch, and on queries and keys.

#include "frontends/huggingface/decoders.h"
#include "frontends/huggingface/llama_kin.h"

namespace reprise::huggingface {
namespace {

constexpr LlamaDefaults kDefaults = {.vocabulary = 50304, .epsilon = 1e-5, .padding_token = 1};

}  // namespace

Decoder readOlmo(Config& config) {
  Decoder decoder = readLlamaKin(config, kDefaults);
  readAttentionBias(config, decoder);
  decoder.norm = {.centered = true, .has_scale = false, .epsilon = kDefaults.epsilon};
  if (config.hasValue("clip_qkv")) decoder.attention.clip = config.number("clip_qkv", 0);
  return decoder;
}

Decoder readOlmo2(Config& config) {
  Decoder decoder = readLlamaKin(config, kDefaults);
  readAttentionBias(config, decoder);
  decoder.attention.query_key_norm = Decoder::NormSpan::kAllHeads;
  decoder.normalizes_outputs = true;
  decoder.names.attention_norm = "post_attention_layernorm";
  decoder.names.mlp_norm = "post_feedforward_layernorm";
  return decoder;
}

}  // namespace reprise::huggingface
