// The causal attention of GPT-2 124M and SmolLM2-135M, against the FMA peak.

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

#include "bench/micro/compiled_graph.h"

namespace reprise::bench {
namespace {

constexpr int64_t kBatch = 2;
constexpr int64_t kTokens = 1024;
constexpr int64_t kHeadSize = 64;

struct Attention {
  /// Only the visible half of the scores counts. Going backward takes five products of their size.
  double flops() const {
    const int64_t products = is_backward ? 5 : 2;
    return static_cast<double>(products * kBatch * heads * kTokens * kTokens * kHeadSize);
  }

  const char* name;
  int64_t heads;
  int64_t groups;
  bool is_backward;
};

constexpr auto kAttentions = std::to_array<Attention>({
    {"gpt2/forward", 12, 12, false},
    {"gpt2/backward", 12, 12, true},
    {"smollm2/forward", 9, 3, false},
    {"smollm2/backward", 9, 3, true},
});

std::string graphOf(const Attention& a) {
  constexpr const char* kLoads = R"(
    graph.variable buffer @q : $0
    graph.variable buffer @k : $1
    graph.variable buffer @v : $1
    graph.variable buffer @o : $0
    graph.variable buffer @l : $2
    graph.variable buffer @d : $0
    graph.entry @train {
      %q = graph.load @q : $0
      %k = graph.load @k : $1
      %v = graph.load @v : $1
      %o = graph.load @o : $0
      %l = graph.load @l : $2
      %d = graph.load @d : $0)";
  constexpr const char* kForward = R"(
      %r:2 = graph.attention %q, %k, %v {causal, scale = 0.125} : ($0, $1, $1) -> ($0, $2)
      graph.return %r#0, %r#1 : $0, $2 })";
  constexpr const char* kBackward = R"(
      %r:3 = graph.attention_grad %q, %k, %v, %o, %l, %d {causal, scale = 0.125}
          : ($0, $1, $1, $0, $2, $0) -> ($0, $1, $1)
      graph.return %r#0, %r#1, %r#2 : $0, $1, $1 })";
  const auto type = [](int64_t heads) {
    return absl::Substitute("[[$0x$1x$2x$3]]", kBatch, kTokens, heads, kHeadSize);
  };
  return absl::Substitute(absl::StrCat(kLoads, a.is_backward ? kBackward : kForward), type(a.heads),
                          type(a.groups),
                          absl::Substitute("[[$0x$1x$2]]", kBatch, a.heads, kTokens));
}

}  // namespace

void addAttentionRaces() {
  for (const Attention& a : kAttentions) {
    addRace(absl::StrCat("attention/peak/", a.name), [&a](benchmark::State& state) {
      const CompiledGraph graph(graphOf(a));
      race(state, "attention, of the FMA peak", graph.contender(a.flops()),
           {graph.arithmeticCeiling()});
    });
    addRace(absl::StrCat("attention/threads/", a.name), [&a](benchmark::State& state) {
      const CompiledGraph all(graphOf(a));
      const CompiledGraph one(graphOf(a), 1);
      race(state, "attention, of one thread", all.contender(a.flops()), {one.contender(a.flops())});
    });
  }
}

}  // namespace reprise::bench
