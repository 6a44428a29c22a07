// Describes a decoder-only Transformer. A family of such models is a function that fills this in,
// and decoder_builder.h makes the graph.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "frontends/layers.h"
#include "frontends/rotary.h"

namespace reprise {

/// What the modules are called in the weights' files, by default as in Llama's.
struct DecoderNames {
  /// Holds every module but the head.
  std::string base = "model";
  std::string tokens = "embed_tokens";
  std::string positions = "embed_positions";
  std::string layers = "layers";
  std::string final_norm = "norm";
  std::string head = "lm_head";

  // In each layer.
  std::string attention_norm = "input_layernorm";
  std::string attention = "self_attn";
  std::string mlp_norm = "post_attention_layernorm";
  std::string mlp = "mlp";

  // In `attention`. If `query_key_value` is not empty, it stands for the three after it.
  std::string query_key_value;
  std::string query = "q_proj";
  std::string key = "k_proj";
  std::string value = "v_proj";
  std::string query_norm = "q_norm";
  std::string key_norm = "k_norm";
  std::string output = "o_proj";

  // In `mlp`.
  std::string gate = "gate_proj";
  std::string up = "up_proj";
  std::string down = "down_proj";
};

/// The defaults describe Llama, but for its sizes.
struct Decoder {
  static constexpr int64_t kMaxLayers = 256;

  /// What one norm of the queries or the keys spans.
  enum class NormSpan : uint8_t { kNone, kEachHead, kAllHeads };

  struct Layer {
    /// How many tokens a token sees, itself included; all earlier ones if absent.
    std::optional<int64_t> window;
    /// Multiplies the scores, beside 1 / sqrt(head_size).
    double score_factor = 1;
  };

  struct Attention {
    int64_t heads = 0;
    /// The heads of keys and values. They divide `heads`.
    int64_t groups = 0;
    /// Even, if the decoder is rotary.
    int64_t head_size = 0;
    bool has_input_bias = false;
    bool has_output_bias = false;
    /// Limits the magnitude of queries, keys and values.
    std::optional<double> clip;
    NormSpan query_key_norm = NormSpan::kNone;
    double dropout = 0;
  };

  struct Mlp {
    int64_t width = 0;
    Activation activation = Activation::kSilu;
    /// Whether it computes activation(gate) * up, and not activation(up).
    bool is_gated = true;
    bool has_bias = false;
  };

  int64_t vocabulary = 0;
  /// The most tokens in a row.
  int64_t positions = 0;
  int64_t width = 0;
  std::vector<Layer> layers;
  Attention attention;
  Mlp mlp;

  /// If absent, each position has a learned embedding.
  std::optional<Rotary> rotary = Rotary{};
  Norm norm;
  /// Whether each branch normalizes its output, and not its input.
  bool normalizes_outputs = false;
  bool ties_embeddings = false;
  /// Looking this token up gives its embedding no gradient.
  std::optional<int64_t> padding_token;

  /// Absent if the family has no dropout there, so that `--dropout` adds none.
  std::optional<double> embedding_dropout;
  std::optional<double> residual_dropout;

  /// Of the initial weights.
  double stddev = 0.02;
  /// Of the weights that add to the residual stream, if theirs differs.
  std::optional<double> residual_stddev;

  DecoderNames names;
  /// Whether the layers' weights are [inputs, outputs]. PyTorch's are [outputs, inputs].
  bool weights_have_inputs_first = false;
};

}  // namespace reprise
