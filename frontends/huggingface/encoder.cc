#include "frontends/huggingface/encoder.h"

#include <cmath>

#include "frontends/huggingface/settings.h"
#include "runtime/format/settings.h"
#include "support/status.h"

namespace reprise::huggingface {
namespace {

using namespace graph;

constexpr int64_t kMaxLayers = 256;
constexpr int64_t kMaxImageSidePixels = 1 << 14;

/// Adds a branch to the residual stream, with the norm on the side that the encoder has it.
Tensor addBranch(ModelBuilder& m, const Encoder& encoder, Tensor x, StringRef norm_role,
                 StringRef norm_name, function_ref<Tensor(Tensor)> branch) {
  auto normalize = [&](Tensor y) {
    m.role(norm_role);
    return encoder.normalize(m, norm_name, y);
  };
  if (encoder.normalizes_first) return x + m.dropout(branch(normalize(x)), encoder.dropout);
  return normalize(x + m.dropout(branch(x), encoder.dropout));
}

Tensor attend(ModelBuilder& m, const Encoder& encoder, const Sequences& x) {
  m.role("attention.qkv");
  auto project = [&](StringRef name) {
    auto scope = m.module(encoder.normalizes_first ? "attention.attention" : "attention.self");
    return m.linear(name, x.states,
                    {.outputs = encoder.heads * encoder.head_size,
                     .stddev = encoder.stddev,
                     .has_bias = encoder.has_qkv_bias});
  };
  Tensor query = project("query");
  Tensor key = project("key");
  Tensor value = project("value");

  m.role("attention.core");
  Tensor y = m.attention(query, key, value,
                         {.batch = x.batch,
                          .head_size = encoder.head_size,
                          .scale = 1 / std::sqrt(encoder.head_size),
                          .dropout = encoder.attention_dropout,
                          .key_mask = x.visible});
  m.role("attention.output");
  return encoder.project(m, "attention.output.dense", y, encoder.width);
}

Tensor feedForward(ModelBuilder& m, const Encoder& encoder, Tensor x) {
  m.role("mlp.up");
  x = encoder.project(m, "intermediate.dense", x, encoder.mlp_width);
  m.role("mlp.activation");
  x = m.activate(encoder.activation, x);
  m.role("mlp.down");
  return encoder.project(m, "output.dense", x, encoder.width);
}

}  // namespace

Tensor Sequences::byRow() const { return reshape(states, {batch, length(), states.shape()[1]}); }

Tensor Sequences::at(int64_t position, int64_t count) const {
  return reshape(slice(byRow(), 1, position, count), {batch * count, states.shape()[1]});
}

Encoder::Encoder(Config& config, const EncoderStyle& style)
    : normalizes_first(style.normalizes_first),
      width(config.count("hidden_size", 768)),
      layers(config.count("num_hidden_layers", style.layers, kMaxLayers)),
      heads(config.count("num_attention_heads", 12)),
      head_size(width / heads),
      mlp_width(config.count("intermediate_size", 3072)),
      activation(readActivation(config, "hidden_act", "gelu")),
      epsilon(config.number("layer_norm_eps", 1e-12)),
      stddev(config.number("initializer_range", 0.02)),
      dropout(config.rate("hidden_dropout_prob", style.dropout)),
      attention_dropout(config.rate("attention_probs_dropout_prob", style.dropout)),
      has_qkv_bias(!normalizes_first || config.flag("qkv_bias", true)) {
  checkHeads(config, "num_attention_heads", heads, width);
  config.refuseIfSet({"add_cross_attention", "is_decoder", "pruned_heads"});
}

Tensor Encoder::project(ModelBuilder& m, StringRef name, Tensor x, int64_t outputs) const {
  return m.linear(name, x, {.outputs = outputs, .stddev = stddev});
}

Tensor Encoder::normalize(ModelBuilder& m, StringRef name, Tensor x) const {
  Tensor y = m.normalize(name, x, Norm::layerNorm(epsilon));
  if (name.ends_with("LayerNorm")) {
    // The first checkpoints came from TensorFlow, and have its names.
    auto norm = Value(y).getDefiningOp<NormalizeOp>();
    m.alias(m.graph()(norm.getScale()), m.qualify(name + ".gamma"));
    m.alias(m.graph()(norm.getShift()), m.qualify(name + ".beta"));
  }
  return y;
}

Sequences Encoder::run(ModelBuilder& m, Sequences x) const {
  for (int64_t layer = 0; layer < layers; ++layer) x = runLayer(m, x, layer, /*earlier_layers=*/0);
  return x;
}

Sequences Encoder::runLayer(ModelBuilder& m, Sequences x, int64_t layer,
                            int64_t earlier_layers) const {
  StringRef attention_norm = normalizes_first ? "layernorm_before" : "attention.output.LayerNorm";
  StringRef mlp_norm = normalizes_first ? "layernorm_after" : "output.LayerNorm";
  auto scope = m.layer("encoder.layer", layer, earlier_layers);
  x.states = addBranch(m, *this, x.states, "attention.norm", attention_norm,
                       [&](Tensor y) { return attend(m, *this, x.with(y)); });
  x.states = addBranch(m, *this, x.states, "mlp.norm", mlp_norm,
                       [&](Tensor y) { return feedForward(m, *this, y); });
  return x;
}

Sequences Encoder::finalNorm(ModelBuilder& m, const Sequences& x) const {
  m.role("final norm");
  return x.with(normalize(m, "layernorm", x.states));
}

Tensor Encoder::pool(ModelBuilder& m, const Sequences& x) const {
  m.role("pooler");
  return tanh(project(m, "dense", x.at(0), width));
}

TextLayout::TextLayout(ModelBuilder& m, int64_t batch, int64_t seq)
    : visible(asMask(m, m.indexes(format::kAttentionMaskInput, {batch, seq}, InputDefault::Ones))),
      types(m.indexes(format::kTokenTypeInput, {batch, seq}, InputDefault::Zeros)) {}

TextEmbeddings::TextEmbeddings(Config& config)
    : vocabulary(config.count("vocab_size", 30522)),
      positions(config.count("max_position_embeddings", 512)),
      types(config.count("type_vocab_size", 2)),
      padding_token(readPaddingToken(config, vocabulary, 0)) {
  if (config.text("position_embedding_type", "absolute") != "absolute") {
    config.refuse("position_embedding_type", "but only \"absolute\" is supported");
  }
}

absl::StatusOr<int64_t> TextEmbeddings::chooseSeq(const Config& config, const ModelOptions& options,
                                                  int64_t usual) const {
  int64_t seq = options.seq.value_or(std::min(usual, positions));
  if (seq >= 1 && seq <= positions) return seq;
  return badInput("%s: --seq is %d, but must be from 1 to the model's max_position_embeddings, %d",
                  config.name(), seq, positions);
}

Tensor TextEmbeddings::wordTable(ModelBuilder& m, const Encoder& encoder) const {
  return m.normalParameter("embeddings.word_embeddings.weight", {vocabulary, encoder.width},
                           encoder.stddev);
}

Sequences TextEmbeddings::embed(ModelBuilder& m, const Encoder& encoder, Tensor ids,
                                const TextLayout& layout) const {
  auto [batch, seq] = std::pair(ids.shape()[0], ids.shape()[1]);
  m.role("embedding");
  Tensor x = m.lookUp(wordTable(m, encoder), ids, padding_token);
  auto scope = m.module("embeddings");
  auto table = [&](StringRef name, int64_t rows) {
    return m.normalParameter(name + ".weight", {rows, encoder.width}, encoder.stddev);
  };
  x = x + gather(table("token_type_embeddings", types), layout.types);
  x = x + slice(table("position_embeddings", positions), 0, 0, seq);
  x = encoder.normalize(m, "LayerNorm", reshape(x, {batch * seq, encoder.width}));
  return {m.dropout(x, encoder.dropout), batch, layout.visible};
}

ImageEmbeddings::ImageEmbeddings(Config& config, double stddev)
    : size(config.extents("image_size", 224, kMaxImageSidePixels)),
      patch_size(config.extents("patch_size", 16, kMaxImageSidePixels)),
      channels(config.count("num_channels", 3)),
      stddev(stddev) {
  if (patches() == 0) config.refuse("patch_size", "but a patch must fit in \"image_size\"");
}

Tensor ImageEmbeddings::projectPatches(ModelBuilder& m, const Encoder& encoder,
                                       int64_t batch) const {
  m.role("embedding");
  Builder& b = m.graph();
  Tensor x = b.load(b.declare(VariableKind::Input, "pixel_values",
                              b.floats({batch, channels, size[0], size[1]})));
  // A convolution whose stride is its size sees each pixel once, so it is a matmul over patches.
  // It drops the pixels that fill no patch.
  auto [high, wide] = patch_size;
  int64_t down = size[0] / high;
  int64_t across = size[1] / wide;
  x = slice(slice(x, 2, 0, down * high), 3, 0, across * wide);
  x = transpose(reshape(x, {batch, channels, down, high, across, wide}), {0, 2, 4, 1, 3, 5});
  x = reshape(x, {batch * patches(), channels * high * wide});

  auto scope = m.module("embeddings.patch_embeddings.projection");
  Tensor weight =
      m.normalParameter("weight", {encoder.width, channels, high, wide}, encoder.stddev);
  x = matmul(x, transpose(reshape(weight, {encoder.width, x.shape()[1]})));
  x = x + m.filledParameter("bias", {encoder.width}, 0);
  return reshape(x, {batch, patches(), encoder.width});
}

Tensor ImageEmbeddings::hide(ModelBuilder& m, Tensor projected, Tensor hidden) const {
  m.role("embedding");
  Tensor token = learnedToken(m, "embeddings.mask_token", projected.shape(), 0);
  return select(alongRows(hidden, projected), token, projected);
}

Sequences ImageEmbeddings::embed(ModelBuilder& m, const Encoder& encoder, Tensor projected) const {
  int64_t batch = projected.shape()[0];
  int64_t length = patches() + 1;
  m.role("embedding");
  auto scope = m.module("embeddings");
  Tensor x =
      concat({learnedToken(m, "cls_token", {batch, 1, encoder.width}, stddev), projected}, 1);
  Tensor places = m.normalParameter("position_embeddings", {1, length, encoder.width}, stddev);
  x = reshape(x + reshape(places, {length, encoder.width}), {batch * length, encoder.width});
  return {.states = m.dropout(x, encoder.dropout), .batch = batch};
}

Tensor learnedToken(ModelBuilder& m, StringRef name, ArrayRef<int64_t> shape, double stddev) {
  int64_t width = shape.back();
  return broadcast(reshape(m.normalParameter(name, {1, 1, width}, stddev), {width}), shape, {2});
}

Tensor asMask(ModelBuilder& m, Tensor input) {
  m.variableOf(input).setIndexLimit(2);
  return compare(Comparison::NotEqual, input, 0);
}

}  // namespace reprise::huggingface
