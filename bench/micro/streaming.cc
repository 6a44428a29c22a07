// Kernels that memory should limit, on more than a cache holds, against the machine's bandwidth.

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

#include "bench/micro/compiled_graph.h"

namespace reprise::bench {
namespace {

constexpr int64_t kRows = 32768;
constexpr int64_t kColumns = 768;

struct Formula {
  const char* name;
  /// Of %a and %b, whose type is $0, and %w, which is one row of type $1.
  const char* text;
  /// The times that a whole matrix is read or written.
  int passes;
};

constexpr auto kFormulas = std::to_array<Formula>({
    {"add", "%r = graph.add %a, %b : $0  graph.return %r : $0", 3},
    {"gelu", "%r = graph.gelu tanh %a : $0  graph.return %r : $0", 2},
    {"layer_norm",
     "%r = graph.normalize centered %a scale %w shift %w epsilon 1.0e-5 : ($0, $1, $1) -> $0  "
     "graph.return %r : $0",
     2},
    {"column_sum", "%r = graph.reduce sum %a axes [0] : ($0) -> $1  graph.return %r : $1", 1},
});

std::string graphOf(const Formula& formula) {
  constexpr const char* kLoads = R"(
    graph.variable buffer @a : $0
    graph.variable buffer @b : $0
    graph.variable buffer @w : $1
    graph.entry @train {
      %a = graph.load @a : $0
      %b = graph.load @b : $0
      %w = graph.load @w : $1
      )";
  return absl::Substitute(absl::StrCat(kLoads, formula.text, "}"),
                          absl::StrCat("[[", kRows, "x", kColumns, "]]"),
                          absl::StrCat("[[", kColumns, "]]"));
}

}  // namespace

void addStreamingRaces() {
  for (const Formula& formula : kFormulas) {
    addRace(absl::StrCat("streaming/", formula.name), [&formula](benchmark::State& state) {
      const CompiledGraph graph(graphOf(formula));
      const auto bytes = static_cast<double>(formula.passes * kRows * kColumns * sizeof(float));
      race(state, "streaming, of the bandwidth", graph.contender(bytes),
           {graph.bandwidthCeiling()});
    });
  }
}

}  // namespace reprise::bench
