// The CUDA device through the runtime's interface, on the simulator.
#include <algorithm>
#include <numeric>
#include <thread>

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/checkpoint/save.h"
#include "runtime/training/trainer.h"
#include "tests/cuda/device/regression_program.h"
#include "tests/runtime/seeded_weights.h"

namespace reprise::test {
namespace {

using enum schema::VariableKind;

/// More than two pieces of staging memory, and not a whole number of them.
constexpr int64_t kLargeElements = 8 * kMebibyte + 77;

/// Trains the regression on its rows, in order.
class Regression {
 public:
  explicit Regression(const schema::ProgramT& program) : instance_(instantiate(program)) {
    dataset_ = must(openData(*instance_, folder_.write("rows.safetensors", regressionRows())));
    runtime::TrainingState state;
    state.settings.learning_rate = 0.5;
    state.settings.shuffle = false;
    trainer_ = must(runtime::Trainer::create(*instance_, *dataset_, state));
    EXPECT_OK(initializeWeights(*instance_, 0));
  }

  absl::StatusOr<float> step(runtime::CommandObserver* observer = nullptr) {
    return trainer_->step(observer);
  }

 private:
  ScratchFolder folder_;
  std::unique_ptr<runtime::Instance> instance_;
  std::unique_ptr<runtime::Dataset> dataset_;
  std::optional<runtime::Trainer> trainer_;
};

absl::Status statusOfCreating(const schema::ProgramT& program) {
  return runtime::Instance::create(must(runtime::Program::load(must(toFile(program)))), {})
      .status();
}

TEST(CudaDevice, TrainsAsTheHostDoes) {
  Regression regression(regressionProgram());
  // All but the first step replay the graph, which must see each new batch.
  for (const double expected : regressionLosses(6, 0.5)) {
    EXPECT_NEAR(must(regression.step()), expected, 1e-6);
  }
}

TEST(CudaDevice, GivesTheSameBitsObservedAndUnderAnotherPlan) {
  struct Recorder : runtime::CommandObserver {
    void beforeCommand(size_t index, const schema::Command&) override {
      log += std::to_string(index);
    }
    void afterCommand(size_t, const schema::Command& command) override {
      log += " " + command.label()->str() + ";";
    }
    std::string log;
  };
  Regression replayed(regressionProgram());
  Regression observed(regressionProgram(/*padding_bytes=*/768));
  for (int step = 0; step < 3; ++step) {
    Recorder recorder;
    EXPECT_EQ(must(observed.step(&recorder)), must(replayed.step()));
    EXPECT_EQ(recorder.log, "0 layer 0 predict;1 layer 0 errors;2 layer 0 update;");
  }
}

TEST(CudaDevice, ServesAnyThread) {
  Regression regression(regressionProgram());
  for (const double expected : regressionLosses(2, 0.5)) {
    std::thread([&] { EXPECT_NEAR(regression.step().value_or(-1), expected, 1e-6); }).join();
  }
}

TEST(CudaDevice, StartsAsZerosAndCopiesInOrder) {
  schema::ProgramT program = emptyCudaProgram();
  addBuffer(program, "small", Buffer, {3}, schema::ElementType::I32);
  addBuffer(program, "large", Buffer, {kLargeElements}, schema::ElementType::I32);
  finish(program);
  const auto instance = instantiate(program);
  EXPECT_TRUE(instance->arena().empty());
  EXPECT_TRUE(instance->find("small").empty());
  EXPECT_EQ(readVariable<int32_t>(*instance, "small"), (std::vector{0, 0, 0}));

  std::vector<int32_t> large(kLargeElements);
  std::iota(large.begin(), large.end(), 0);
  writeVariable(*instance, "small", std::vector{1, 2, 3});
  writeVariable(*instance, "large", large);
  const int32_t seven = 7;
  ASSERT_OK(instance->write(*instance->program().file().findVariable("small"), 4,
                            std::as_bytes(std::span(&seven, 1))));
  EXPECT_EQ(readVariable<int32_t>(*instance, "small"), (std::vector{1, 7, 3}));
  EXPECT_TRUE(readVariable<int32_t>(*instance, "large") == large);
}

TEST(CudaDevice, InitializesSavesAndLoadsAsTheCpuDoes) {
  const auto add_large_weight = [](schema::ProgramT& program) {
    addBuffer(program, "large", Parameter, {kLargeElements}, schema::ElementType::BF16);
    program.variables.back()->initializer = schema::InitializerKind::Normal;
    program.variables.back()->initializer_value = 1;
    finish(program);
  };
  schema::ProgramT for_cpu = toyProgram();
  schema::ProgramT for_gpu = emptyCudaProgram();
  add_large_weight(for_cpu);
  add_large_weight(for_gpu);
  const auto cpu = instantiate(for_cpu);
  const auto saver = instantiate(for_gpu);
  ASSERT_OK(initializeWeights(*cpu, 3));
  ASSERT_OK(initializeWeights(*saver, 3));

  const ScratchFolder folder;
  ASSERT_OK(runtime::saveCheckpoint(*saver, {.feed = {.data_rows = 1}}, {.folder = folder.path()}));
  const auto loader = instantiate(for_gpu);
  ASSERT_OK(must(runtime::Checkpoint::open(loader->program(), folder.path())).loadInto(*loader));
  EXPECT_TRUE(readVariable<uint16_t>(*loader, "large") == valuesOf<uint16_t>(*cpu, "large"));
}

TEST(CudaDevice, SkipsALaunchOfNoBlocks) {
  schema::ProgramT program = regressionProgram();
  program.entries[0]->commands.pop_back();
  program.kernels[1]->launches[0]->grid = {0, 1, 1};
  EXPECT_EQ(must(Regression(program).step()), 0);
}

TEST(CudaDevice, NamesTheCommandThatFaults) {
  schema::ProgramT program = regressionProgram();
  program.kernels[1]->launches[0]->arguments[1] = {-1, 0};
  EXPECT_TRUE(failsWith(Regression(program).step().status(), 1,
                        {"toy.rpx: command 1, 'layer 0 errors'", "CUDA_ERROR_ILLEGAL_ADDRESS"}));
}

TEST(CudaDevice, ReportsWhatIsWrongWithAModule) {
  schema::ProgramT program = regressionProgram();
  program.kernels[1]->launches[0]->symbol = "absent";
  EXPECT_TRUE(isBadInput(statusOfCreating(program), {"toy.rpx", "has no function 'absent'"}));
  std::string& ptx = program.modules[0]->ptx;
  ptx.replace(ptx.find("sub.f32"), 3, "teleport");
  EXPECT_TRUE(failsWith(statusOfCreating(program), 1, {"module 'regression'", "teleport"}));
}

}  // namespace
}  // namespace reprise::test
