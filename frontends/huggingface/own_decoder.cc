// What a training config can describe and no family of Transformers computes: Llama's settings,
// with a switch for each way to depart from it.

#include <cmath>

#include "frontends/huggingface/decoders.h"
#include "frontends/huggingface/llama_kin.h"

namespace reprise::huggingface {

Decoder readOwnDecoder(Config& config) {
  bool is_rotary = !config.flag("learned_positions", false);
  Decoder decoder = readLlamaKin(config, {}, is_rotary);
  readAttentionBias(config, decoder);

  Decoder::Attention& attention = decoder.attention;
  attention.has_output_bias = config.flag("attention_output_bias", attention.has_input_bias);
  if (config.hasValue("clip_qkv")) attention.clip = config.number("clip_qkv", 0);
  if (config.flag("qk_norm", false)) attention.query_key_norm = Decoder::NormSpan::kAllHeads;
  if (!config.flag("scale_attn_weights", true)) {
    for (Decoder::Layer& layer : decoder.layers)
      layer.score_factor = std::sqrt(attention.head_size);
  }
  decoder.mlp.has_bias = config.flag("mlp_bias", false);
  decoder.mlp.is_gated = config.flag("gated_mlp", true);

  decoder.norm.centered = config.flag("norm_centered", false);
  decoder.norm.has_scale = config.flag("norm_weight", true);
  decoder.norm.has_shift = config.flag("norm_bias", false);
  decoder.normalizes_outputs = config.flag("norm_after", false);
  decoder.embedding_dropout = config.rate("embedding_dropout", 0);
  decoder.residual_dropout = config.rate("residual_dropout", 0);
  return decoder;
}

}  // namespace reprise::huggingface
