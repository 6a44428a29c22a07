// What comparing with the interpreter on ordinary inputs cannot show.

#include <cmath>
#include <limits>

#include "absl/strings/substitute.h"

#include "dialects/graph/philox.h"
#include "runtime/format/settings.h"
#include "tests/compiler/op_cases.h"

namespace reprise::test {
namespace {

using Words = std::array<uint32_t, 4>;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// The known answers that Random123 publishes.
TEST(Random, PhiloxGivesThePublishedAnswers) {
  EXPECT_EQ(graph::philox({0, 0, 0, 0}, {0, 0}),
            (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(
      graph::philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}),
      (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Random, MasksAreIndependentAcrossSitesRowsColumnsStepsAndSeeds) {
  constexpr int kSize = 256;
  Graph graph = OpCase{.body = R"(
    %one = graph.constant 1.0 : [[256x256]]
    %x = graph.dropout %one, %stream rate 0.5 : ([[256x256]], [[4xi32]]) -> [[256x256]]
    %y = graph.dropout %one, %other_stream rate 0.5 : ([[256x256]], [[4xi32]]) -> [[256x256]]
    graph.return %x, %y : [[256x256]], [[256x256]])"}
                    .graph();
  schema::ProgramT program = graph.storeResults().compile(hostTarget());
  auto masks = [&](double low, double high, double step) {
    return runPoisoned(program, {{std::string(format::kRandomKey), {low, high, step}}});
  };
  std::vector<double> mask = masks(7, 0, 1).at("result0");

  // Independent fair masks agree in half their places. The bound is five standard deviations.
  auto expect_independent = [&](const std::vector<double>& other, size_t shift) {
    double agreeing = 0;
    for (size_t i = 0; i < mask.size(); ++i)
      agreeing += mask[i] == other[(i + shift) % mask.size()];
    EXPECT_NEAR(agreeing / (kSize * kSize), 0.5, 5 * 0.5 / kSize) << shift;
  };
  expect_independent(std::vector<double>(mask.size(), 2), 0);
  expect_independent(masks(7, 0, 1).at("result1"), 0);
  for (const Tensors& other : {masks(7, 0, 2), masks(8, 0, 1), masks(7, 1, 1)}) {
    expect_independent(other.at("result0"), 0);
  }
  for (size_t shift : {1, 2, 4, 8, 16, 32, 64, kSize, kSize + 4}) expect_independent(mask, shift);
  EXPECT_EQ(masks(7, 0, 1).at("result0"), mask);
}

TEST(Polynomials, AreAccurateOverTheWholeRange) {
  std::vector<double> x = {0, kInfinity, -kInfinity, kNan};
  for (int i = 0; x.size() < 2048; ++i) {
    double magnitude = static_cast<float>(std::exp(-20 + i * 0.0239));
    x.insert(x.end(), {magnitude, -magnitude});
  }
  for (const char* op : {"exp", "log", "tanh", "erf"}) {
    Graph graph = OpCase{.inputs = {"2048"},
                         .body = absl::Substitute(
                             "%r = graph.$0 %a : [[2048]]\ngraph.return %r : [[2048]]", op)}
                      .graph();
    Tensors variables = {{"a", x}, {std::string(format::kRandomKey), {0, 0, 0}}};
    std::vector<double> expected = graph.storeResults().interpret(variables).at("result0");
    std::vector<double> actual = runPoisoned(graph.compile(hostTarget()), variables).at("result0");
    for (size_t i = 0; i < x.size(); ++i) {
      EXPECT_TRUE(areClose({{op, {actual[i]}}}, {{op, {expected[i]}}}, 1e-6)) << "at " << x[i];
    }
  }
}

TEST(Polynomials, SineAndCosineKeepTheirAccuracyAtLargeAngles) {
  std::vector<double> x = {0, kInfinity, kNan, 3e38F};
  for (int i = 0; x.size() < 2048; ++i) {
    double magnitude = static_cast<float>(std::exp(-4 + i * 0.02));
    x.insert(x.end(), {magnitude, -magnitude});
  }
  Graph graph = OpCase{.inputs = {"2048"}, .body = R"(
    %s = graph.sin %a : [[2048]]
    %c = graph.cos %a : [[2048]]
    graph.return %s, %c : [[2048]], [[2048]])"}
                    .graph();
  Tensors actual = runPoisoned(graph.storeResults().compile(hostTarget()), {{"a", x}});
  EXPECT_EQ(actual["result0"][0], 0);
  EXPECT_EQ(actual["result1"][0], 1);
  EXPECT_TRUE(std::isnan(actual["result0"][1]) && std::isnan(actual["result1"][2]));
  EXPECT_LE(std::abs(actual["result0"][3]), 1);
  // The angles reach 1e7, and the bound is one rounding of f32.
  for (size_t i = 4; i < x.size(); ++i) {
    EXPECT_NEAR(actual["result0"][i], std::sin(x[i]), 0x1p-24) << "at " << x[i];
    EXPECT_NEAR(actual["result1"][i], std::cos(x[i]), 0x1p-24) << "at " << x[i];
  }
}

// A NaN would survive its weight of zero.
TEST(Attention, NeverReadsABlockOfKeysThatIsWhollyHidden) {
  Graph graph = OpCase{.inputs = {"1x2x1x4", "1x192x1x4", "1x192xi1", "1x2xi32"}, .body = R"(
    %r, %l = graph.attention %a, %b, %b mask %c from %d {scale = 1.0}
        : ([[1x2x1x4]], [[1x192x1x4]], [[1x192x1x4]], [[1x192xi1]], [[1x2xi32]])
        -> ([[1x2x1x4]], [[1x1x2]])
    graph.return %r : [[1x2x1x4]])"}
                    .graph();
  Tensors variables = randomVariables(graph.weighResults().run("autodiff").storeResults(), 1);
  variables["d"] = {90, 64};
  std::fill_n(variables["c"].begin() + 128, 64, 0);
  for (int first : {0, 128}) std::fill_n(variables["b"].begin() + first * 4, 64 * 4, kNan);
  Tensors actual = runPoisoned(graph.compile(hostTarget()), variables);
  EXPECT_TRUE(areClose(actual, graph.interpret(variables), 1e-5));
  EXPECT_TRUE(std::isfinite(actual["gradient.a"][0]));
}

TEST(FrozenWeights, AreNeverWidenedInMemoryOnACpu) {
  Graph graph = OpCase{.inputs = {"2x256", "4096x256xbf16", "2xi32"}, .body = R"(
    %w = graph.convert %b : ([[4096x256xbf16]]) -> [[4096x256]]
    %e = graph.gather %w, %c : ([[4096x256]], [[2xi32]]) -> [[2x256]]
    %x = graph.mul %e, %a : [[2x256]]
    %r = graph.linear_cross_entropy %x, %w, %c : ([[2x256]], [[4096x256]], [[2xi32]]) -> [[2]]
    graph.return %r : [[2]])"}
                    .graph();
  graph.weighResults().run("autodiff").storeResults();
  constexpr int64_t kWeightBytes = 4096 * 256 * 2;
  EXPECT_LT(graph.compile(hostTarget(), {.max_threads = 1}).arena_bytes, kWeightBytes * 3 / 2);
}

TEST(Attention, SurvivesScoresThatWouldOverflow) {
  Graph graph = OpCase{.inputs = {"1x70x1x4", "1x70x1x4", "1x70x1x4"}, .body = R"(
    %r, %l = graph.attention %a, %b, %c {causal, scale = 256.0}
        : ([[1x70x1x4]], [[1x70x1x4]], [[1x70x1x4]]) -> ([[1x70x1x4]], [[1x1x70]])
    graph.return %r, %l : [[1x70x1x4]], [[1x1x70]])"}
                    .graph();
  Tensors variables = randomVariables(graph.storeResults(), 1);
  EXPECT_TRUE(areClose(runPoisoned(graph.compile(hostTarget()), variables),
                       graph.interpret(variables), 1e-4));
}

// With scores of 0 and x, and values of 0 and 1, the result is the logistic function of x.
TEST(Attention, WeighsKeysAccuratelyOverTheWholeRange) {
  Graph graph = OpCase{.inputs = {"1x512x1x1", "1x2x1x1"}, .body = R"(
    %r, %l = graph.attention %a, %b, %b {scale = 1.0}
        : ([[1x512x1x1]], [[1x2x1x1]], [[1x2x1x1]]) -> ([[1x512x1x1]], [[1x1x512]])
    graph.return %r : [[1x512x1x1]])"}
                    .graph();
  std::vector<double> x(512);
  for (int i = 0; i < std::ssize(x); ++i) x[i] = i * -0.203125;
  schema::ProgramT program = graph.storeResults().compile(hostTarget());
  std::vector<double> actual = runPoisoned(program, {{"a", x}, {"b", {0, 1}}}).at("result0");
  for (size_t i = 0; i < x.size(); ++i) {
    double expected = 1 / (1 + std::exp(-x[i]));
    EXPECT_NEAR(actual[i], expected, 1e-6 * expected + 0x1p-125) << "at " << x[i];
  }
}

TEST(LargeTensors, TheTailPastTwoToThe31ElementsIsWrittenAndRead) {
  Graph graph(R"(
    graph.variable output @mask : [[32769x65537xi1]]
    graph.variable output @corner : [[2x65537xi1]]
    graph.entry @train {
      %row = graph.iota axis 0 : [[32769x65537xi32]]
      %column = graph.iota axis 1 : [[32769x65537xi32]]
      %diagonal = graph.compare eq %row, %column : [[32769x65537xi32]]
      %old = graph.load @mask : [[32769x65537xi1]]
      %last = graph.slice %old axis 0 from 32767 : ([[32769x65537xi1]]) -> [[2x65537xi1]]
      graph.store @mask, %diagonal : [[32769x65537xi1]]
      graph.store @corner, %last : [[2x65537xi1]]
    })");
  auto instance = instantiate(graph.compile(hostTarget(), {.max_threads = 2}), 2);
  if (!instance.ok()) GTEST_SKIP() << instance.status();
  for (int step = 0; step < 2; ++step) ASSERT_TRUE((*instance)->run(format::kTrainEntry).ok());

  std::vector<uint8_t> expected(2 * 65537);
  expected[32767] = expected[65537 + 32768] = 1;
  EXPECT_TRUE(
      std::ranges::equal((*instance)->find<uint8_t>("mask").last(expected.size()), expected));
  EXPECT_TRUE(std::ranges::equal((*instance)->find<uint8_t>("corner"), expected));
}

// Only the last pages of this table are ever touched.
TEST(LargeTensors, GatherAndMatmulReachTheTail) {
  Graph graph(R"(
    graph.variable parameter @table : [[3x1073741840]]
    graph.variable output @picked : [[2x16]]
    graph.variable output @product : [[3x3]]
    graph.entry @train {
      %table = graph.load @table : [[3x1073741840]]
      %rows = graph.reshape %table : ([[3x1073741840]]) -> [[201326595x16]]
      %ids = graph.constant 201326594.0 : [[2xi32]]
      %picked = graph.gather %rows, %ids : ([[201326595x16]], [[2xi32]]) -> [[2x16]]
      %tail = graph.slice %table axis 1 from 1073741824 : ([[3x1073741840]]) -> [[3x16]]
      %flipped = graph.transpose %tail axes [1, 0] : ([[3x16]]) -> [[16x3]]
      %product = graph.matmul %tail, %flipped : ([[3x16]], [[16x3]]) -> [[3x3]]
      graph.store @picked, %picked : [[2x16]]
      graph.store @product, %product : [[3x3]]
    })");
  auto instance = instantiate(graph.compile(hostTarget()), 1);
  if (!instance.ok()) GTEST_SKIP() << instance.status();
  std::ranges::fill((*instance)->find<float>("table").last(16), 3.0F);
  ASSERT_TRUE((*instance)->run(format::kTrainEntry).ok());
  EXPECT_TRUE(std::ranges::equal((*instance)->find<float>("picked"), std::vector<float>(32, 3)));
  EXPECT_TRUE(std::ranges::equal((*instance)->find<float>("product"),
                                 std::vector<float>{0, 0, 0, 0, 0, 0, 0, 0, 16 * 9}));
}

}  // namespace
}  // namespace reprise::test
