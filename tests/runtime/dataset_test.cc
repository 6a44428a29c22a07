#include "runtime/data/dataset.h"

#include <algorithm>
#include <numeric>

#include "runtime/data/shuffle.h"
#include "runtime/data/tensor_dataset.h"
#include "runtime/data/text_dataset.h"
#include "runtime/data/text_reader.h"
#include "tests/runtime/toy_program.h"

namespace reprise::test {
namespace {

using std::string_view_literals::operator""sv;
using Ids = std::vector<int32_t>;
using Opened = absl::StatusOr<std::unique_ptr<runtime::Dataset>>;

class Datasets : public testing::Test {
 protected:
  runtime::BatchLayout layout() {
    instance = instantiate(program);
    return must(runtime::BatchLayout::of(instance->program()));
  }

  Opened openText(std::string_view text) {
    return runtime::openTextDataset(folder.write("a.txt", text),
                                    must(runtime::parseTokenizer(tokenizerJson(), "t")), layout());
  }

  Opened openTensors(const std::vector<TestTensor>& tensors) {
    return runtime::openTensorDataset(folder.write("a.safetensors", safetensorsBytes(tensors)),
                                      layout(), unused);
  }

  absl::StatusOr<std::string> readText(std::string_view contents) {
    runtime::TextReader reader(must(File::openForReading(folder.write("a.txt", contents))));
    for (std::string text;;) {
      ASSIGN_OR_RETURN(const std::string_view piece, reader.next());
      if (piece.empty()) return text;
      text += piece;
    }
  }

  template <typename Element = int32_t>
  std::vector<Element> row(const runtime::Dataset& dataset, int64_t index, size_t input = 0) {
    std::vector<Element> values(kSeq);
    EXPECT_OK(dataset.readRow({index}, input, std::as_writable_bytes(std::span(values))));
    return values;
  }

