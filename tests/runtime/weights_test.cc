#include <cmath>

#include "runtime/weights/stored_weights.h"
#include "tests/runtime/seeded_weights.h"
#include "tests/runtime/toy_program.h"

namespace reprise::test {
namespace {

using enum schema::VariableKind;

std::unique_ptr<runtime::Instance> initialized(const schema::ProgramT& program, uint64_t seed) {
  auto instance = instantiate(program);
  EXPECT_OK(initializeWeights(*instance, seed));
  return instance;
}

TEST(Initializers, DrawFromANormal) {
  constexpr int64_t kCount = 200'001;
  schema::ProgramT program = toyProgram();
  schema::VariableT& wide = addVariable(program, "wide", Parameter, {kCount});
  wide.initializer = schema::InitializerKind::Normal;
  wide.initializer_value = 0.02;
  const auto instance = initialized(program, 1);
  double mean = 0;
  double variance = 0;
  double kurtosis = 0;
  double correlation = 0;
  for (double previous = 0; const float value : instance->find<float>("wide")) {
    const double z = value / 0.02;
    mean += z / kCount;
    variance += z * z / kCount;
    kurtosis += z * z * z * z / kCount;
    correlation += z * std::exchange(previous, z) / kCount;
  }
  EXPECT_NEAR(mean, 0, 0.01);
  EXPECT_NEAR(variance, 1, 0.015);
  EXPECT_NEAR(kurtosis, 3, 0.1);
  EXPECT_NEAR(correlation, 0, 0.01);
  EXPECT_NE(instance->find<float>("wide").back(), 0);
  EXPECT_NE(instance->find<float>("wide")[0], instance->find<float>("table")[0]);
  EXPECT_EQ(valuesOf(*instance, "scale"), std::vector{3.0F});
}

TEST(Initializers, DependOnTheSeedButNotThePlan) {
  const std::vector<float> table = valuesOf(*initialized(toyProgram(), 1), "table");
  EXPECT_EQ(valuesOf(*initialized(toyProgram(/*other_plan=*/true), 1), "table"), table);
  EXPECT_NE(valuesOf(*initialized(toyProgram(), 2), "table"), table);
}

TEST(Initializers, RoundTheSameDrawsToBF16) {
  schema::ProgramT program = toyProgram();
  std::vector<uint16_t> expected;
  for (const float value : valuesOf(*initialized(program, 1), "table")) {
    expected.push_back(narrowToBF16(value));
  }
  program.variables[0]->element_type = schema::ElementType::BF16;
  EXPECT_EQ(valuesOf<uint16_t>(*initialized(program, 1), "table"), expected);
}

TEST(StoredWeights, LoadAnyTypeUnderAnAlias) {
  const ScratchFolder folder;
  folder.write(
      "model.safetensors",
      safetensorsBytes({
          {"old.table", DType::kBF16, {kVocabulary}, std::vector<uint16_t>(kVocabulary, 0x3FC0)},
          {"scale", DType::kF64, {1}, std::vector{0.25}},
          {"positions", DType::kI64, {2}, std::vector<int64_t>{7, -7}},
          // Ties go to the even neighbour, and a NaN must not round to infinity.
          {"halves", DType::kF32, {3}, std::vector<uint32_t>{0x3F808000, 0x3F818000, 0x7F800001}},
          {"mask", DType::kU8, {2}, std::vector<uint8_t>{0, 9}},
      }));
  schema::ProgramT program = toyProgram();
  addVariable(program, "positions", Buffer, {2}, schema::ElementType::I32);
  addVariable(program, "halves", Buffer, {3}, schema::ElementType::BF16);
  addVariable(program, "mask", Buffer, {2}, schema::ElementType::Bool);
  const auto instance = instantiate(program);
  ASSERT_OK(must(runtime::StoredWeights::find(instance->program(), folder.path()))
                .loadInto(*instance, 0));
  EXPECT_EQ(valuesOf(*instance, "table"), std::vector(kVocabulary, 1.5F));
  EXPECT_EQ(valuesOf(*instance, "scale"), std::vector{0.25F});
  EXPECT_EQ(valuesOf<int32_t>(*instance, "positions"), (std::vector{7, -7}));
  EXPECT_EQ(valuesOf<uint16_t>(*instance, "halves"),
            (std::vector<uint16_t>{0x3F80, 0x3F82, 0x7FC0}));
  EXPECT_EQ(valuesOf<uint8_t>(*instance, "mask"), (std::vector<uint8_t>{0, 1}));
}

TEST(StoredWeights, MayLackOnlyWhatIsFresh) {
  const ScratchFolder folder;
  folder.write("model.safetensors",
               safetensorsBytes({{"scale", DType::kF32, {1}, std::vector{0.25F}}}));
  schema::ProgramT program = toyProgram();
  EXPECT_TRUE(
      isBadInput(runtime::StoredWeights::find(instantiate(program)->program(), folder.path()),
                 {"no tensor 'table'"}));

  program.variables[0]->fresh = program.variables[1]->fresh = true;
  const auto instance = instantiate(program);
  const auto weights = must(runtime::StoredWeights::find(instance->program(), folder.path()));
  EXPECT_EQ(weights.missing(), std::vector{instance->program().file().findVariable("table")});
  ASSERT_OK(weights.loadInto(*instance, 7));
  EXPECT_EQ(valuesOf(*instance, "table"), valuesOf(*initialized(program, 7), "table"));
  EXPECT_EQ(valuesOf(*instance, "scale"), std::vector{0.25F});
}

TEST(StoredWeights, OnlyParametersMustBeFinite) {
  const auto instance = instantiate(toyProgram());
  instance->find<float>("scale")[0] = -INFINITY;
  EXPECT_EQ(must(runtime::findNonFiniteParameter(*instance)), nullptr);
  instance->find<float>("table").back() = NAN;
  EXPECT_EQ(must(runtime::findNonFiniteParameter(*instance)),
            instance->program().file().findVariable("table"));
}

}  // namespace
}  // namespace reprise::test
