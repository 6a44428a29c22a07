#include "runtime/training/trainer.h"

#include <cmath>

#include "runtime/format/settings.h"
#include "runtime/training/metrics.h"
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

TEST(Trainer, FeedsMicroStepsAsItWouldSteps) {
  const ScratchFolder folder;
  schema::ProgramT program = toyProgram();
  const auto plain = instantiate(program);
  program.micro_steps = 3;
  program.entries.emplace_back(std::make_unique<schema::EntryT>())->name = format::kUpdateEntry;
  const auto accumulating = instantiate(program);
  const auto plain_rows = openRows(folder, *plain, 7);
  const auto rows = openRows(folder, *accumulating, 7);
  Trainer steps = must(Trainer::create(*plain, *plain_rows, {}));
  Trainer micro_steps = must(Trainer::create(*accumulating, *rows, {}));
  for (int step = 0; step < 2; ++step) {
    double sum = 0;
    for (int part = 0; part < 3; ++part) sum += must(steps.step());
    EXPECT_EQ(must(micro_steps.step()), static_cast<float>(sum));
  }
  EXPECT_EQ(micro_steps.state().steps_done, 2);
  EXPECT_EQ(micro_steps.state().rows_read, steps.state().rows_read);
}

TEST(MetricsLog, KeepsWholeLinesOfStepsThatAreDone) {
  const ScratchFolder folder;
  const auto line = [](int64_t step) {
    return runtime::MetricsLine({.step = step, .loss = 0.5, .seconds = 2, .learning_rate = 1e-3F});
  };
  EXPECT_EQ(line(3).text(), "{\"step\": 3, \"loss\": 0.5, \"seconds\": 2, \"lr\": 0.001}\n");
  const auto lines = [&](int64_t steps) {
    std::string text;
    for (int64_t step = 1; step <= steps; ++step) text += line(step).text();
    return text;
  };
  const auto resume = [&](const std::string& text, int64_t steps_done) {
    auto log = must(runtime::MetricsLog::open(folder.write("log", text), steps_done));
    EXPECT_OK(log.append(line(steps_done + 1)));
    return folder.read("log") == lines(steps_done + 1);
  };
  EXPECT_TRUE(resume(lines(5000), 4000));
  EXPECT_TRUE(resume(lines(5), 0));
  for (size_t torn = 0; torn < line(12).text().size(); ++torn) {
    EXPECT_TRUE(resume(lines(12).substr(0, lines(11).size() + torn), 11)) << torn;
    EXPECT_TRUE(resume(lines(1).substr(0, torn - (torn > 0)), 0)) << torn;
  }
  EXPECT_TRUE(isBadInput(runtime::MetricsLog::open(folder.write("data", "{\"text\": 1}\n"), 0),
                         {"other than metrics"}));
  EXPECT_EQ(folder.read("data"), "{\"text\": 1}\n");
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
