#include "tests/passes/planner/transformer_step.h"

#include <utility>
#include <vector>

namespace reprise::planner {
namespace {

constexpr int64_t kFloatBytes = 4;
constexpr int64_t kTokens = 2048;
constexpr int64_t kPositions = 1024;
constexpr int64_t kWidth = 768;
constexpr int64_t kHeads = 12;
constexpr int64_t kVocabulary = 50257;
constexpr int64_t kLossChunks = 8;
constexpr int64_t kRowBytes = kWidth * kFloatBytes;
/// One activation of the model's width: 6 MiB.
constexpr int64_t kUnitBytes = kTokens * kRowBytes;
constexpr int64_t kPanelBytes = 3 * kMiB;
/// A matmul with a square weight of the model's width.
constexpr double kUnitMatmulMs = 16;
/// A pass over one unit of memory.
constexpr double kUnitPassMs = 0.75;

/// A linear or norm layer, with what its backward pass needs.
struct Affine {
  ValueId input = 0;
  ValueId weight = 0;
  ValueId bias = 0;
  ValueId output = 0;
};

struct Layer {
  Affine norm1, qkv, projection, norm2, up, down;
  ValueId logsumexp = 0;
};

class StepBuilder {
 public:
  TransformerStep build(const TransformerOptions& options) && {
    graph_.alignment_bytes = 64;
    const ValueId tokens = value(kTokens * kFloatBytes);
    const ValueId embedding = value(kVocabulary * kRowBytes);
    const ValueId positions = value(kPositions * kRowBytes);
    ValueId x = emit(kUnitPassMs, {tokens, embedding, positions}, kUnitBytes);
    std::vector<Layer> layers;
    for (segment_ = 0; segment_ < options.layers; ++segment_) {
      layers.push_back(forward(x));
      x = layers.back().down.output;
    }
    segment_ = -1;
    const Affine final_norm = norm(x);

    is_forward_ = false;
    auto [dx, d_embedding] = loss(final_norm.output, embedding, tokens);
    dx = normBackward(final_norm, dx, {});
    for (size_t i = layers.size(); i-- > 0;) dx = backward(layers[i], dx);
    gradients_.emplace_back(positions, emit(kUnitPassMs, {dx}, bytesOf(positions)));
    gradients_.emplace_back(embedding, emitOver(kUnitPassMs, {dx, tokens}, {d_embedding}));
    update(options.clip);
    return {std::move(graph_), std::move(policy_)};
  }

 private:
  ValueId value(int64_t bytes) {
    graph_.values.push_back({bytes});
    return static_cast<ValueId>(graph_.values.size()) - 1;
  }
  int64_t bytesOf(ValueId id) const { return graph_.values[id].bytes; }
  double passMs(ValueId id) const {
    return kUnitPassMs * static_cast<double>(bytesOf(id)) / kUnitBytes;
  }
  double matmulMs(ValueId weight) const {
    return kUnitMatmulMs * static_cast<double>(bytesOf(weight)) / (kWidth * kRowBytes);
  }
  Op& lastOp() { return graph_.ops.back(); }

  ValueId emit(double cost, std::vector<ValueId> inputs, int64_t bytes,
               int64_t workspace_bytes = 0) {
    graph_.ops.push_back({.cost = cost,
                          .inputs = std::move(inputs),
                          .outputs = {value(bytes)},
                          .workspace_bytes = workspace_bytes});
    policy_.is_forward.push_back(is_forward_);
    policy_.segment.push_back(segment_);
    return lastOp().outputs.front();
  }

  /// Emits an op that also reads `hosts`, and may write its output over any of them.
  ValueId emitOver(double cost, std::vector<ValueId> inputs, const std::vector<ValueId>& hosts,
                   int64_t workspace_bytes = 0) {
    const ValueId output = emit(cost, std::move(inputs), bytesOf(hosts.front()), workspace_bytes);
    for (const ValueId host : hosts) {
      lastOp().inputs.push_back(host);
      lastOp().overwrites.push_back({output, host});
    }
    return output;
  }

  ValueId addOutput(int64_t bytes) { return lastOp().outputs.emplace_back(value(bytes)); }

  Affine norm(ValueId x) {
    Affine layer = {x, value(kRowBytes), value(kRowBytes)};
    layer.output = emit(kUnitPassMs, {x, layer.weight, layer.bias}, kUnitBytes);
    return layer;
  }

  Affine linear(ValueId x, int64_t output_units, const std::vector<ValueId>& residual = {}) {
    Affine layer = {x, value(bytesOf(x) / kTokens * kWidth * output_units),
                    value(output_units * kRowBytes)};
    const std::vector<ValueId> inputs = {x, layer.weight, layer.bias};
    layer.output =
        residual.empty()
            ? emit(matmulMs(layer.weight), inputs, output_units * kUnitBytes, kPanelBytes)
            : emitOver(matmulMs(layer.weight), inputs, residual, kPanelBytes);
    return layer;
  }

