#include "runtime/training/trainer.h"

#include <cmath>

#include "runtime/format/settings.h"
#include "tests/runtime/toy_program.h"

namespace reprise::test {
namespace {

using runtime::Trainer;

TEST(Trainer, LearnsTheSameBitsOnAnyThreadsAndPlan) {
  const auto train = [](int threads, bool other_plan) {
    const ScratchFolder folder;
    const auto instance = instantiate(toyProgram(other_plan), threads);
    const auto dataset = openRows(folder, *instance, 7);
    Trainer trainer =
        must(Trainer::create(*instance, *dataset, {.settings = {.learning_rate = 0.5}}));
    for (int step = 0; step < 400; ++step) must(trainer.step());
    return valuesOf(*instance, "table");
  };
  const std::vector<float> table = train(1, false);
  EXPECT_NEAR(table[27], 27.0 / kVocabulary + 0.005, 0.005);
  EXPECT_EQ(train(4, false), table);
  EXPECT_EQ(train(3, true), table);
}

TEST(Trainer, WritesTheBatchAndTheSettings) {
  const ScratchFolder folder;
  schema::ProgramT program = toyProgram();
  for (const std::string_view name : {format::kWeightDecay, format::kBeta2, format::kEpsilon,
                                      format::kBiasCorrection1, format::kBiasCorrection2}) {
    addVariable(program, std::string(name), schema::VariableKind::Setting, {});
  }
  const auto instance = instantiate(program);
  const auto dataset = openRows(folder, *instance, 3);
  Trainer trainer = must(
      Trainer::create(*instance, *dataset,
                      {.settings = {.weight_decay = 0.1F, .seed = 0x500000007, .shuffle = false}}));
  must(trainer.step());
  must(trainer.step());

  EXPECT_EQ(valuesOf<int32_t>(*instance, "input_ids"), (std::vector{8, 9, 10, 11, 0, 1, 2, 3}));
  EXPECT_EQ(valuesOf<int32_t>(*instance, format::kRandomKey), (std::vector{7, 5, 2}));
  const auto setting = [&](std::string_view name) { return instance->find<float>(name)[0]; };
  EXPECT_EQ(setting(format::kLearningRate), 5e-5F);
  EXPECT_EQ(setting(format::kWeightDecay), 0.1F);
  EXPECT_EQ(setting(format::kBeta1), 0.9F);
  EXPECT_EQ(setting(format::kBeta2), 0.999F);
  EXPECT_EQ(setting(format::kEpsilon), 1e-8F);
  EXPECT_FLOAT_EQ(setting(format::kBiasCorrection1), 1 - double{0.9F} * 0.9F);
  EXPECT_FLOAT_EQ(setting(format::kBiasCorrection2), 1 - double{0.999F} * 0.999F);
  EXPECT_EQ(trainer.state().rows_read, 4);
}

TEST(Trainer, StopsAtALossThatIsNotFinite) {
  const ScratchFolder folder;
  const auto instance = instantiate(toyProgram());
  const auto dataset = openRows(folder, *instance, 1);
  Trainer trainer = must(Trainer::create(*instance, *dataset, {}));
  must(trainer.step());
  instance->find<float>("table")[0] = NAN;
  EXPECT_TRUE(failsWith(trainer.step().status(), 1, {"not finite (nan) at step 2", "--lr"}));
}

TEST(Trainer, RefusesASettingThatItDoesNotKnow) {
  const ScratchFolder folder;
  schema::ProgramT program = toyProgram();
  addVariable(program, "reprise.novelty", schema::VariableKind::Setting, {});
  const auto instance = instantiate(program);
  EXPECT_TRUE(isBadInput(Trainer::create(*instance, *openRows(folder, *instance, 1), {}),
                         {"'reprise.novelty'", "upgrade"}));
}

}  // namespace
}  // namespace reprise::test
