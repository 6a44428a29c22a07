// GPT-2, as Transformers' GPT2LMHeadModel computes it.

#include <cmath>

#include "frontends/huggingface/decoders.h"
#include "frontends/huggingface/settings.h"

namespace reprise::huggingface {
namespace {

DecoderNames gpt2Names() {
  return {.base = "transformer",
          .tokens = "wte",
          .positions = "wpe",
          .layers = "h",
          .final_norm = "ln_f",
          .attention_norm = "ln_1",
          .attention = "attn",
          .mlp_norm = "ln_2",
          .query_key_value = "c_attn",
          .output = "c_proj",
          .up = "c_fc",
          .down = "c_proj"};
}

std::vector<Decoder::Layer> readLayers(Config& config, int64_t head_size) {
  int64_t count = config.count("n_layer", 12, Decoder::kMaxLayers);
  std::vector<Decoder::Layer> layers(config.count("num_hidden_layers", count, Decoder::kMaxLayers));
  double factor = config.flag("scale_attn_weights", true) ? 1 : std::sqrt(head_size);
  bool scales_by_layer = config.flag("scale_attn_by_inverse_layer_idx", false);
  for (size_t i = 0; i < layers.size(); ++i) {
    layers[i].score_factor = scales_by_layer ? factor / static_cast<double>(i + 1) : factor;
  }
  return layers;
}

}  // namespace

/// Transformers' generic names win over GPT-2's own, and the defaults are the 124M model's.
Decoder readGpt2(Config& config) {
  Decoder decoder;
  decoder.vocabulary = config.count("vocab_size", 50257);
  decoder.positions = config.count("max_position_embeddings", config.count("n_positions", 1024));
  decoder.width = config.count("hidden_size", config.count("n_embd", 768));
  int64_t heads = config.count("num_attention_heads", config.count("n_head", 12));
  checkHeads(config, config.isSet("num_attention_heads") ? "num_attention_heads" : "n_head", heads,
             decoder.width);
  decoder.attention = {.heads = heads,
                       .groups = heads,
                       .head_size = decoder.width / heads,
                       .has_input_bias = true,
                       .has_output_bias = true,
                       .dropout = config.rate("attn_pdrop", 0.1)};
  decoder.mlp = {.width = config.count("n_inner", 4 * decoder.width),
                 .activation = readActivation(config, "activation_function", "gelu_new"),
                 .is_gated = false,
                 .has_bias = true};
  decoder.layers = readLayers(config, decoder.attention.head_size);
  decoder.rotary.reset();
  decoder.norm = Norm::layerNorm(config.number("layer_norm_epsilon", 1e-5));
  decoder.ties_embeddings = config.flag("tie_word_embeddings", true);
  decoder.embedding_dropout = config.rate("embd_pdrop", 0.1);
  decoder.residual_dropout = config.rate("resid_pdrop", 0.1);
  decoder.stddev = config.number("initializer_range", 0.02);
  // Each layer adds to the residual stream twice, so these weights start smaller with depth.
  decoder.residual_stddev = decoder.stddev / std::sqrt(2 * decoder.layers.size());
  decoder.names = gpt2Names();
  decoder.weights_have_inputs_first = true;
  config.refuseIfSet({"add_cross_attention", "pruned_heads"});
  return decoder;
}

}  // namespace reprise::huggingface