  Layer forward(ValueId x) {
    Layer layer;
    layer.norm1 = norm(x);
    layer.qkv = linear(layer.norm1.output, 3);
    const ValueId attended = emit(30, {layer.qkv.output}, kUnitBytes, kMiB);
    layer.logsumexp = addOutput(kTokens * kHeads * kFloatBytes);
    layer.projection = linear(attended, 1, {x});
    layer.norm2 = norm(layer.projection.output);
    layer.up = linear(layer.norm2.output, 4);
    const ValueId activated = emitOver(passMs(layer.up.output), {}, {layer.up.output});
    layer.down = linear(activated, 1, {layer.projection.output});
    return layer;
  }

  /// Returns the gradients of the hidden states and of the tied embedding.
  std::pair<ValueId, ValueId> loss(ValueId hidden, ValueId embedding, ValueId tokens) {
    const double matmul_ms = matmulMs(embedding) / kLossChunks;
    ValueId total = emit(0, {}, kFloatBytes);
    ValueId d_hidden = emit(kUnitPassMs, {}, kUnitBytes);
    ValueId d_embedding = emit(passMs(embedding), {}, bytesOf(embedding));
    for (int chunk = 0; chunk < kLossChunks; ++chunk) {
      const ValueId logits = emit(matmul_ms, {hidden, embedding},
                                  kTokens / kLossChunks * kVocabulary * kFloatBytes, kPanelBytes);
      const ValueId d_logits = emitOver(passMs(logits), {tokens, total}, {logits});
      total = addOutput(kFloatBytes);
      d_hidden = emitOver(matmul_ms, {d_logits, embedding}, {d_hidden}, kPanelBytes);
      d_embedding = emitOver(matmul_ms, {d_logits, hidden}, {d_embedding}, kPanelBytes);
    }
    graph_.results.push_back(total);
    return {d_hidden, d_embedding};
  }

  ValueId normBackward(const Affine& layer, ValueId dy, std::vector<ValueId> residual) {
    gradients_.emplace_back(layer.weight, emit(kUnitPassMs, {dy, layer.input}, kRowBytes));
    gradients_.emplace_back(layer.bias, emit(kUnitPassMs, {dy}, kRowBytes));
    residual.push_back(dy);
    return emitOver(2 * kUnitPassMs, {layer.input, layer.weight}, residual);
  }

  ValueId linearBackward(const Affine& layer, ValueId dy) {
    const double matmul_ms = matmulMs(layer.weight);
    gradients_.emplace_back(layer.weight,
                            emit(matmul_ms, {dy, layer.input}, bytesOf(layer.weight), kPanelBytes));
    gradients_.emplace_back(layer.bias, emit(passMs(dy), {dy}, bytesOf(layer.bias)));
    return emit(matmul_ms, {dy, layer.weight}, bytesOf(layer.input), kPanelBytes);
  }

  ValueId backward(const Layer& layer, ValueId dy) {
    const ValueId d_activated = linearBackward(layer.down, dy);
    const ValueId d_up = emitOver(passMs(d_activated), {}, {d_activated, layer.up.output});
    const ValueId d_middle = normBackward(layer.norm2, linearBackward(layer.up, d_up), {dy});
    const ValueId d_attended = linearBackward(layer.projection, d_middle);
    const ValueId d_qkv =
        emit(75, {d_attended, layer.qkv.output, layer.projection.input, layer.logsumexp},
             3 * kUnitBytes, kMiB);
    return normBackward(layer.norm1, linearBackward(layer.qkv, d_qkv), {d_middle});
  }

  void update(bool clip) {
    const ValueId settings = value(8 * kFloatBytes);
    ValueId scale = settings;
    if (clip) {
      std::vector<ValueId> squares;
      squares.reserve(gradients_.size());
      for (const auto& [weight, gradient] : gradients_) {
        squares.push_back(emit(passMs(gradient), {gradient, gradient}, kFloatBytes));
      }
      scale = emit(0, std::move(squares), kFloatBytes);
    }
    for (const auto& [weight, gradient] : gradients_) {
      const int64_t bytes = bytesOf(weight);
      const ValueId mean = value(bytes);
      const ValueId variance = value(bytes);
      const ValueId new_weight =
          emit(4 * passMs(weight), {gradient, weight, mean, variance, settings, scale}, bytes);
      lastOp().once = true;
      lastOp().overwrites = {{new_weight, weight, true},
                             {addOutput(bytes), mean, true},
                             {addOutput(bytes), variance, true}};
    }
  }

  Graph graph_;
  CheckpointPolicy policy_;
  /// Each weight with its gradient.
  std::vector<std::pair<ValueId, ValueId>> gradients_;
  bool is_forward_ = true;
  int segment_ = -1;
};

}  // namespace

TransformerStep makeTransformerStep(const TransformerOptions& options) {
  return StepBuilder().build(options);
}

}  // namespace reprise::planner
