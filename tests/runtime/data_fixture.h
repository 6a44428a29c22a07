// Opening data for the toy program, which a test may change first.
#pragma once

#include "absl/strings/str_join.h"
#include "tests/runtime/toy_program.h"

namespace reprise::test {

/// A byte's id is its value, and "<e>" ends a text.
class DataFixture : public testing::Test {
 protected:
  using Ids = std::vector<int32_t>;
  using Opened = absl::StatusOr<std::unique_ptr<runtime::Dataset>>;

  static constexpr int32_t kEndId = 256;
  static constexpr int32_t kIgnored = format::kIgnoredLabel;
  static constexpr std::string_view kLabels = format::kLabelInput;
  static constexpr std::string_view kPositions = format::kPositionInput;

  DataFixture() {
    setAsset("tokenizer.json", tokenizerJson({}, R"({"id": 256, "content": "<e>"})"));
    setAsset("config.json", R"({"eos_token_id": 256})");
  }

  void setAsset(const std::string& name, std::string_view contents) {
    std::erase_if(program.assets, [&](const auto& asset) { return asset->name == name; });
    schema::AssetT& asset = *program.assets.emplace_back(std::make_unique<schema::AssetT>());
    asset.name = name;
    asset.contents.assign(contents.begin(), contents.end());
  }

  void addInput(std::string name, schema::InputDefault fallback) {
    addVariable(program, std::move(name), schema::VariableKind::Input, {kBatch, kSeq},
                schema::ElementType::I32)
        .input_default = fallback;
  }

  /// Spoils the dataset that was opened before.
  Opened open(std::string_view name, std::string_view contents) {
    instance = instantiate(program);
    return openData(*instance, folder.write(name, contents));
  }

  template <typename Element = int32_t>
  static std::vector<Element> row(const runtime::Dataset& dataset, int64_t index,
                                  std::string_view name = format::kTokenInput, uint64_t seed = 0) {
    size_t input = 0;
    while (format::view(dataset.layout().inputs.at(input)->name()) != name) ++input;
    const std::span shape = format::shapeOf(*dataset.layout().inputs[input]);
    std::vector<Element> values(shape.size() > 1 ? shape[1] : 1);
    EXPECT_OK(dataset.readRow({index, seed}, input, std::as_writable_bytes(std::span(values))));
    return values;
  }

  static std::string notesOf(const runtime::Dataset& dataset) {
    return absl::StrJoin(dataset.notes(), "\n");
  }

  ScratchFolder folder;
  schema::ProgramT program = toyProgram();
  std::unique_ptr<runtime::Instance> instance;
};

}  // namespace reprise::test
