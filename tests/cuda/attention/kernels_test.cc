// The PTX that programs carry, executed by the simulator.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ostream>
#include <string>

#include "compiler/cuda/attention/modules.h"
#include "dialects/graph/philox.h"
#include "tests/cuda/attention/harness.h"
#include "tests/cuda/simulator/simulator.h"

namespace reprise::cuda::test {

void PrintTo(const Case& test_case, std::ostream* out) { *out << test_case.name; }

namespace {

using enum Layout;
using enum Mask;
constexpr auto kF32 = schema::ElementType::F32;

// clang-format off
const Case kCases[] = {
    {.name = "OneQuery", .variant = "mma64", .queries = 1, .keys = 70},
    {.name = "WholeTiles", .variant = "mma64", .queries = 128},
    {.name = "Causal", .variant = "mma64", .queries = 259, .causal = true},
    {.name = "PackedGpt2", .variant = "mma64_dropout", .batch = 2, .queries = 133, .heads = 2,
     .causal = true, .dropout = 0.1, .layout = kPacked},
    {.name = "GroupedHeads", .variant = "mma64", .batch = 2, .queries = 37, .heads = 6, .groups = 2,
     .size = 40, .causal = true, .layout = kPacked},
    {.name = "RightPadding", .variant = "mma64", .batch = 2, .queries = 45, .keys = 200,
     .mask = kRightPadding},
    {.name = "QueriesThatSeeNothing", .variant = "mma64", .batch = 2, .queries = 150,
     .causal = true, .mask = kLeftPadding},
    {.name = "CausalWithMoreKeys", .variant = "mma32", .queries = 50, .keys = 270, .size = 32,
     .causal = true},
    {.name = "CausalWithMoreQueries", .variant = "mma32", .queries = 200, .keys = 33, .size = 8,
     .causal = true},
    {.name = "LargeScores", .variant = "mma32", .queries = 70, .keys = 140, .size = 16, .scale = 8},
    {.name = "Size24", .variant = "mma32_dropout", .batch = 2, .queries = 67, .keys = 131,
     .heads = 2, .groups = 1, .size = 24, .dropout = 0.5, .mask = kScattered,
     .layout = kHeadsFirst},
    {.name = "Size80", .variant = "mma96", .queries = 131, .heads = 2, .size = 80, .causal = true,
     .layout = kHeadsFirst},
    {.name = "Size96", .variant = "mma96_dropout", .queries = 35, .keys = 97, .size = 96,
     .dropout = 0.25, .mask = kScattered},
    {.name = "Size128", .variant = "mma128", .queries = 161, .size = 128, .causal = true},
    {.name = "Size104", .variant = "mma128_dropout", .batch = 2, .queries = 75, .heads = 2,
     .groups = 1, .size = 104, .causal = true, .dropout = 0.3, .mask = kRightPadding,
     .layout = kPacked},
    {.name = "Window", .variant = "mma64", .queries = 270, .size = 40, .causal = true,
     .first_keys = FirstKeys::kWindow},
    {.name = "Documents", .variant = "mma32_dropout", .batch = 2, .queries = 190, .heads = 2,
     .groups = 1, .size = 8, .causal = true, .dropout = 0.2, .first_keys = FirstKeys::kDocuments},
    {.name = "AnyFirstKeys", .variant = "mma128", .queries = 70, .keys = 100, .size = 104,
     .mask = kScattered, .first_keys = FirstKeys::kRandom},
    {.name = "FarApart", .variant = "mma32", .batch = 2, .queries = 40, .heads = 2, .size = 16,
     .layout = kFarApart},

    {.name = "F32FarApart", .variant = "plain64", .element_type = kF32, .batch = 2, .queries = 40,
     .heads = 2, .size = 16, .layout = kFarApart},
    {.name = "F32OneQuery", .variant = "plain64", .element_type = kF32, .queries = 1, .keys = 3,
     .size = 1},
    {.name = "F32PackedGpt2", .variant = "plain64", .element_type = kF32, .queries = 101,
     .heads = 2, .causal = true, .dropout = 0.1, .layout = kPacked},
    {.name = "F32GroupedHeads", .variant = "plain64", .element_type = kF32, .batch = 2,
     .queries = 19, .keys = 41, .heads = 4, .groups = 2, .size = 13, .dropout = 0.5,
     .mask = kScattered, .layout = kHeadsFirst},
    {.name = "F32QueriesThatSeeNothing", .variant = "plain64", .element_type = kF32, .batch = 2,
     .queries = 70, .size = 20, .causal = true, .mask = kLeftPadding},
    {.name = "F32CausalWithMoreKeys", .variant = "plain64", .element_type = kF32, .queries = 20,
     .keys = 100, .size = 7, .causal = true},
    {.name = "F32CausalWithMoreQueries", .variant = "plain128", .element_type = kF32, .queries = 75,
     .keys = 35, .size = 65, .causal = true},
    {.name = "F32Documents", .variant = "plain64", .element_type = kF32, .queries = 170, .size = 5,
     .causal = true, .first_keys = FirstKeys::kDocuments},
    {.name = "F32AnyFirstKeys", .variant = "plain128", .element_type = kF32, .batch = 2,
     .queries = 35, .keys = 100, .size = 88, .mask = kRightPadding,
     .first_keys = FirstKeys::kRandom},
    {.name = "F32Size256", .variant = "plain256", .element_type = kF32, .queries = 37, .size = 256,
     .causal = true, .dropout = 0.2},
    {.name = "Size12", .variant = "plain64", .queries = 33, .heads = 2, .size = 12, .causal = true},
    {.name = "Size136", .variant = "plain256", .queries = 17, .keys = 40, .size = 136,
     .mask = kRightPadding},
    {.name = "OddStrides", .variant = "plain64", .queries = 35, .heads = 2, .size = 16,
     .layout = kOddStrides},
    {.name = "OddAddresses", .variant = "plain128", .queries = 35, .size = 72,
     .layout = kOddAddresses},
    {.name = "NegativeScale", .variant = "plain64", .queries = 35, .size = 16, .scale = -0.25,
     .causal = true},
};
// clang-format on

/// Infinities must match, and other elements lie within `tolerance` of the largest finite one.
testing::AssertionResult isClose(const Elements& actual, const Elements& expected,
                                 double tolerance) {
  double largest = 0;
  for (double x : expected) largest = std::isinf(x) ? largest : std::max(largest, std::abs(x));
  for (size_t i = 0; i < expected.size(); ++i) {
    if (actual[i] == expected[i] || std::abs(actual[i] - expected[i]) <= tolerance * largest) {
      continue;
    }
    return testing::AssertionFailure() << "element " << i << " is " << actual[i] << ", not "
                                       << expected[i] << "; the largest is " << largest;
  }
  return testing::AssertionSuccess();
}

class AttentionCase : public testing::TestWithParam<Case> {};

TEST_P(AttentionCase, MatchesTheReference) {
  const Case& c = GetParam();
  Arguments arguments = argumentsOf(c);
  Inputs inputs = inputsOf(c);
  auto [actual, modules] = runOnSimulator(arguments, inputs);
  Results expected = referenceAttention(arguments.problem, inputs);
  EXPECT_THAT(modules, testing::Each(testing::EndsWith("_" + c.variant)));

  // Rounding to bf16 errs by up to 2^-8, and befalls both the weights and the results.
  double tolerance = c.element_type == kF32 ? 1e-5 : 2 * 0x1p-8;
  // The gradients of scores also depend on the rounded output.
  double score_tolerance = c.element_type == kF32 ? 1e-5 : 3 * 0x1p-8;
  EXPECT_TRUE(isClose(actual.logsumexp, expected.logsumexp, 1e-6));
  EXPECT_TRUE(isClose(actual.output, expected.output, tolerance));
  EXPECT_TRUE(isClose(actual.value_grad, expected.value_grad, tolerance));
  EXPECT_TRUE(isClose(actual.query_grad, expected.query_grad, score_tolerance));
  EXPECT_TRUE(isClose(actual.key_grad, expected.key_grad, score_tolerance));

  std::map<std::string, simulator::Counters> counters = simulator::counters();
  for (const std::string& module : modules) {
    EXPECT_EQ(counters.at(module).bank_conflicts, 0) << module;
  }
}

INSTANTIATE_TEST_SUITE_P(, AttentionCase, testing::ValuesIn(kCases),
                         [](const auto& info) { return info.param.name; });

TEST(AttentionKernels, CasesRunEveryModule) {
  for (const attention::Module& module : attention::modules()) {
    auto runs_it = [&](const Case& c) { return module.name.ends_with("_" + c.variant); };
    EXPECT_TRUE(std::ranges::any_of(kCases, runs_it)) << module.name;
  }
}

TEST(AttentionKernels, BitsDoNotDependOnTheOrderOfBlocksAndWarps) {
  for (schema::ElementType type : {schema::ElementType::BF16, kF32}) {
    Case c = {.element_type = type,
              .batch = 3,
              .queries = 130,
              .heads = 2,
              .groups = 1,
              .size = 8,
              .causal = true,
              .dropout = 0.1};
    Inputs inputs = inputsOf(c);
    Results first = runOnSimulator(argumentsOf(c), inputs, {.simulator_seed = 2}).results;
    // The three groups leave a last cohort of one.
    Order other = {.simulator_seed = 5, .cohort_sequences = 2};
    EXPECT_TRUE(runOnSimulator(argumentsOf(c), inputs, other).results == first);
  }
}

// With equal scores and one-hot values, the output is the mask itself, and with one-hot gradients
// so is the values' gradient. The rate is one of the uniform numbers, which must be kept.
TEST(AttentionKernels, DropoutKeepsExactlyTheSpecifiedWeights) {
  constexpr int kSide = 64;
  for (schema::ElementType type : {schema::ElementType::BF16, kF32}) {
    Case c = {.element_type = type, .queries = kSide, .size = kSide};
    Inputs inputs = inputsOf(c);
    for (int i = 0; i < kSide * kSide; ++i) {
      inputs.query[i] = 0;
      inputs.value[i] = inputs.output_grad[i] = i / kSide == i % kSide;
    }
    auto [seed_low, seed_high, step, site] = inputs.stream;
    uint32_t word = graph::philox({0, 0, site, step}, {seed_low, seed_high})[0];
    double uniform = std::ldexp(word >> (32 - graph::kUniformBits), -graph::kUniformBits);

    for (double rate : {uniform, uniform + std::ldexp(1, -graph::kUniformBits)}) {
      c.dropout = rate;
      Results actual = runOnSimulator(argumentsOf(c), inputs).results;
      Results expected = referenceAttention(argumentsOf(c).problem, inputs);
      EXPECT_EQ(actual.output[0] != 0, rate == uniform);
      for (int i = 0; i < kSide * kSide; ++i) {
        ASSERT_EQ(actual.output[i] == 0, expected.output[i] == 0) << i;
        ASSERT_EQ(actual.value_grad[i] == 0, expected.value_grad[i] == 0) << i;
      }
    }
  }
}

TEST(AttentionKernels, HiddenTilesAreSkipped) {
  auto instructions = [](const Case& c) {
    runOnSimulator(argumentsOf(c), inputsOf(c));
    return simulator::counters();
  };
  auto full = instructions({.queries = 384, .size = 8});
  for (const Case& c : {Case{.queries = 384, .size = 8, .causal = true},
                        Case{.queries = 384, .size = 8, .mask = kRightPadding}}) {
    for (const auto& [module, counters] : instructions(c)) {
      EXPECT_LT(counters.lane_instructions, full.at(module).lane_instructions * 3 / 4) << module;
    }
  }
}

TEST(AttentionKernels, TilesBeforeTheFirstKeysAreSkipped) {
  for (schema::ElementType type : {schema::ElementType::BF16, kF32}) {
    Case c = {.element_type = type, .queries = type == kF32 ? 320 : 640, .size = 8, .causal = true};
    runOnSimulator(argumentsOf(c), inputsOf(c));
    auto causal = simulator::counters();
    c.first_keys = FirstKeys::kWindow;
    runOnSimulator(argumentsOf(c), inputsOf(c));
    for (const auto& [module, counters] : simulator::counters()) {
      EXPECT_LT(counters.lane_instructions, causal.at(module).lane_instructions * 3 / 4) << module;
    }
  }
}

TEST(AttentionKernels, TensorCoreKernelsUseWholeSectors) {
  Case c = {.queries = 128, .heads = 2, .causal = true, .layout = kPacked};
  for (const std::string& module : runOnSimulator(argumentsOf(c), inputsOf(c)).modules) {
    simulator::Counters counters = simulator::counters().at(module);
    EXPECT_LE(32 * counters.load_sectors, counters.load_bytes) << module;
    EXPECT_EQ(32 * counters.store_sectors, counters.store_bytes) << module;
  }
}

}  // namespace
}  // namespace reprise::cuda::test
