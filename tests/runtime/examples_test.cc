// JSON Lines, for each objective.
#include "tests/runtime/data_fixture.h"

namespace reprise::test {
namespace {

class Examples : public DataFixture {
 protected:
  static constexpr int32_t kFirstId = 257;
  static constexpr int32_t kMaskId = 258;

  Opened openLines(std::string_view lines) { return open("a.jsonl", lines); }

  /// Makes the tokenizer put "<s>" before a text, and "<e>" after it if `closes`.
  void frameTexts(bool closes) {
    const std::string json = tokenizerJson({}, R"(
        {"id": 256, "content": "<e>", "special": true}, {"id": 257, "content": "<s>", "special": true},
        {"id": 258, "content": "[MASK]", "special": true})");
    setAsset("tokenizer.json", absl::StrFormat(R"({"post_processor": {"type": "TemplateProcessing",
        "single": [{"SpecialToken": {"id": "s"}}, {"Sequence": {}}, {"SpecialToken": {"id": "e"}}],
        "special_tokens": {"s": {"ids": [257]}, "e": {"ids": [%s]}}}, %s)",
                                               closes ? "256" : "", json.substr(1)));
  }
};

TEST_F(Examples, EndAndArePadded) {
  const auto dataset = must(openLines("{\"text\": \"ab\"}\n{\"text\": \"c<e>\"}\n"));
  EXPECT_EQ(dataset->describe(), "2 examples of 5 tokens, in 2 rows of 4 (37% padding)");
  EXPECT_EQ(row(*dataset, 0), (Ids{'a', 'b', kEndId, 0}));
  EXPECT_EQ(row(*dataset, 0, kLabels), (Ids{'a', 'b', kEndId, kIgnored}));
  EXPECT_EQ(row(*dataset, 3, kLabels), (Ids{'c', kEndId, kIgnored, kIgnored}));
  EXPECT_EQ(notesOf(*dataset), "");
}

TEST_F(Examples, PromptsAreMasked) {
  frameTexts(/*closes=*/false);
  const auto dataset = must(openLines(R"({"completion": "b", "prompt": "a", "text": null}
                                         {"prompt": "<s>a", "completion": "b"})"));
  for (const int64_t index : {0, 1}) {
    EXPECT_EQ(row(*dataset, index), (Ids{kFirstId, 'a', 'b', kEndId}));
    EXPECT_EQ(row(*dataset, index, kLabels), (Ids{kIgnored, kIgnored, 'b', kEndId}));
  }
}

TEST_F(Examples, ATokenThatReachesIntoTheCompletionIsPredicted) {
  setAsset("tokenizer.json", tokenizerJson({"x x", "Ġ b"}));
  const auto dataset = must(openLines(R"({"prompt": "a ", "completion": "b"})"));
  EXPECT_EQ(row(*dataset, 0, kLabels), (Ids{kIgnored, 257, kEndId, kIgnored}));
}

TEST_F(Examples, PackedOnesStayWholeAndApart) {
  addInput("position_ids", schema::InputDefault::Positions);
  const auto dataset =
      must(openLines(R"({"text": "a"} {"text": "b"} {"text": "c"} {"text": "de"})"));
  EXPECT_EQ(dataset->rows(), 3);
  EXPECT_EQ(row(*dataset, 0), (Ids{'a', kEndId, 'b', kEndId}));
  EXPECT_EQ(row(*dataset, 0, kLabels), (Ids{'a', kEndId, kIgnored, kEndId}));
  EXPECT_EQ(row(*dataset, 0, kPositions), (Ids{0, 1, 0, 1}));
  EXPECT_EQ(row(*dataset, 2, kPositions), (Ids{0, 1, 2, 0}));
}

TEST_F(Examples, WhatIsLostIsCounted) {
  const std::string book(3 * kMebibyte, 'x');
  const auto dataset = must(openLines(absl::StrFormat(R"({"text": "abc", "more": "%s"}
      {"text": "abcd"}
      {"text": "%s"}
      {"prompt": "abcd", "completion": "e"}
      {"text": ""})",
                                                      book, book)));
  EXPECT_EQ(dataset->rows(), 3);
  EXPECT_EQ(row(*dataset, 1), (Ids{'a', 'b', 'c', 'd'}));
  EXPECT_EQ(row(*dataset, 2), Ids(kSeq, 'x'));
  EXPECT_TRUE(
      mentions(notesOf(*dataset),
               {"2 of 5 examples were truncated to 4 tokens, first in line 2", "--seq",
                "only the prompt remains, first in line 4", "learn from, first in line 5"}));
  EXPECT_TRUE(isBadInput(openLines(R"({"prompt": "abcd", "completion": "e"})"),
                         {"no example is left", "a.jsonl", "--seq"}));
}

