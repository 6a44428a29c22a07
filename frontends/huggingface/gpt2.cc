// GPT-2, as Transformers' GPT2LMHeadModel computes it.

#include <cmath>

#include "frontends/huggingface/families.h"
#include "support/status.h"

namespace reprise::huggingface {
namespace {

using graph::Tensor;

constexpr int64_t kMaxLayers = 256;

struct Gpt2 {
  /// Transformers' generic names win over GPT-2's own, and the defaults are the 124M model's.
  explicit Gpt2(Config& config)
      : vocabulary(config.count("vocab_size", 50257)),
        positions(config.count("max_position_embeddings", config.count("n_positions", 1024))),
        width(config.count("hidden_size", config.count("n_embd", 768))),
        layers(
            config.count("num_hidden_layers", config.count("n_layer", 12, kMaxLayers), kMaxLayers)),
        heads(config.count("num_attention_heads", config.count("n_head", 12))),
        mlp_width(config.count("n_inner", 4 * width)),
        activation(readActivation(config, "activation_function", "gelu_new")),
        epsilon(config.number("layer_norm_epsilon", 1e-5)),
        stddev(config.number("initializer_range", 0.02)),
        embedding_dropout(config.rate("embd_pdrop", 0.1)),
        attention_dropout(config.rate("attn_pdrop", 0.1)),
        residual_dropout(config.rate("resid_pdrop", 0.1)),
        scales_by_size(config.flag("scale_attn_weights", true)),
        scales_by_layer(config.flag("scale_attn_by_inverse_layer_idx", false)),
        ties_embeddings(config.flag("tie_word_embeddings", true)) {
    if (width % heads != 0) {
      config.refuse(config.isSet("num_attention_heads") ? "num_attention_heads" : "n_head",
                    absl::StrFormat("but the heads must divide the width, %d", width));
    }
    for (const char* key : {"add_cross_attention", "pruned_heads"}) {
      if (config.isSet(key)) config.refuse(key, "which is not supported; use a model without it");
    }
  }

  Tensor project(ModelBuilder& m, StringRef name, Tensor x, int64_t outputs) const {
    return m.linear(name, x, {.outputs = outputs, .stddev = stddev, .inputs_first = true});
  }

  /// Each layer adds to the residual stream twice, so these weights start smaller with depth.
  Tensor addToResidual(ModelBuilder& m, Tensor residual, Tensor x) const {
    double scaled = stddev / std::sqrt(2.0 * static_cast<double>(layers));
    x = m.linear("c_proj", x, {.outputs = width, .stddev = scaled, .inputs_first = true});
    return residual + m.dropout(x, residual_dropout);
  }

  Tensor attentionBlock(ModelBuilder& m, Tensor x, int64_t batch, int64_t layer) const {
    m.role("attention.norm");
    Tensor y = m.layerNorm("ln_1", x, epsilon);
    auto scope = m.module("attn");
    m.role("attention.qkv");
    SmallVector<Tensor> qkv = split(project(m, "c_attn", y, 3 * width), 1, {width, width, width});

    m.role("attention.core");
    int64_t head_size = width / heads;
    double scale = scales_by_size ? 1 / std::sqrt(head_size) : 1;
    if (scales_by_layer) scale /= static_cast<double>(layer + 1);
    y = m.attention(qkv[0], qkv[1], qkv[2],
                    {.batch = batch,
                     .head_size = head_size,
                     .scale = scale,
                     .causal = true,
                     .dropout = attention_dropout});
    m.role("attention.output");
    return addToResidual(m, x, y);
  }

  Tensor mlpBlock(ModelBuilder& m, Tensor x) const {
    m.role("mlp.norm");
    Tensor y = m.layerNorm("ln_2", x, epsilon);
    auto scope = m.module("mlp");
    m.role("mlp.up");
    y = project(m, "c_fc", y, mlp_width);
    m.role("mlp.activation");
    y = m.activate(activation, y);
    m.role("mlp.down");
    return addToResidual(m, x, y);
  }

  /// Returns the last hidden states and the token embeddings.
  std::pair<Tensor, Tensor> transformer(ModelBuilder& m, Tensor ids) const {
    auto scope = m.module("transformer");
    auto [batch, seq] = std::pair(ids.shape()[0], ids.shape()[1]);
    m.role("embedding");
    Tensor tokens = m.normalParameter("wte.weight", {vocabulary, width}, stddev);
    Tensor places = slice(m.normalParameter("wpe.weight", {positions, width}, stddev), 0, 0, seq);
    Tensor x =
        m.dropout(reshape(gather(tokens, ids) + places, {batch * seq, width}), embedding_dropout);
    for (int64_t layer = 0; layer < layers; ++layer) {
      auto layer_scope = m.layer("h", layer);
      x = mlpBlock(m, attentionBlock(m, x, batch, layer));
    }
    m.role("final norm");
    return {m.layerNorm("ln_f", x, epsilon), tokens};
  }

  Tensor loss(ModelBuilder& m, int64_t batch, int64_t seq) const {
    auto [x, head] = transformer(m, m.indexes("input_ids", {batch, seq}));
    m.role("loss");
    if (ties_embeddings) {
      m.alias(head, "lm_head.weight");
    } else {
      head = m.normalParameter("lm_head.weight", {vocabulary, width}, stddev);
    }
    return m.nextTokenLoss(x, head, m.indexes("labels", {batch, seq}, "input_ids"));
  }

  int64_t vocabulary;
  int64_t positions;
  int64_t width;
  int64_t layers;
  int64_t heads;
  int64_t mlp_width;
  Activation activation;
  double epsilon;
  double stddev;
  double embedding_dropout;
  double attention_dropout;
  double residual_dropout;
  bool scales_by_size;
  bool scales_by_layer;
  bool ties_embeddings;
};

}  // namespace

Built buildGpt2(mlir::MLIRContext& context, Config& config, const ModelOptions& options) {
  Gpt2 model(config);
  RETURN_IF_ERROR(config.status());
  int64_t seq = options.seq.value_or(model.positions);
  if (seq < 2 || seq > model.positions) {
    return badInput("%s: --seq is %d, but must be from 2 to the model's n_positions, %d",
                    config.name(), seq, model.positions);
  }
  ModelBuilder builder(context, options, "transformer.");
  return builder.finish(model.loss(builder, options.batch.value_or(1), seq));
}

}  // namespace reprise::huggingface
