// Writes a decoder as a config that huggingface/decoders.h reads back.

#include <nlohmann/json.hpp>

#include "frontends/configs/frameworks.h"
#include "frontends/huggingface/decoders.h"
#include "frontends/huggingface/settings.h"

namespace reprise::configs {
namespace {

using nlohmann::json;

bool normalizesHeads(const Decoder& d) {
  return d.attention.query_key_norm != Decoder::NormSpan::kNone;
}
bool scalesScores(const Decoder& d) { return d.layers.front().score_factor == 1; }

bool isGpt2(const Decoder& d) {
  const Decoder::Attention& a = d.attention;
  return !d.rotary && d.norm.centered && d.norm.has_shift && !d.normalizes_outputs &&
         a.groups == a.heads && a.heads * a.head_size == d.width && a.has_output_bias && !a.clip &&
         !normalizesHeads(d) && !d.mlp.is_gated && d.mlp.has_bias;
}

/// Which of Llama and its kin computes the decoder, if any does.
std::optional<std::string_view> findLlamaKin(const Decoder& d) {
  const Decoder::Attention& a = d.attention;
  if (!d.rotary || !d.mlp.is_gated || d.norm.has_shift || !scalesScores(d) ||
      d.embedding_dropout.value_or(0) > 0 || d.residual_dropout.value_or(0) > 0 ||
      a.has_input_bias != a.has_output_bias || normalizesHeads(d) != d.normalizes_outputs) {
    return std::nullopt;
  }
  if (!d.norm.centered && d.norm.has_scale && !a.clip) {
    if (!d.normalizes_outputs) return "llama";
    if (!d.mlp.has_bias) return "olmo2";
  }
  bool is_bare_norm = d.norm.centered && !d.norm.has_scale && d.norm.epsilon == 1e-5;
  if (is_bare_norm && !d.normalizes_outputs && !d.mlp.has_bias) return "olmo";
  return std::nullopt;
}

json describeGpt2(const Decoder& d) {
  return {{"model_type", "gpt2"},
          {"n_positions", d.positions},
          {"n_embd", d.width},
          {"n_layer", d.layers.size()},
          {"n_head", d.attention.heads},
          {"n_inner", d.mlp.width},
          {"activation_function", huggingface::nameOf(d.mlp.activation)},
          {"layer_norm_epsilon", d.norm.epsilon},
          {"scale_attn_weights", scalesScores(d)},
          {"attn_pdrop", d.attention.dropout},
          {"embd_pdrop", d.embedding_dropout.value_or(0)},
          {"resid_pdrop", d.residual_dropout.value_or(0)}};
}

json describeLlamaKin(const Decoder& d) {
  std::optional<std::string_view> family = findLlamaKin(d);
  json config = {{"model_type", family.value_or(huggingface::kOwnDecoderType)},
                 {"max_position_embeddings", d.positions},
                 {"hidden_size", d.width},
                 {"num_hidden_layers", d.layers.size()},
                 {"num_attention_heads", d.attention.heads},
                 {"num_key_value_heads", d.attention.groups},
                 {"head_dim", d.attention.head_size},
                 {"attention_bias", d.attention.has_input_bias},
                 {"attention_dropout", d.attention.dropout},
                 {"intermediate_size", d.mlp.width},
                 {"hidden_act", huggingface::nameOf(d.mlp.activation)},
                 {"mlp_bias", d.mlp.has_bias},
                 {"rms_norm_eps", d.norm.epsilon}};
  if (d.rotary) config["rope_theta"] = d.rotary->theta;
  if (d.attention.clip) config["clip_qkv"] = *d.attention.clip;
  if (family) return config;

  config.update({{"learned_positions", !d.rotary},
                 {"attention_output_bias", d.attention.has_output_bias},
                 {"scale_attn_weights", scalesScores(d)},
                 {"gated_mlp", d.mlp.is_gated},
                 {"norm_centered", d.norm.centered},
                 {"norm_weight", d.norm.has_scale},
                 {"norm_bias", d.norm.has_shift},
                 {"norm_after", d.normalizes_outputs},
                 {"qk_norm", normalizesHeads(d)},
                 {"embedding_dropout", d.embedding_dropout.value_or(0)},
                 {"residual_dropout", d.residual_dropout.value_or(0)}});
  return config;
}

}  // namespace

json describeDecoder(const Decoder& decoder) {
  json config = isGpt2(decoder) ? describeGpt2(decoder) : describeLlamaKin(decoder);
  // In Transformers a padding token's embedding gets no gradient, but in these frameworks it does.
  config.update({{"vocab_size", decoder.vocabulary},
                 {"tie_word_embeddings", decoder.ties_embeddings},
                 {"initializer_range", decoder.stddev},
                 {"pad_token_id", nullptr}});
  return config;
}

}  // namespace reprise::configs
