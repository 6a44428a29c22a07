#include "tests/compiler/random_steps.h"

namespace reprise::test {
namespace {

class RandomStepTest : public ::testing::TestWithParam<uint32_t> {};

TEST_P(RandomStepTest, EveryPlanGivesTheSameRightBits) {
  expectEveryPlanToAgree(GetParam(), {.precision = GetParam() < 8 ? "f32" : "bf16"});
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomStepTest, ::testing::Range(0U, 12U));

}  // namespace
}  // namespace reprise::test