  ScratchFolder folder;
  schema::ProgramT program = toyProgram();
  std::unique_ptr<runtime::Instance> instance;
  std::vector<std::string> unused;
};

TestTensor rowsOf(std::string name, const std::vector<int64_t>& values) {
  return {std::move(name), DType::kI64, {std::ssize(values) / kSeq, kSeq}, values};
}

TEST_F(Datasets, TextKeepsEveryByteButTheMark) {
  std::string text = "a\r\n\xEF\xBB\xBF";
  while (text.size() < 100'000) text += "é🙂x€";
  EXPECT_EQ(must(readText(text)), text);
  EXPECT_EQ(must(readText("\xEF\xBB\xBF" + text)), text);
  EXPECT_EQ(must(readText("\xEF\xBB\xBF")), "");
}

TEST_F(Datasets, WhatIsNotTextIsRefusedWithItsLine) {
  EXPECT_TRUE(isBadInput(readText(std::string(50'000, '\n') + "caf\xE9 "),
                         {"a.txt: line 50001", "0xE9", "UTF-8"}));
  EXPECT_TRUE(isBadInput(readText("a\n\xF0\x9F\x99"), {"line 2", "0xF0"}));
  EXPECT_TRUE(isBadInput(readText("a\nb\n\0"sv), {"line 3", "binary"}));
  EXPECT_TRUE(isBadInput(readText("\xFF\xFEh\0i\0"sv), {"UTF-16", "UTF-8"}));
  EXPECT_TRUE(isBadInput(openText(""), {"a.txt is empty"}));
}

TEST_F(Datasets, TextIsAnEndlessStream) {
  const auto dataset = must(openText("abcdef"));
  EXPECT_EQ(dataset->describe(), "6 tokens, in 2 rows of 4");
  EXPECT_EQ(row(*dataset, 0), (Ids{'a', 'b', 'c', 'd'}));
  EXPECT_EQ(row(*dataset, 1, /*input=*/1), (Ids{'e', 'f', 'a', 'b'}));
  EXPECT_EQ(row(*dataset, 2), (Ids{'c', 'd', 'e', 'f'}));
  EXPECT_EQ(row(*must(openText("x")), 5), Ids(kSeq, 'x'));
}

TEST_F(Datasets, TextMustSuitTheProgram) {
  program.variables[2]->index_limit = 'b';
  EXPECT_TRUE(isBadInput(openText("ab"), {"id 98", "98 tokens", "--tokenizer"}));
  addVariable(program, "pixels", schema::VariableKind::Input, {kBatch, kSeq});
  EXPECT_TRUE(isBadInput(openText("a"), {"'pixels'", ".safetensors"}));
}

TEST_F(Datasets, OtherFormatsAreNotTakenForText) {
  EXPECT_EQ(must(runtime::dataFormatOf("book")), runtime::DataFormat::kText);
  EXPECT_EQ(must(runtime::dataFormatOf("a.SafeTensors")), runtime::DataFormat::kSafetensors);
  for (const char* name : {"a.jsonl", "a.NPY", "a.parquet", "a.txt.gz"}) {
    EXPECT_TRUE(isBadInput(runtime::dataFormatOf(name), {name, "not supported yet"}));
  }
}

TEST_F(Datasets, TensorsSupplyInputsByNameOrAlias) {
  addVariable(program, "weights", schema::VariableKind::Input, {kBatch, kSeq});
  const auto dataset = must(openTensors({
      rowsOf("input_ids", {1, 2, 3, 4, 5, 6, 7, 299}),
      {"weights", DType::kF64, {2, kSeq}, std::vector(2 * kSeq, 0.5)},
      rowsOf("attention_mask", {1, 1, 1, 1}),
  }));
  EXPECT_EQ(dataset->rows(), 2);
  EXPECT_EQ(row(*dataset, 1), (Ids{5, 6, 7, 299}));
  EXPECT_EQ(row(*dataset, 2, /*input=*/1), (Ids{1, 2, 3, 4}));
  EXPECT_EQ(row<float>(*dataset, 1, /*input=*/2), std::vector(kSeq, 0.5F));
  EXPECT_EQ(unused, std::vector<std::string>{"attention_mask"});
}

TEST_F(Datasets, OnlyLabelsMayBeIgnored) {
  const auto dataset =
      must(openTensors({rowsOf("input_ids", {1, 2, 3, 4}), rowsOf("labels", {-100, 0, 0, 9})}));
  EXPECT_EQ(row(*dataset, 0, /*input=*/1), (Ids{-100, 0, 0, 9}));
  EXPECT_TRUE(isBadInput(openTensors({rowsOf("input_ids", {-100, 0, 0, 0})}), {"holds -100"}));
}

TEST_F(Datasets, BadTensorsAreNamed) {
  const TestTensor good = rowsOf("input_ids", {1, 2, 3, 4});
  EXPECT_TRUE(isBadInput(openTensors({rowsOf("input_ids", {0, 0, 0, 0, 0, 300, 0, 0})}),
                         {"a.safetensors", "'input_ids', row 1, holds 300", "0 to 299"}));
  EXPECT_TRUE(isBadInput(openTensors({good, rowsOf("labels", {0, 0, 0, int64_t{1} << 32})}),
                         {"'labels', row 0, holds 4294967296"}));
  EXPECT_TRUE(isBadInput(openTensors({{"input_ids", DType::kI32, {1, 3}, Ids(3)}}),
                         {"[1, 3]", "[rows, 4]", "--seq 3"}));
  EXPECT_TRUE(isBadInput(openTensors({{"input_ids", DType::kI32, {}, Ids(1)}}), {"[rows, 4]"}));
  EXPECT_TRUE(
      isBadInput(openTensors({{"input_ids", DType::kF32, {1, 4}, Ids(4)}}), {"'F32'", "integers"}));
  EXPECT_TRUE(isBadInput(openTensors({rowsOf("input_ids", {})}), {"no rows"}));
  EXPECT_TRUE(isBadInput(openTensors({rowsOf("ids", {1, 2, 3, 4})}), {"'input_ids'", "has 'ids'"}));
  EXPECT_TRUE(isBadInput(openTensors({good, rowsOf("labels", std::vector<int64_t>(8))}),
                         {"'labels' has 2 rows", "'input_ids' has 1"}));
}

std::vector<int64_t> orderOfPass(int64_t pass, int64_t rows, uint64_t seed) {
  std::vector<int64_t> order(rows);
  for (int64_t i = 0; i < rows; ++i) {
    order[i] = runtime::shuffledRow(pass * rows + i, rows, seed) - pass * rows;
  }
  return order;
}

TEST(Shuffle, EachPassIsAnotherPermutation) {
  for (const int64_t rows : {1, 2, 3, 4, 5, 16, 17, 1000}) {
    std::vector<int64_t> all(rows);
    std::iota(all.begin(), all.end(), 0);
    EXPECT_TRUE(std::ranges::is_permutation(orderOfPass(3, rows, 7), all)) << rows;
  }
  EXPECT_NE(orderOfPass(0, 20, 7), orderOfPass(1, 20, 7));
  EXPECT_NE(orderOfPass(0, 20, 7), orderOfPass(0, 20, 8));
}

TEST(Shuffle, EveryOrderIsAboutAsLikely) {
  std::map<std::vector<int64_t>, int> counts;
  for (int pass = 0; pass < 24'000; ++pass) ++counts[orderOfPass(pass, 4, 0)];
  EXPECT_EQ(counts.size(), 24U);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, 1000, 130);
}

// A checkpoint stores only a position, so a change of order would break every resumed run.
TEST(Shuffle, TheOrderIsPartOfTheCheckpointFormat) {
  EXPECT_EQ(orderOfPass(1, 8, 0), (std::vector<int64_t>{3, 7, 6, 5, 0, 2, 1, 4}));
}

}  // namespace
}  // namespace reprise::test
