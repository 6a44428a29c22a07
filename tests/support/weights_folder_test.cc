#include "support/weights_folder.h"

#include "tests/support/testing.h"

namespace reprise::test {
namespace {

std::string fileWith(const std::string& name, float value) {
  return safetensorsBytes({{name, DType::kF32, {1}, std::vector{value}},
                           {"unused", DType::kI64, {1}, std::vector<int64_t>{0}}});
}

std::vector<float> firstValues(const ScratchFolder& folder,
                               const std::vector<ExpectedTensor>& expected) {
  std::vector<float> values;
  for (const auto& tensor : must(findWeights(folder.path(), expected))) {
    EXPECT_OK(tensor->readFloats(0, {&values.emplace_back(), 1}));
  }
  return values;
}

TEST(WeightsFolder, OtherFilesAreNotWeights) {
  const ScratchFolder folder;
  for (const char* name : {"config.json", "training_args.bin", "data.safetensors"})
    folder.write(name, "");
  EXPECT_FALSE(must(hasWeights(folder.path())));
  EXPECT_TRUE(isBadInput(checkWeights(folder.path(), {}), {"neither model.safetensors"}));
}

TEST(WeightsFolder, UnusableWeightsAreAnError) {
  for (const char* name : {"pytorch_model.bin", "tf_model.h5", "a.gguf", "model.fp16.safetensors",
                           "model-00001-of-00002.safetensors"}) {
    const ScratchFolder folder;
    folder.write(name, "");
    EXPECT_TRUE(isBadInput(hasWeights(folder.path()), {name, "model.safetensors"}));
    folder.write("model.safetensors", "");
    EXPECT_TRUE(must(hasWeights(folder.path())));
  }
}

TEST(WeightsFolder, ABrokenLinkIsNotTheAbsenceOfWeights) {
  const ScratchFolder folder;
  std::filesystem::create_symlink("gone", folder / "model.safetensors");
  EXPECT_TRUE(must(hasWeights(folder.path())));
  EXPECT_TRUE(isBadInput(checkWeights(folder.path(), {}), {"model.safetensors", "No such file"}));
}

TEST(WeightsFolder, FindsShardsAliasesAndLinks) {
  const ScratchFolder folder;
  folder.write("one.safetensors", fileWith("a", 1));
  std::filesystem::create_symlink(folder.write("blobs/x", fileWith("old.b", 2)),
                                  folder / "two.safetensors");
  folder.write(kShardIndexFileName,
               R"({"weight_map": {"a": "one.safetensors", "old.b": "two.safetensors"}})");
  EXPECT_EQ(firstValues(folder, {{"b", {"other", "old.b"}, {1}}, {"a", {"old.b"}, {1}}}),
            (std::vector<float>{2, 1}));

  folder.write(kWeightsFileName, fileWith("a", 3));
  EXPECT_EQ(firstValues(folder, {{"a", {}, {1}}}), std::vector<float>{3});
}

TEST(WeightsFolder, ShardsStayInTheFolder) {
  const ScratchFolder folder;
  folder.write("outside.safetensors", fileWith("a", 1));
  folder.write("model/model.safetensors.index.json",
               R"({"weight_map": {"a": "../outside.safetensors"}})");
  EXPECT_TRUE(isBadInput(checkWeights(folder / "model", {{"a", {}, {1}}}), {"same folder"}));
}

TEST(WeightsFolder, PassesOverAnOptionalTensorWithOtherRows) {
  const ScratchFolder folder;
  folder.write(kWeightsFileName, fileWith("a", 1));
  const auto find = [&](std::vector<int64_t> shape) {
    return findWeights(folder.path(),
                       {{.name = "a", .shape = std::move(shape), .is_optional = true}});
  };
  EXPECT_TRUE(must(find({1})).front().has_value());
  EXPECT_FALSE(must(find({2})).front().has_value());
  EXPECT_TRUE(isBadInput(find({2, 3}).status(), {"'a'", "[2, 3]"}));
}

TEST(WeightsFolder, NamesTheTensorThatDoesNotFit) {
  const ScratchFolder folder;
  folder.write(kWeightsFileName, fileWith("a", 1));
  EXPECT_TRUE(isBadInput(checkWeights(folder.path(), {{"b", {}, {1}}}), {"no tensor 'b'"}));
  EXPECT_TRUE(
      isBadInput(checkWeights(folder.path(), {{"a", {}, {2, 3}}}), {"'a'", "[1]", "[2, 3]"}));
  EXPECT_TRUE(isBadInput(checkWeights(folder.path(), {{"unused", {}, {1}}}), {"'I64'", "F32"}));
}

}  // namespace
}  // namespace reprise::test
