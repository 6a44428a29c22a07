// Chunks of rows change no result, no gradient and no dropout mask.

#include "absl/strings/substitute.h"

#include "tests/compiler/op_cases.h"

namespace reprise::test {
namespace {

struct Middle {
  const char* name;
  /// Ops from %wide to %mixed.
  const char* ops;
  /// How many of the two matmuls are chunked.
  int chunked = 2;
};

void PrintTo(const Middle& middle, std::ostream* out) { *out << middle.name; }

/// A residual MLP of 21 rows. It is as wide as it is long, so that only meaning tells its axes
/// apart.
Graph mlpAround(const Middle& middle) {
  std::string body = absl::Substitute(R"(
    %normal = graph.normalize centered %a epsilon 1.0 : ([[21x3]]) -> [[21x3]]
    %wide = graph.matmul %normal, %b : ([[21x3]], [[3x21]]) -> [[21x21]]
    $0
    %down = graph.transpose %b axes [1, 0] : ([[3x21]]) -> [[21x3]]
    %narrow = graph.matmul %mixed, %down : ([[21x21]], [[21x3]]) -> [[21x3]]
    %r = graph.add %a, %narrow : [[21x3]]
    graph.return %r, %normal : [[21x3]], [[21x3]])",
                                      middle.ops);
  return OpCase{.inputs = {"21x3", "3x21", "21"}, .body = body}.graph();
}

class ChunkRowsTest : public ::testing::TestWithParam<Middle> {};

TEST_P(ChunkRowsTest, KeepsResultsAndGradients) {
  Graph whole = mlpAround(GetParam());
  Graph chunked = mlpAround(GetParam());
  chunked.run("chunk-rows{max-bytes=600 row-multiple=4}");
  // The chunks have 8, 8 and 5 rows.
  EXPECT_EQ(std::ranges::count(chunked.opNames(), "graph.matmul"), 2 + 2 * GetParam().chunked);

  for (Graph* graph : {&whole, &chunked}) graph->weighResults().run("autodiff").storeResults();
  Tensors variables = randomVariables(whole, 1);
  Tensors expected = whole.interpret(variables);
  EXPECT_TRUE(areClose(chunked.interpret(variables), expected, 1e-11));
  EXPECT_TRUE(areClose(runPoisoned(chunked.compile(hostTarget()), variables), expected, 1e-5));
}

constexpr auto kMiddles = std::to_array<Middle>({
    {"bias", R"(
      %bias = graph.broadcast %c axes [1] : ([[21]]) -> [[21x21]]
      %sum = graph.add %wide, %bias : [[21x21]]
      %zero = graph.constant 0.0 : [[21x21]]
      %mixed = graph.max %sum, %zero : [[21x21]])"},
    {"weights_of_rows", R"(
      %weights = graph.broadcast %c axes [0] : ([[21]]) -> [[21x21]]
      %mixed = graph.mul %wide, %weights : [[21x21]])"},
    {"dropout",
     "%mixed = graph.dropout %wide, %stream rate 0.4 : ([[21x21]], [[4xi32]]) -> [[21x21]]"},
    {"positions", R"(
      %row = graph.iota axis 0 : [[21x21xi32]]
      %column = graph.iota axis 1 : [[21x21xi32]]
      %below = graph.compare lt %column, %row : [[21x21xi32]]
      %other = graph.tanh %wide : [[21x21]]
      %mixed = graph.select %below, %wide, %other : [[21x21]])"},
    {"sums_of_rows", R"(
      %sums = graph.reduce sum %wide axes [1] : ([[21x21]]) -> [[21]]
      %spread = graph.broadcast %sums axes [0] : ([[21]]) -> [[21x21]]
      %mixed = graph.sub %wide, %spread : [[21x21]])"},
    {"sums_of_columns", R"(
      %sums = graph.reduce sum %wide axes [0] : ([[21x21]]) -> [[21]]
      %spread = graph.broadcast %sums axes [0] : ([[21]]) -> [[21x21]]
      %mixed = graph.sub %wide, %spread : [[21x21]])",
     0},
    {"norm_across_rows", R"(
      %sums = graph.reduce sum %wide axes [1] : ([[21x21]]) -> [[21]]
      %scaled = graph.normalize %sums epsilon 1.0 : ([[21]]) -> [[21]]
      %mixed = graph.broadcast %scaled axes [0] : ([[21]]) -> [[21x21]])",
     1},
    {"dropout_of_rows", R"(
      %sums = graph.reduce sum %wide axes [1] : ([[21x21]]) -> [[21]]
      %kept = graph.dropout %sums, %stream rate 0.4 : ([[21]], [[4xi32]]) -> [[21]]
      %mixed = graph.broadcast %kept axes [0] : ([[21]]) -> [[21x21]])",
     1},
    {"own_weight", R"(
      %sums = graph.reduce sum %wide axes [1] : ([[21x21]]) -> [[21]]
      %mixed = graph.normalize %wide scale %sums epsilon 1.0 : ([[21x21]], [[21]]) -> [[21x21]])",
     0},
    {"transposed", "%mixed = graph.transpose %wide axes [1, 0] : ([[21x21]]) -> [[21x21]]", 0},
    {"reversed", "%mixed = graph.reverse %wide axis 0 : ([[21x21]]) -> [[21x21]]", 0},
});

INSTANTIATE_TEST_SUITE_P(Middles, ChunkRowsTest, ::testing::ValuesIn(kMiddles),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace reprise::test
