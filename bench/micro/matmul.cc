// The three products that training makes of each weight of GPT-2 124M and SmolLM2-135M, against the
// faster of oneDNN's two matmuls.

#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "oneapi/dnnl/dnnl.hpp"

#include "bench/micro/compiled_graph.h"

namespace reprise::bench {
namespace {

struct Layer {
  const char* name;
  int64_t inputs;
  int64_t outputs;
  int64_t tokens = 2048;
};

/// The loss takes its rows in chunks.
constexpr auto kLayers = std::to_array<Layer>({
    {"gpt2.qkv", 768, 2304},
    {"gpt2.output", 768, 768},
    {"gpt2.up", 768, 3072},
    {"gpt2.down", 3072, 768},
    {"gpt2.logits", 768, 50257, 256},
    {"smollm2.query", 576, 576},
    {"smollm2.key", 576, 192},
    {"smollm2.up", 576, 1536},
    {"smollm2.down", 1536, 576},
    {"smollm2.logits", 576, 49152, 256},
});

struct Product {
  double flops() const { return 2.0 * static_cast<double>(rows * columns * depth); }

  /// As BLAS has it: N or T for each operand.
  std::string layout;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

std::string graphOf(const Product& p) {
  std::string variables;
  std::string body;
  const auto add_operand = [&](const char* name, char layout, int64_t rows, int64_t columns) {
    const std::string used = absl::StrCat("[[", rows, "x", columns, "]]");
    const std::string stored = layout == 'N' ? used : absl::StrCat("[[", columns, "x", rows, "]]");
    absl::SubstituteAndAppend(&variables, "graph.variable buffer @$0 : $1\n", name, stored);
    absl::SubstituteAndAppend(&body,
                              "%stored_$0 = graph.load @$0 : $1\n"
                              "%$0 = graph.transpose %stored_$0 axes [$3] : ($1) -> $2\n",
                              name, stored, used, layout == 'N' ? "0, 1" : "1, 0");
  };
  add_operand("a", p.layout[0], p.rows, p.depth);
  add_operand("b", p.layout[1], p.depth, p.columns);
  return absl::Substitute(R"($0 graph.entry @train { $1
    %c = graph.matmul %a, %b : ([[$2x$4]], [[$4x$3]]) -> [[$2x$3]]
    graph.return %c : [[$2x$3]] })",
                          variables, body, p.rows, p.columns, p.depth);
}

/// The peers work on the graph's own memory.
Contender sgemmOf(const Product& p, const CompiledGraph& graph) {
  return {.run =
              [p, a = graph.floats("a"), b = graph.floats("b"), c = graph.floats("result0")] {
                dnnl::sgemm(p.layout[0], p.layout[1], p.rows, p.columns, p.depth, 1, a.data(),
                            p.layout[0] == 'N' ? p.depth : p.rows, b.data(),
                            p.layout[1] == 'N' ? p.columns : p.depth, 0, c.data(), p.columns);
              },
          .work = p.flops()};
}

Contender primitiveOf(const Product& p, const CompiledGraph& graph) {
  using dnnl::memory;
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const auto wrap = [&](const char* name, char layout, const memory::dims& shape) {
    const auto order = layout == 'N' ? memory::format_tag::ab : memory::format_tag::ba;
    return memory({shape, memory::data_type::f32, order}, engine, graph.floats(name).data());
  };
  const memory a = wrap("a", p.layout[0], {p.rows, p.depth});
  const memory b = wrap("b", p.layout[1], {p.depth, p.columns});
  const memory c = wrap("result0", 'N', {p.rows, p.columns});
  const dnnl::matmul matmul({{a.get_desc(), b.get_desc(), c.get_desc()}, engine});
  return {.run =
              [=, stream = dnnl::stream(engine)] {
                matmul.execute(stream,
                               {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}});
              },
          .work = p.flops()};
}

/// A wrong product could be as fast as it liked.
bool agrees(const CompiledGraph& graph, const Contender& peer) {
  const std::span<const float> result = graph.floats("result0");
  graph.run();
  const std::vector<float> ours(result.begin(), result.end());
  peer.run();
  return std::ranges::equal(ours, result, [](float x, float y) { return std::abs(x - y) < 1e-2; });
}

void raceOneDnn(benchmark::State& state, const Product& p) {
  const CompiledGraph graph(graphOf(p));
  const std::vector<Contender> peers = {sgemmOf(p, graph), primitiveOf(p, graph)};
  if (!agrees(graph, peers[0]) || !agrees(graph, peers[1])) {
    state.SkipWithError("oneDNN gives another product");
    return;
  }
  race(state, "matmul, of oneDNN", graph.contender(p.flops()), peers);
}

void raceOneThread(benchmark::State& state, const Product& p) {
  const CompiledGraph all(graphOf(p));
  const CompiledGraph one(graphOf(p), 1);
  race(state, "matmul, of one thread", all.contender(p.flops()), {one.contender(p.flops())});
}

void raceCeiling(benchmark::State& state, const Product& p) {
  const CompiledGraph graph(graphOf(p));
  race(state, "matmul, of the FMA peak", graph.contender(p.flops()), {graph.arithmeticCeiling()});
}

}  // namespace

void addMatmulRaces() {
  for (auto [peer, body] :
       {std::pair("onednn", &raceOneDnn), {"peak", &raceCeiling}, {"threads", &raceOneThread}}) {
    for (const auto& [name, inputs, outputs, tokens] : kLayers) {
      for (const Product& p : {Product{"NT", tokens, outputs, inputs},
                               {"NN", tokens, inputs, outputs},
                               {"TN", outputs, inputs, tokens}}) {
        addRace(absl::StrCat("matmul/", peer, "/", name, "/", p.layout),
                [body, p](benchmark::State& state) { body(state, p); });
      }
    }
  }
}

}  // namespace reprise::bench
