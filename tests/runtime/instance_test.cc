#include "runtime/execution/instance.h"

#include "runtime/format/settings.h"
#include "tests/runtime/toy_program.h"

namespace reprise::test {
namespace {

using runtime::Program;

TEST(Instance, RunsTheCommandsOnItsVariables) {
  const auto instance = instantiate(toyProgram(), /*threads=*/99);
  EXPECT_EQ(instance->device().describe(), "4 threads");
  instance->find<float>("table")[0] = 1;
  instance->find<float>(format::kLearningRate)[0] = 0.5;
  ASSERT_OK(instance->run("train"));
  // Token i has the error 1 - i / 1000.
  EXPECT_NEAR(instance->find<float>(format::kLoss)[0], 0.9930175, 1e-6);
  EXPECT_NEAR(instance->find<float>("table")[0], 1 - 0.5 * 0.9965, 1e-6);
  EXPECT_TRUE(instance->find("absent").empty());
  EXPECT_TRUE(isBadInput(instance->run("eval"), {"no entry point 'eval'"}));
}

TEST(Instance, StartsWithItsConstants) {
  schema::ProgramT program = toyProgram();
  schema::VariableT& constant = addVariable(program, "angles", schema::VariableKind::Constant, {2});
  constant.data = {0, 0, 0x80, 0x3F, 0, 0, 0, 0xC0};
  EXPECT_EQ(valuesOf(*instantiate(program), "angles"), (std::vector<float>{1, -2}));
  constant.data.pop_back();
  EXPECT_TRUE(isBadInput(toFile(program), {"'angles'", "another size"}));
}

TEST(Instance, CopiesPartOfAVariable) {
  const auto instance = instantiate(toyProgram());
  const schema::Variable& table = *instance->program().file().findVariable("table");
  std::vector<float> values = {1, 2};
  ASSERT_OK(instance->write(table, 8, std::as_bytes(std::span(values))));
  ASSERT_OK(instance->read(table, 4, std::as_writable_bytes(std::span(values))));
  EXPECT_EQ(values, (std::vector<float>{0, 1}));
  for (const int64_t offset_bytes : {int64_t{-1}, int64_t{4} * (kVocabulary - 1), INT64_MAX}) {
    EXPECT_TRUE(isBadInput(instance->write(table, offset_bytes, std::as_bytes(std::span(values))),
                           {"do not lie within", "'table'"}));
  }
}

TEST(Instance, CallsTheObserverAroundEachCommand) {
  struct Recorder : runtime::CommandObserver {
    void beforeCommand(size_t index, const schema::Command&) override {
      log += std::to_string(index);
    }
    void afterCommand(size_t, const schema::Command& command) override {
      log += " " + command.label()->str() + ";";
    }
    std::string log;
  } recorder;
  ASSERT_OK(instantiate(toyProgram())->run("train", &recorder));
  EXPECT_EQ(recorder.log, "0 layer 0 forward;1 layer 0 meanSquare;2 layer 0 update;");
}

TEST(Program, KeepsItsCodeApartFromAnothers) {
  const auto first = must(Program::load(must(toFile(toyProgram()))));
  const auto second = must(Program::load(must(toFile(toyProgram()))));
  EXPECT_NE(first->kernelFunction(0), second->kernelFunction(0));
}

TEST(Program, ChecksTheTargetBeforeItLoadsCode) {
  schema::ProgramT program = toyProgram();
  program.kernels[0]->symbol = "absent";
  EXPECT_TRUE(isBadInput(Program::load(must(toFile(program))), {"no kernel 'absent'"}));
  program.code = {1, 2, 3};
  EXPECT_TRUE(
      isBadInput(Program::load(must(toFile(program))), {"cannot load the code of toy.rpx"}));
  program.target->features.emplace_back("teleport");
  EXPECT_TRUE(isBadInput(Program::load(must(toFile(program))), {"lacks: teleport"}));
}

}  // namespace
}  // namespace reprise::test
