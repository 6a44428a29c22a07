// A decoder's way from tokens to hidden states, which training and generation share.
#pragma once

#include "frontends/decoder.h"
#include "frontends/model_builder.h"

namespace reprise {

/// One pass through the layers, in the entry that is being built.
class DecoderStack {
 public:
  using Tensor = graph::Tensor;

  /// What a layer asks of attention. The tensors are [rows, heads * head_size].
  struct Attending {
    int64_t layer;
    Tensor query;
    Tensor key;
    Tensor value;
    double scale;
    std::optional<int64_t> window;
  };
  /// Decides which keys there are and who sees them. Returns a tensor like the query.
  using Attend = function_ref<Tensor(const Attending&)>;

  DecoderStack(ModelBuilder& m, const Decoder& decoder, Attend attend)
      : m_(m), decoder_(decoder), names_(decoder.names), attend_(attend) {}

  /// `ids` and `positions` are [batch, seq]. Positions count from 0 in each row if they are null.
  /// Returns [batch * seq, width].
  Tensor hiddenStates(Tensor ids, Tensor positions);

  /// The output layer's weight: [vocabulary, width].
  Tensor head();

 private:
  Tensor embed(Tensor ids, Tensor positions);
  void tabulateRotations(Tensor ids, Tensor positions);
  Tensor rotate(Tensor x);
  Tensor normalizeHeads(StringRef name, Tensor x);
  SmallVector<Tensor> queryKeyValue(Tensor x);
  Tensor attention(Tensor x, int64_t layer);
  Tensor mlp(Tensor x);
  Tensor addBranch(Tensor x, StringRef norm_name, StringRef norm_role,
                   function_ref<Tensor(Tensor)> branch);

  Tensor project(StringRef name, Tensor x, int64_t outputs, bool has_bias);
  Tensor projectToResidual(StringRef name, Tensor x, bool has_bias);
  Tensor dropout(Tensor x, std::optional<double> rate);

  ModelBuilder& m_;
  const Decoder& decoder_;
  const DecoderNames& names_;
  Attend attend_;
  Tensor token_embeddings_;
  /// [batch, seq, 2, head_size / 2], or without the batch if all rows are alike.
  Tensor cosines_;
  Tensor sines_;
};

}  // namespace reprise
