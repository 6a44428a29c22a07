#include "frontends/huggingface/llama_kin.h"

#include "absl/strings/str_format.h"

#include "frontends/huggingface/rotary_settings.h"
#include "frontends/huggingface/settings.h"

namespace reprise::huggingface {
namespace {

Decoder::Attention readAttention(Config& config, const LlamaDefaults& defaults, int64_t width,
                                 bool is_rotary) {
  constexpr std::string_view kGroups = "num_key_value_heads";
  Decoder::Attention attention;
  attention.heads = config.count("num_attention_heads", 32);
  attention.groups = config.has(kGroups) ? config.count(kGroups, attention.heads)
                                         : defaults.groups.value_or(attention.heads);
  attention.head_size =
      config.count("head_dim", defaults.head_size.value_or(width / attention.heads));
  attention.dropout = config.rate("attention_dropout", 0);

  if (attention.heads % attention.groups != 0) {
    config.refuse(kGroups, absl::StrFormat("but must divide the %d heads, which %d does not",
                                           attention.heads, attention.groups));
  }
  if (is_rotary && (attention.head_size == 0 || attention.head_size % 2 != 0)) {
    config.refuse(config.hasValue("head_dim") ? "head_dim" : "num_attention_heads",
                  absl::StrFormat("which makes heads of size %d, but RoPE turns their elements in "
                                  "pairs; make the size even and at least 2",
                                  attention.head_size));
  }
  if (attention.head_size == 0) checkHeads(config, "num_attention_heads", attention.heads, width);
  return attention;
}

}  // namespace

Decoder readLlamaKin(Config& config, const LlamaDefaults& defaults, bool is_rotary) {
  Decoder decoder;
  decoder.vocabulary = config.count("vocab_size", defaults.vocabulary);
  decoder.positions = config.count("max_position_embeddings", defaults.positions);
  decoder.width = config.count("hidden_size", 4096);
  decoder.layers.resize(config.count("num_hidden_layers", 32, Decoder::kMaxLayers));
  decoder.attention = readAttention(config, defaults, decoder.width, is_rotary);
  decoder.mlp.width = config.count("intermediate_size", defaults.mlp_width);
  decoder.mlp.activation = readActivation(config, "hidden_act", "silu");
  decoder.rotary = is_rotary ? std::optional(readRotary(config, decoder.positions)) : std::nullopt;
  decoder.norm.epsilon = config.number("rms_norm_eps", defaults.epsilon);
  decoder.ties_embeddings = config.flag("tie_word_embeddings", false);
  decoder.padding_token = readPaddingToken(config, decoder.vocabulary, defaults.padding_token);
  decoder.stddev = config.number("initializer_range", 0.02);
  config.refuseIfSet({"per_layer_config", "pruned_heads"});
  if (!config.flag("is_causal", true)) {
    config.refuse("is_causal", "but a decoder's attention must be causal; remove the setting");
  }
  return decoder;
}

void readAttentionBias(Config& config, Decoder& decoder) {
  bool has_bias = config.flag("attention_bias", false);
  decoder.attention.has_input_bias = has_bias;
  decoder.attention.has_output_bias = has_bias;
}

void readWindows(Config& config, Decoder& decoder, int64_t first_sliding_layer) {
  constexpr std::string_view kWindow = "sliding_window";
  constexpr std::string_view kTypes = "layer_types";
  std::optional<int64_t> window = config.count(kWindow, 4096);
  if (config.has(kWindow) && !config.hasValue(kWindow)) window.reset();

  std::vector<std::string> types = config.texts(kTypes);
  if (!config.hasValue(kTypes)) {
    for (int64_t i = first_sliding_layer; i < std::ssize(decoder.layers); ++i) {
      decoder.layers[i].window = window;
    }
    return;
  }
  if (types.size() != decoder.layers.size()) {
    config.refuse(kTypes, absl::StrFormat("but must have one type for each of the %d layers",
                                          decoder.layers.size()));
    return;
  }
  for (size_t i = 0; i < types.size(); ++i) {
    if (types[i] == "full_attention") continue;
    if (types[i] != "sliding_attention") {
      config.refuse(kTypes, "but the supported types are full_attention and sliding_attention");
    } else if (!window) {
      config.refuse(kWindow, "but \"layer_types\" has layers that slide; give their window");
    }
    decoder.layers[i].window = window;
  }
}

}  // namespace reprise::huggingface
