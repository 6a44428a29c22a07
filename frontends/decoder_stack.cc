#include "frontends/decoder_stack.h"

#include <cmath>

namespace reprise {

using namespace graph;

Tensor DecoderStack::hiddenStates(Tensor ids, Tensor positions) {
  auto base = m_.module(names_.base);
  if (decoder_.rotary) tabulateRotations(ids, positions);
  Tensor x = embed(ids, positions);
  for (int64_t layer = 0; layer < std::ssize(decoder_.layers); ++layer) {
    auto scope = m_.layer(names_.layers, layer);
    x = addBranch(x, names_.attention_norm, "attention.norm",
                  [&](Tensor y) { return attention(y, layer); });
    x = addBranch(x, names_.mlp_norm, "mlp.norm", [&](Tensor y) { return mlp(y); });
  }
  m_.role("final norm");
  return m_.normalize(names_.final_norm, x, decoder_.norm);
}

Tensor DecoderStack::head() {
  std::string name = names_.head + ".weight";
  if (!decoder_.ties_embeddings) {
    return m_.normalParameter(name, token_embeddings_.shape(), decoder_.stddev);
  }
  m_.alias(token_embeddings_, name);
  return token_embeddings_;
}

Tensor DecoderStack::embed(Tensor ids, Tensor positions) {
  m_.role("embedding");
  auto table = [&](StringRef name, int64_t rows) {
    return m_.normalParameter(name + ".weight", {rows, decoder_.width}, decoder_.stddev);
  };
  token_embeddings_ = table(names_.tokens, decoder_.vocabulary);
  Tensor x = m_.lookUp(token_embeddings_, ids, decoder_.padding_token);
  if (!decoder_.rotary) {
    Tensor places = table(names_.positions, decoder_.positions);
    x = x + (positions ? gather(places, positions) : slice(places, 0, 0, ids.shape()[1]));
  }
  return dropout(reshape(x, {ids.type().getNumElements(), decoder_.width}),
                 decoder_.embedding_dropout);
}

/// A pair (a, b) turns to (a cos t - b sin t, b cos t + a sin t). With the first element's angle
/// negated, both are their own value times the cosine plus the other's times the sine.
void DecoderStack::tabulateRotations(Tensor ids, Tensor positions) {
  m_.role("rotary tables");
  std::vector<double> frequencies = decoder_.rotary->frequencies(decoder_.attention.head_size);
  std::vector<float> values;
  for (double sign : {-1.0, 1.0}) {
    for (double frequency : frequencies) values.push_back(static_cast<float>(sign * frequency));
  }
  Tensor rates = m_.constant("reprise.rotary_frequencies", {2, std::ssize(frequencies)}, values);

  if (!positions) positions = m_.graph().iota({ids.shape()[1]}, 0);
  Shape shape(positions.shape());
  llvm::append_range(shape, rates.shape());
  // Each table has angles of its own, which then need no memory.
  auto tabulate = [&](Tensor (*function)(Tensor)) {
    Tensor times = toFloats(broadcast(positions, shape, otherAxes(positions.rank(), {})));
    return function(times * rates) * decoder_.rotary->magnitude;
  };
  cosines_ = tabulate(cos);
  sines_ = tabulate(sin);
}

Tensor DecoderStack::rotate(Tensor x) {
  int64_t head_size = decoder_.attention.head_size;
  int64_t seq = sines_.shape().end()[-3];
  Shape shape = {x.shape()[0] / seq, seq, x.shape()[1] / head_size, 2, head_size / 2};
  auto for_each_head = [&](Tensor table) {
    return broadcast(table, shape, ArrayRef<int64_t>({0, 1, 3, 4}).take_back(table.rank()));
  };
  Tensor pairs = reshape(x, shape);
  Tensor own = pairs * for_each_head(cosines_);
  return reshape(own + reverse(pairs, 3) * for_each_head(sines_), x.shape());
}

Tensor DecoderStack::normalizeHeads(StringRef name, Tensor x) {
  bool is_each = decoder_.attention.query_key_norm == Decoder::NormSpan::kEachHead;
  int64_t span = is_each ? decoder_.attention.head_size : x.shape()[1];
  Tensor spans = reshape(x, {x.shape()[0] * (x.shape()[1] / span), span});
  return reshape(m_.normalize(name, spans, decoder_.norm), x.shape());
}

SmallVector<Tensor> DecoderStack::queryKeyValue(Tensor x) {
  const Decoder::Attention& a = decoder_.attention;
  auto clipped = [&](StringRef name, int64_t outputs) {
    Tensor y = project(name, x, outputs, a.has_input_bias);
    return a.clip ? minimum(maximum(y, -*a.clip), *a.clip) : y;
  };
  int64_t queries = a.heads * a.head_size;
  int64_t keys = a.groups * a.head_size;
  if (!names_.query_key_value.empty()) {
    return split(clipped(names_.query_key_value, queries + 2 * keys), 1, {queries, keys, keys});
  }
  return {clipped(names_.query, queries), clipped(names_.key, keys), clipped(names_.value, keys)};
}

Tensor DecoderStack::attention(Tensor x, int64_t layer) {
  const Decoder::Attention& a = decoder_.attention;
  auto scope = m_.module(names_.attention);
  m_.role("attention.qkv");
  SmallVector<Tensor> qkv = queryKeyValue(x);
  auto [query, key, value] = std::tuple(qkv[0], qkv[1], qkv[2]);
  if (a.query_key_norm != Decoder::NormSpan::kNone) {
    m_.role("attention.qk_norm");
    query = normalizeHeads(names_.query_norm, query);
    key = normalizeHeads(names_.key_norm, key);
  }
  if (decoder_.rotary) {
    m_.role("attention.rotary");
    query = rotate(query);
    key = rotate(key);
  }

  m_.role("attention.core");
  const auto& [window, score_factor] = decoder_.layers[layer];
  x = attend_({layer, query, key, value, score_factor / std::sqrt(a.head_size), window});
  m_.role("attention.output");
  return projectToResidual(names_.output, x, a.has_output_bias);
}

Tensor DecoderStack::mlp(Tensor x) {
  const Decoder::Mlp& mlp = decoder_.mlp;
  auto scope = m_.module(names_.mlp);
  m_.role("mlp.up");
  Tensor gate = mlp.is_gated ? project(names_.gate, x, mlp.width, mlp.has_bias) : Tensor();
  Tensor up = project(names_.up, x, mlp.width, mlp.has_bias);
  m_.role("mlp.activation");
  x = gate ? m_.activate(mlp.activation, gate) * up : m_.activate(mlp.activation, up);
  m_.role("mlp.down");
  return projectToResidual(names_.down, x, mlp.has_bias);
}

Tensor DecoderStack::addBranch(Tensor x, StringRef norm_name, StringRef norm_role,
                               function_ref<Tensor(Tensor)> branch) {
  auto normalize = [&](Tensor y) {
    m_.role(norm_role);
    return m_.normalize(norm_name, y, decoder_.norm);
  };
  Tensor y = decoder_.normalizes_outputs ? normalize(branch(x)) : branch(normalize(x));
  return x + dropout(y, decoder_.residual_dropout);
}

Tensor DecoderStack::project(StringRef name, Tensor x, int64_t outputs, bool has_bias) {
  return m_.linear(name, x,
                   {outputs, decoder_.stddev, has_bias, decoder_.weights_have_inputs_first});
}

Tensor DecoderStack::projectToResidual(StringRef name, Tensor x, bool has_bias) {
  double stddev = decoder_.residual_stddev.value_or(decoder_.stddev);
  return m_.linear(name, x, {decoder_.width, stddev, has_bias, decoder_.weights_have_inputs_first});
}

Tensor DecoderStack::dropout(Tensor x, std::optional<double> rate) {
  return rate ? m_.dropout(x, *rate) : x;
}

}  // namespace reprise
