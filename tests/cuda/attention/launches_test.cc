// Plans for problems that are too large to run.

#include "compiler/cuda/attention/launches.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>

#include "compiler/cuda/attention/kernel_abi.h"
#include "tests/cuda/attention/harness.h"
#include "tests/support/testing.h"

namespace reprise::cuda::test {
namespace {

using reprise::test::isBadInput;
using reprise::test::must;

attention::Constants constantsOf(const schema::LaunchT& launch) {
  attention::Constants constants{};
  std::memcpy(&constants, launch.constants.data(), sizeof(constants));
  return constants;
}

TEST(AttentionLaunches, Gpt2TakesEightBytesOfWorkspaceForEachQuery) {
  auto [problem, gradients] = argumentsOf(
      {.batch = 8, .queries = 1024, .heads = 12, .causal = true, .layout = Layout::kPacked});
  AttentionLaunches forward = must(planAttention(problem));
  ASSERT_EQ(forward.launches.size(), 1);
  EXPECT_EQ(forward.launches[0].module_, "attention_forward_mma64");
  EXPECT_THAT(forward.launches[0].grid, testing::ElementsAre(8 * 12 * 8, 1, 1));
  EXPECT_EQ(forward.workspace_bytes, 0);
  EXPECT_EQ(must(planAttentionGradient(problem, gradients)).workspace_bytes, 8 * 12 * 1024 * 8);
}

TEST(AttentionLaunches, EveryHeadSizeHasModules) {
  for (int64_t size = 1; size <= 256; ++size) {
    auto [problem, gradients] = argumentsOf({.queries = 2, .size = size});
    for (const AttentionLaunches& plan :
         {must(planAttention(problem)), must(planAttentionGradient(problem, gradients))}) {
      for (const schema::LaunchT& launch : plan.launches) {
        EXPECT_NE(attentionPtx(launch.module_).find(".entry " + launch.symbol + "("),
                  std::string_view::npos)
            << launch.module_;
        EXPECT_EQ(launch.module_.find("mma") != std::string::npos, size % 8 == 0 && size <= 128);
      }
    }
  }
}

TEST(AttentionLaunches, OneUnalignedGradientLeavesTheForwardOnTensorCores) {
  auto [problem, gradients] = argumentsOf({.queries = 2});
  gradients.value.position_stride += 4;
  // Never used: the batch has one row.
  problem.key.batch_stride = 1;
  EXPECT_EQ(must(planAttention(problem)).launches[0].module_, "attention_forward_mma64");
  EXPECT_EQ(must(planAttentionGradient(problem, gradients)).launches[0].module_,
            "attention_query_grad_plain64");
}

TEST(AttentionLaunches, LongSequencesRunInEqualCohortsThatFitTheCache) {
  AttentionProblem problem = argumentsOf({.queries = 8192, .heads = 9, .size = 128}).problem;
  // A head's keys and values take 4 MiB.
  EXPECT_EQ(constantsOf(must(planAttention(problem)).launches[0]).schedule.cohort_sequences, 3);
}

TEST(AttentionLaunches, ARateThatRoundsToOneDropsEverything) {
  AttentionProblem problem = argumentsOf({.dropout = 1 - 1e-9}).problem;
  EXPECT_EQ(constantsOf(must(planAttention(problem)).launches[0]).last_dropped_word, UINT32_MAX);
}

TEST(AttentionLaunches, LimitsAreStated) {
  auto expect_refusal = [](const Case& c, reprise::test::Parts parts) {
    auto [problem, gradients] = argumentsOf(c);
    EXPECT_TRUE(isBadInput(planAttention(problem), parts));
    EXPECT_TRUE(isBadInput(planAttentionGradient(problem, gradients), parts));
  };
  expect_refusal({.size = 257}, {"head size of at most 256", "257"});
  expect_refusal({.keys = (1 << 30) + 1}, {"at most 1073741824 positions"});
  expect_refusal({.batch = 1 << 20, .queries = 1 << 12, .heads = 8}, {"smaller batch"});
}

}  // namespace
}  // namespace reprise::cuda::test
