#include "runtime/data/dataset.h"

#include <algorithm>
#include <numeric>

#include "runtime/data/batches.h"
#include "runtime/data/data_source.h"
#include "runtime/data/shuffle.h"
#include "runtime/data/text_reader.h"
#include "tests/runtime/data_fixture.h"

namespace reprise::test {
namespace {

using std::string_view_literals::operator""sv;

class Datasets : public DataFixture {
 protected:
  Opened openText(std::string_view text) { return open("a.txt", text); }

  Opened openTensors(const std::vector<TestTensor>& tensors) {
    return open("a.safetensors", safetensorsBytes(tensors));
  }

  absl::StatusOr<std::string> readText(std::string_view contents) {
    runtime::TextReader reader(must(File::openForReading(folder.write("a.txt", contents))));
    for (std::string text;;) {
      ASSIGN_OR_RETURN(const std::string_view piece, reader.next());
      if (piece.empty()) return text;
      text += piece;
    }
  }
};

template <typename Element>
std::string bytesOf(const std::vector<Element>& elements) {
  return {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(Element)};
}

std::string numpyHeader(std::string_view type, std::string_view shape,
                        std::string_view is_fortran = "False") {
  const std::string fields = absl::StrFormat(
      "{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }\n", type, is_fortran, shape);
  return absl::StrFormat("\x93NUMPY\1%c%c%c%s", 0, fields.size(), 0, fields);
}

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

TEST_F(Datasets, TextMayBeUtf16) {
  std::u16string wide = u"\uFEFF";
  std::string text;
  for (; text.size() < 100'000; text += "é🙂x€") wide += u"é🙂x€";
  EXPECT_EQ(must(readText(bytesOf(std::vector(wide.begin(), wide.end())))), text);
  EXPECT_EQ(must(readText("\xFE\xFF\0h\0i"sv)), "hi");
}

TEST_F(Datasets, WhatIsNotTextIsRefusedWithItsLine) {
  EXPECT_TRUE(isBadInput(readText(std::string(50'000, '\n') + "caf\xE9 "),
                         {"a.txt: line 50001", "0xE9", "UTF-8"}));
  EXPECT_TRUE(isBadInput(readText("a\n\xF0\x9F\x99"), {"line 2", "0xF0"}));
  EXPECT_TRUE(isBadInput(readText("a\nb\n\0"sv), {"line 3", "binary"}));
  EXPECT_TRUE(isBadInput(readText("h\0i\0"sv), {"UTF-16", "UTF-8"}));
  EXPECT_TRUE(isBadInput(readText("\xFF\xFE\n\0\x00\xDCi\0"sv), {"line 2", "UTF-8"}));
  EXPECT_TRUE(isBadInput(openText(""), {"a.txt is empty"}));
}

TEST_F(Datasets, TextIsAnEndlessStream) {
  const auto dataset = must(openText("abcdef"));
  EXPECT_EQ(dataset->describe(), "6 tokens, in 2 rows of 4");
  EXPECT_EQ(row(*dataset, 0), (Ids{'a', 'b', 'c', 'd'}));
  EXPECT_EQ(row(*dataset, 1, kLabels), (Ids{'e', 'f', 'a', 'b'}));
  EXPECT_EQ(row(*dataset, 2), (Ids{'c', 'd', 'e', 'f'}));
  EXPECT_EQ(row(*must(openText("x")), 5), Ids(kSeq, 'x'));
}

TEST_F(Datasets, TextFromWindowsIsTheSameText) {
  std::string text;
  while (text.size() < 99'999) text += "a\r\n";
  EXPECT_TRUE(mentions(must(openText(text + "\r"))->describe(), {"66,667 tokens"}));
  EXPECT_EQ(row(*must(openText("a\r\nb\r\n")), 0), (Ids{'a', '\n', 'b', '\n'}));
  EXPECT_EQ(row(*must(openText("a\r\nb\n")), 0), (Ids{'a', '\r', '\n', 'b'}));
}

TEST_F(Datasets, TextMustSuitTheProgram) {
  program.variables[2]->index_limit = 'b';
  EXPECT_TRUE(isBadInput(openText("ab"), {"id 98", "98 tokens", "--tokenizer"}));
  addVariable(program, "pixels", schema::VariableKind::Input, {kBatch, kSeq});
  EXPECT_TRUE(isBadInput(openText("a"), {"'pixels'", ".safetensors"}));
}

TEST_F(Datasets, OtherFormatsAreNotTakenForText) {
  for (const char* name : {"a.PT", "a.parquet", "a.txt.gz"}) {
    EXPECT_TRUE(isBadInput(open(name, "abc"), {name, "not supported"}));
  }
  const std::string_view record = R"({"text": "abcd"})";
  EXPECT_EQ(row(*must(open("piped", record)), 0), (Ids{'a', 'b', 'c', 'd'}));
  EXPECT_EQ(row(*must(open("a.txt", record)), 0), (Ids{'{', '"', 't', 'e'}));
}

TEST_F(Datasets, APackedStreamIsCutAtEndsOfText) {
  addInput("position_ids", schema::InputDefault::Positions);
  const auto dataset = must(openText("a<e>bcd<e><e>f"));
  EXPECT_EQ(row(*dataset, 0), (Ids{'a', kEndId, 'b', 'c'}));
  EXPECT_EQ(row(*dataset, 0, kLabels), (Ids{'a', kEndId, kIgnored, 'c'}));
  EXPECT_EQ(row(*dataset, 0, kPositions), (Ids{0, 1, 0, 1}));
  EXPECT_EQ(row(*dataset, 1, kPositions), (Ids{0, 1, 0, 0}));
}

TEST_F(Datasets, TokenFilesOfEveryKindGiveTheSameRows) {
  const std::string narrow = bytesOf<uint16_t>({0, 299, 3, 4, 5, 6, 7, 8});
  const std::string wide = bytesOf<uint32_t>({0, 299, 3, 4, 5, 6, 7, 8});
  const std::string widest = bytesOf<int64_t>({0, 299, 3, 4, 5, 6, 7, 8});
  for (const auto& [name, contents] : std::vector<std::pair<std::string, std::string>>{
           {"a.bin", narrow},
           {"b.bin", wide},
           {"a.u16", narrow},
           {"a.u32", wide},
           {"bare.npy", narrow},
           {"flat.npy", numpyHeader("<u2", "8,") + narrow},
           {"rows.npy", numpyHeader("<i8", "2, 4") + widest}}) {
    const auto dataset = must(open(name, contents));
    EXPECT_EQ(dataset->rows(), 2) << name;
    EXPECT_EQ(row(*dataset, 0), (Ids{0, 299, 3, 4})) << name;
    EXPECT_EQ(row(*dataset, 1, kLabels), (Ids{5, 6, 7, 8})) << name;
  }
}

TEST_F(Datasets, BadTokenFilesAreExplained) {
  const std::string ids = bytesOf<int32_t>({1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_TRUE(isBadInput(open("a.bin", ids + bytesOf<int32_t>({70000})), {"token 8", "70000"}));
  EXPECT_TRUE(isBadInput(open("a.bin", ids + "x"), {"a.bin", "33 bytes", "cut short"}));
  EXPECT_TRUE(isBadInput(open("a.bin", ""), {"a.bin is empty"}));
  EXPECT_TRUE(isBadInput(open("a.npy", numpyHeader("<f4", "8,") + ids), {"'<f4'", "astype"}));
  EXPECT_TRUE(isBadInput(open("a.npy", numpyHeader(">i4", "8,") + ids), {"little-endian"}));
  EXPECT_TRUE(isBadInput(open("a.npy", numpyHeader("<i4", "9,") + ids), {"too short"}));
  EXPECT_TRUE(isBadInput(open("a.npy", numpyHeader("<i4", "4, 2") + ids), {"--seq 2"}));
  EXPECT_TRUE(isBadInput(open("a.npy", numpyHeader("<i4", "2, 2, 2") + ids), {"[2, 2, 2]"}));
  EXPECT_TRUE(isBadInput(open("a.npy", numpyHeader("<i4", "2, 4", "True") + ids), {"Fortran"}));
  const std::string whole = numpyHeader("<i4", "8,") + ids;
  for (size_t bytes = 1; bytes < whole.size(); ++bytes) {
    EXPECT_TRUE(isBadInput(open("a.npy", whole.substr(0, bytes)), {"a.npy"})) << bytes;
  }
}

TEST_F(Datasets, EvaluationSeesEachTokenOnce) {
  const auto dataset = must(openText(std::string(kBatch * kSeq, 'a') + "bc"));
  ASSERT_OK(runtime::writeEvaluationBatch(*instance, *dataset, kBatch));
  Ids expected = {'b', 'c'};
  expected.resize(kBatch * kSeq, kIgnored);
  EXPECT_EQ(valuesOf<int32_t>(*instance, "labels"), expected);
}

TEST_F(Datasets, ABatchDependsOnItsPositionAlone) {
  const auto dataset = must(open("a.safetensors", countingRows(7)));
  const auto batch_after = [&](int64_t rows_read) {
    EXPECT_OK(runtime::writeTrainingBatch(*instance, *dataset, {.seed = 3}, rows_read));
    return valuesOf<int32_t>(*instance, "input_ids");
  };
  const Ids later = batch_after(7);
  const Ids earlier = batch_after(6);
  EXPECT_EQ(Ids(earlier.begin() + kSeq, earlier.end()), Ids(later.begin(), later.end() - kSeq));
  EXPECT_EQ(batch_after(7), later);
}

TEST_F(Datasets, EndsOfTextComeFromAllOfTheModelsFiles) {
  const auto end_ids = [&] {
    instance = instantiate(program);
    return must(must(runtime::DataSource::create(instance->program(), {}, {})).endOfTextIds());
  };
  setAsset("config.json", R"({"eos_token_id": 50256, "text_config": {"eos_token_id": 1}})");
  EXPECT_EQ(end_ids(), Ids{});
  setAsset("generation_config.json", R"({"eos_token_id": [7, 256]})");
  EXPECT_EQ(end_ids(), (Ids{7, kEndId}));
  setAsset("tokenizer_config.json", R"({"eos_token": {"content": "<e>"}})");
  EXPECT_EQ(end_ids(), (Ids{kEndId, 7}));
}

TEST_F(Datasets, AbsentTensorsTakeTheirDefaults) {
  addInput("zeros", schema::InputDefault::Zeros);
  addInput("ones", schema::InputDefault::Ones);
  addInput("positions", schema::InputDefault::Positions);
  addInput("given", schema::InputDefault::Ones);
  const auto dataset =
      must(openTensors({rowsOf("input_ids", {1, 2, 3, 4}), rowsOf("given", {1, 1, 0, 0})}));
  EXPECT_EQ(row(*dataset, 0, "zeros"), Ids(kSeq, 0));
  EXPECT_EQ(row(*dataset, 0, "ones"), Ids(kSeq, 1));
  EXPECT_EQ(row(*dataset, 0, "positions"), (Ids{0, 1, 2, 3}));
  EXPECT_EQ(row(*dataset, 0, "given"), (Ids{1, 1, 0, 0}));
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
  EXPECT_EQ(row(*dataset, 2, kLabels), (Ids{1, 2, 3, 4}));
  EXPECT_EQ(row<float>(*dataset, 1, "weights"), std::vector(kSeq, 0.5F));
  EXPECT_TRUE(mentions(notesOf(*dataset), {"no input for 'attention_mask'"}));
}

TEST_F(Datasets, OnlyLabelsMayBeIgnored) {
  const auto dataset =
      must(openTensors({rowsOf("input_ids", {1, 2, 3, 4}), rowsOf("labels", {-100, 0, 0, 9})}));
  EXPECT_EQ(row(*dataset, 0, kLabels), (Ids{-100, 0, 0, 9}));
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
