// Compiled CUDA programs, through the unmodified runtime, on the simulator.

#include "absl/strings/str_cat.h"

#include "compiler/compiler.h"
#include "runtime/format/settings.h"
#include "tests/compiler/op_cases.h"
#include "tests/compiler/random_steps.h"
#include "tests/cuda/simulator/simulator.h"
#include "tests/support/testing.h"

namespace reprise::test {
namespace {

class CudaTest : public ::testing::TestWithParam<Trial> {};

TEST_P(CudaTest, MatchesInterpreter) {
  const Trial& trial = GetParam();
  schema::ProgramT program = trial.graph().compile(trial.options("cuda"));
  EXPECT_TRUE(
      areClose(runPoisoned(program, trial.variables()), trial.expected("cuda"), trial.tolerance()));
}

INSTANTIATE_TEST_SUITE_P(Ops, CudaTest, ::testing::ValuesIn(allTrials()),
                         ::testing::PrintToStringParamName());

class CudaStepTest : public ::testing::TestWithParam<uint32_t> {};

TEST_P(CudaStepTest, EveryPlanGivesTheSameRightBits) {
  expectEveryPlanToAgree(GetParam(),
                         {.target = "cuda", .precision = GetParam() < 4 ? "f32" : "bf16"});
}

INSTANTIATE_TEST_SUITE_P(Seeds, CudaStepTest, ::testing::Range(0U, 8U));

TEST(CudaLargeTensors, TheTailPastTwoToThe31ElementsIsRead) {
  Graph graph(R"(
    graph.variable input @mask : [[2x1073741840xi1]]
    graph.variable output @tail : [[2x16xi1]]
    graph.entry @train {
      %mask = graph.load @mask : [[2x1073741840xi1]]
      %tail = graph.slice %mask axis 1 from 1073741824 : ([[2x1073741840xi1]]) -> [[2x16xi1]]
      graph.store @tail, %tail : [[2x16xi1]]
    })");
  auto instance = must(instantiate(graph.compile({.target = "cuda"}), 1));
  const format::ProgramFile& file = instance->program().file();
  const std::byte one{1};
  ASSERT_OK(instance->write(*file.findVariable("mask"), int64_t{2} * 1073741840 - 1, {&one, 1}));
  ASSERT_OK(instance->run(format::kTrainEntry));
  std::vector<std::byte> tail(32);
  ASSERT_OK(instance->read(*file.findVariable("tail"), 0, tail));
  EXPECT_EQ(std::ranges::count(tail, one), 1);
  EXPECT_EQ(tail.back(), one);
}

/// A kernel needs the sectors of its inputs and outputs, once each.
TEST(CudaMemory, KernelsAtGpt2WidthsTouchLittleMoreThanTheyNeed) {
  ScratchFolder folder;
  auto config = folder.write(
      "gpt2.json",
      R"({"model_type": "gpt2", "n_layer": 1, "n_positions": 128, "vocab_size": 1024})");
  schema::ProgramT program = must(compileModel(config, {.model = {.batch = 2, .generates = false},
                                                        .target = "cuda",
                                                        .precision = "bf16",
                                                        .recompute = "none"}));
  simulator::resetCounters();
  runPoisoned(program, {{std::string(format::kBiasCorrection1), {1}},
                        {std::string(format::kBiasCorrection2), {1}},
                        {std::string(format::kEpsilon), {1}}});
  std::map<std::string, simulator::Counters> counters = simulator::counters();

  const auto& commands = program.entries.front()->commands;
  auto embedding =
      std::ranges::find_if(commands, [](const auto& c) { return c->label == "embedding"; });
  std::string gather = program.kernels[(*embedding)->kernel]->symbol;
  int checked = 0;
  for (const auto& command : commands) {
    const schema::KernelT& kernel = *program.kernels[command->kernel];
    double needed_bytes = 0;
    for (const auto* slices : {&command->reads, &command->writes}) {
      for (const schema::Slice& slice : *slices) needed_bytes += static_cast<double>(slice.bytes());
    }
    double touched_bytes = 0;
    for (const auto& launch : kernel.launches) {
      const simulator::Counters& counted = counters.at(launch->symbol);
      touched_bytes += 32.0 * static_cast<double>(counted.load_sectors + counted.store_sectors) /
                       static_cast<double>(counted.launches);
      if (kernel.symbol.starts_with("attention"))
        EXPECT_EQ(counted.bank_conflicts, 0) << launch->symbol;
    }
    // Kernels of a few vectors say nothing about bandwidth.
    bool streams = kernel.symbol.starts_with("loop") || kernel.symbol.starts_with("rows") ||
                   kernel.symbol.starts_with("columns") || kernel.symbol.starts_with("concat");
    // A gather's need is not its table's size.
    if (!streams || needed_bytes < 256 * kKibibyte || kernel.symbol == gather) continue;
    ++checked;
    RecordProperty(kernel.symbol, absl::StrCat(touched_bytes / needed_bytes));
    EXPECT_LE(touched_bytes / needed_bytes, 1.1) << kernel.symbol << ", " << command->label;
  }
  EXPECT_GT(checked, 30);
}

}  // namespace
}  // namespace reprise::test