TEST_F(Examples, ComeAsPeopleSaveThem) {
  for (const std::string_view lines :
       {"\xEF\xBB\xBF{\"text\":\"é\"}\r\n\r\n  \r\n\xEF\xBB\xBF{\"text\":\"🙂\"}",
        "[\n {\n  \"text\": \"\\u00E9\"\n },\n {\"text\": \"\\ud83d\\ude42\"}\n]\n",
        R"({"id": -1.5e3, "meta": {"text": ["\ud83d", NaN, true, {}, []]}, "text": "é"},
              {"text": "🙂", "prompt": 1, "label": null},)"}) {
    const auto dataset = must(openLines(lines));
    EXPECT_EQ(dataset->rows(), 2) << lines;
    EXPECT_EQ(row(*dataset, 0), (Ids{0xC3, 0xA9, kEndId, 0})) << lines;
    EXPECT_EQ(row(*dataset, 1), (Ids{0xF0, 0x9F, 0x99, 0x82})) << lines;
  }
  EXPECT_EQ(row(*must(openLines(R"({"text": "\"\\\n\u0000"})")), 0), (Ids{'"', '\\', '\n', 0}));
}

TEST_F(Examples, ABadLineIsNamed) {
  const auto refuses = [&](const std::string& line, std::string_view cause) {
    const std::string good = "{\"text\": \"a\"}\r\n";
    EXPECT_TRUE(
        isBadInput(openLines(good + "\r\n" + line + "\r\n" + good), {"a.jsonl: line 3", cause}))
        << line;
  };
  refuses(R"({"text": "a")", "expected ',' or '}'");
  refuses(R"({"text": "a)", "not closed");
  refuses("{'text': 'a'}", "double quotes");
  refuses(R"({"text": None})", "'None'");
  refuses(R"({"text": "C:\Users"})", "backslash");
  refuses(R"({"text": "\u12"})", "hexadecimal");
  refuses(R"({"text": "\ud83d!"})", "half of a character");
  refuses("{\"text\": \"caf\xE9\"}", "UTF-8");
  refuses("some text", "expected an object");
  refuses(R"({"text": 7})", "must be a string, but is 7");
  refuses(R"({"prompt": "a", "completion": []})", R"("completion" must be a string)");
  refuses(R"({"prompt": "a", "response": "b"})", "its keys are 'prompt', 'response'");
  refuses(R"({"messages": []})", "apply_chat_template");
  refuses(R"({"a": )" + std::string(100'000, '['), "nested");
  EXPECT_TRUE(isBadInput(openLines(R"([{"text": "a"})"), {"']'"}));
  EXPECT_TRUE(isBadInput(openLines("\n"), {"a.jsonl is empty"}));
}

TEST_F(Examples, AClassifierTakesNumbersOrNames) {
  program.objective = schema::Objective::Classification;
  program.variables[3]->shape = {kBatch};
  program.variables[3]->index_limit = 3;
  addInput("attention_mask", schema::InputDefault::Ones);
  addInput("token_type_ids", schema::InputDefault::Zeros);
  frameTexts(/*closes=*/true);
  setAsset("config.json", R"({"id2label": {"0": "no", "1": "maybe", "2": "yes"}})");
  const auto dataset = must(openLines(R"({"text": "a", "label": 1} {"text": "abc", "label": "yes"}
                                         {"text": "", "label": true})"));
  EXPECT_EQ(row(*dataset, 0), (Ids{kFirstId, 'a', kEndId, 0}));
  EXPECT_EQ(row(*dataset, 0, "attention_mask"), (Ids{1, 1, 1, 0}));
  EXPECT_EQ(row(*dataset, 0, "token_type_ids"), Ids(kSeq, 0));
  EXPECT_EQ(row(*dataset, 1), (Ids{kFirstId, 'a', 'b', kEndId}));
  EXPECT_EQ(row(*dataset, 0, kLabels), Ids{1});
  EXPECT_EQ(row(*dataset, 1, kLabels), Ids{2});
  EXPECT_EQ(row(*dataset, 2, kLabels), Ids{1});

  for (const char* label : {"3", "-1", "0.5", "NaN", R"("perhaps")", "[1]"}) {
    EXPECT_TRUE(isBadInput(openLines(absl::StrFormat(R"({"text": "a", "label": %s})", label)),
                           {"line 1", "0 to 2", "id2label"}));
  }
  EXPECT_TRUE(isBadInput(openLines(R"({"text": "a"})"), {"line 1", "label"}));
  EXPECT_TRUE(isBadInput(open("a.txt", "a"), {"no labels", ".jsonl"}));
}

TEST_F(Examples, TokensAreHiddenAsBertHidesThem) {
  constexpr int64_t kLongSeq = 102;
  constexpr int kPasses = 400;
  program.objective = schema::Objective::MaskedToken;
  for (const size_t input : {2, 3}) {
    const schema::VariableT& room = addVariable(program, absl::StrFormat("room%d", input),
                                                schema::VariableKind::Buffer, {kBatch, kLongSeq});
    program.variables[input]->shape = room.shape;
    program.variables[input]->slice = std::make_unique<schema::Slice>(*room.slice);
    program.variables.pop_back();
  }
  EXPECT_TRUE(isBadInput(open("a.txt", "a"), {"mask token"}));
  frameTexts(/*closes=*/true);

  const auto dataset = must(open("a.txt", std::string(kLongSeq - 2, 'a')));
  double hidden = 0;
  double masked = 0;
  double kept = 0;
  for (int pass = 0; pass < kPasses; ++pass) {
    const Ids ids = row(*dataset, pass);
    const Ids labels = row(*dataset, pass, kLabels);
    for (int64_t i = 0; i < kLongSeq; ++i) {
      const int32_t original = i == 0 ? kFirstId : i == kLongSeq - 1 ? kEndId : 'a';
      ASSERT_EQ(labels[i] == kIgnored ? ids[i] : labels[i], original);
      if (labels[i] == kIgnored) continue;
      ASSERT_EQ(original, 'a');
      ++hidden;
      masked += ids[i] == kMaskId ? 1 : 0;
      kept += ids[i] == 'a' ? 1 : 0;
    }
  }
  EXPECT_NEAR(hidden / kPasses / (kLongSeq - 2), 0.15, 0.007);
  EXPECT_NEAR(masked / hidden, 0.8, 0.02);
  EXPECT_NEAR(kept / hidden, 0.1, 0.015);
  EXPECT_NE(row(*dataset, 0), row(*dataset, 1));
  EXPECT_NE(row(*dataset, 0), row(*dataset, 0, "input_ids", /*seed=*/1));

  // Even the shortest example has something to learn, and that is never a special token.
  const auto shortest = must(openLines(R"({"text": "<e>b"})"));
  Ids expected(kLongSeq, kIgnored);
  expected[2] = 'b';
  for (int pass = 0; pass < 20; ++pass) EXPECT_EQ(row(*shortest, pass, kLabels), expected);
}

}  // namespace
}  // namespace reprise::test
