#include "passes/planner/validate.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>
#include <string>

#include "tests/passes/planner/transformer_step.h"

namespace reprise::planner {
namespace {

using ::testing::HasSubstr;

class ValidateTest : public ::testing::Test {
 public:
  void expectRefusal(const std::string& reason) const {
    const absl::Status status = validate(graph);
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
    EXPECT_THAT(std::string(status.message()), HasSubstr(reason));
  }

  /// Op 1 updates the resident 0, and is listed before op 2, which reads the old state.
  Graph graph = {
      .values = {{8}, {8}, {8}, {8}},
      .ops = {{.inputs = {0}, .outputs = {1}},
              {.inputs = {0, 1}, .outputs = {2}, .once = true, .overwrites = {{2, 0, true}}},
              {.inputs = {0, 1}, .outputs = {3}, .overwrites = {{3, 1}}}},
      .results = {3}};
};

TEST_F(ValidateTest, AcceptsValidGraphs) {
  EXPECT_EQ(validate(graph), absl::OkStatus());
  EXPECT_EQ(validate(Graph()), absl::OkStatus());
  EXPECT_EQ(validate(makeTransformerStep({.clip = true}).graph), absl::OkStatus());
}

TEST_F(ValidateTest, UnknownInput) {
  graph.ops[2].inputs.push_back(4);
  expectRefusal("op 2 names value 4");
}

TEST_F(ValidateTest, UnknownOutput) {
  graph.ops[0].outputs.push_back(-1);
  expectRefusal("op 0 names value -1");
}

TEST_F(ValidateTest, UnknownResult) {
  graph.results = {9};
  expectRefusal("the results name value 9");
}

TEST_F(ValidateTest, TwoProducers) {
  graph.ops[2].outputs.push_back(1);
  expectRefusal("value 1 is produced twice, by op 0 and op 2");
}

TEST_F(ValidateTest, ConsumerBeforeProducer) {
  graph.ops[0].inputs.push_back(3);
  expectRefusal("op 0 reads value 3 before op 2");
}

TEST_F(ValidateTest, OpReadsItsOwnOutput) {
  graph.ops[0].inputs.push_back(1);
  expectRefusal("op 0 reads value 1 before op 0");
}

TEST_F(ValidateTest, NegativeSizes) {
  graph.ops[1].workspace_bytes = -1;
  expectRefusal("the workspace of op 1 has a negative size");
  graph.values[3].bytes = -8;
  expectRefusal("value 3 has a negative size");
}

TEST_F(ValidateTest, OverflowingSizes) {
  graph.values.assign(4, {int64_t{1} << 52});
  expectRefusal("value 2 brings the graph to more than");
  graph.values[1].bytes = std::numeric_limits<int64_t>::max();
  expectRefusal("value 1 brings the graph to more than");
}

TEST_F(ValidateTest, BadAlignment) {
  for (const int64_t bytes : {int64_t{0}, int64_t{-4}, std::numeric_limits<int64_t>::max()}) {
    graph.alignment_bytes = bytes;
    expectRefusal("alignment");
  }
}

TEST_F(ValidateTest, BadCosts) {
  using Limits = std::numeric_limits<double>;
  for (const double cost : {-1.0, Limits::infinity(), Limits::quiet_NaN()}) {
    graph.ops[1].cost = cost;
    expectRefusal("op 1 has a cost");
  }
}

TEST_F(ValidateTest, OverwriteOfAnotherOpsValues) {
  graph.ops[2].overwrites = {{3, 2}};
  expectRefusal("value 2, which is not its input");
  graph.ops[2].overwrites = {{2, 1}};
  expectRefusal("value 2, which is not its output");
}

TEST_F(ValidateTest, OverwriteOfAnotherSize) {
  graph.values[3].bytes = 4;
  expectRefusal("op 2 overwrites value 1 with value 3, which differs in size");
}

TEST_F(ValidateTest, RepeatableUpdate) {
  graph.ops[1].once = false;
  expectRefusal("op 1 updates value 0 but is not marked to run once");
}

TEST_F(ValidateTest, UpdateOfAComputedValue) {
  graph.ops[1].overwrites = {{2, 1, true}};
  expectRefusal("op 1 updates value 1, which is not resident");
}

TEST_F(ValidateTest, UpdateOfAResult) {
  graph.results = {0};
  expectRefusal("op 1 updates value 0, which is a result");
}

TEST_F(ValidateTest, TwoUpdatesOfOneResident) {
  graph.ops[2].once = true;
  graph.ops[2].overwrites = {{3, 0, true}};
  expectRefusal("op 2 names value 0 in a second state update");
}

TEST_F(ValidateTest, OpReadsBothOldAndNewState) {
  graph.ops[2].inputs.push_back(2);
  expectRefusal("no order lets op 1 update its state");
}

TEST_F(ValidateTest, UpdatesThatWaitForEachOther) {
  graph.ops = {{.inputs = {0, 1}, .outputs = {2}, .once = true, .overwrites = {{2, 0, true}}},
               {.inputs = {0, 1}, .outputs = {3}, .once = true, .overwrites = {{3, 1, true}}}};
  expectRefusal("no order lets op 0 update its state");
}

}  // namespace
}  // namespace reprise::planner
