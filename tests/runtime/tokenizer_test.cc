#include "runtime/tokenizer/tokenizer.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_replace.h"
#include "runtime/tokenizer/encoder.h"
#include "runtime/tokenizer/unicode.h"
#include "support/json_events.h"
#include "support/text.h"
#include "tests/runtime/toy_program.h"

namespace reprise::test {
namespace {

using Ids = std::vector<int32_t>;
using runtime::Tokenizer;

absl::StatusOr<Tokenizer> parse(const std::string& json) {
  return runtime::parseTokenizer(json, "tokenizer.json");
}

std::string replace(const std::string& json, const std::string& from, const std::string& to) {
  return absl::StrReplaceAll(json, {{from, to}});
}

/// `tokenizerJson`, with these members before its own, over which they take precedence.
std::string with(std::string_view members, const std::string& json = tokenizerJson()) {
  return absl::StrFormat("{%s, %s", members, json.substr(1));
}

void appendInPieces(auto& sink, std::string_view text, size_t piece_bytes) {
  while (!text.empty()) {
    const size_t bytes = runtime::characterStart(text, std::min(text.size(), piece_bytes));
    sink.append(text.substr(0, bytes));
    text.remove_prefix(bytes);
  }
}

/// Also checks that it does not matter where the text is cut, or that one came before it.
Ids encode(const Tokenizer& tokenizer, std::string_view text) {
  Ids ids;
  runtime::Encoder encoder(tokenizer, ids);
  const auto encode_in_pieces = [&](size_t piece_bytes) {
    appendInPieces(encoder, text, piece_bytes);
    EXPECT_OK(encoder.finish());
    return std::exchange(ids, {});
  };
  Ids whole = encode_in_pieces(text.size());
  EXPECT_TRUE(encode_in_pieces(kMaxCharacterBytes) == whole);
  return whole;
}

std::string decode(const Tokenizer& tokenizer, const Ids& ids, bool continues = false) {
  runtime::Decoder decoder = must(tokenizer.decoder());
  decoder.start(continues);
  std::string text;
  for (const int32_t id : ids) text += decoder.append(id) + "|";
  return text + decoder.finish();
}

/// Writes a bar after each word.
struct WordMarker final : runtime::Stage {
  explicit WordMarker(std::string& marked) : marked(marked) {}
  void append(std::string_view text) override { marked += text; }
  void end(runtime::End /*end*/) override {
    if (!marked.empty() && marked.back() != '|') marked += '|';
  }
  std::string& marked;
};

/// The words that the normalizer and the pre-tokenizer make, with bars between them.
std::string wordsOf(const Tokenizer& tokenizer, std::string_view text) {
  std::string marked;
  runtime::Pipeline stages(std::make_unique<WordMarker>(marked));
  stages.prepend(tokenizer.pre_tokenizer);
  stages.prepend(tokenizer.normalizer);
  appendInPieces(stages.front(), text, kMaxCharacterBytes);
  EXPECT_OK(stages.endText());
  marked.pop_back();
  return marked;
}

std::string wordsOf(std::string_view members, std::string_view text) {
  return wordsOf(must(parse(with(members))), text);
}

std::string splitBy(std::string_view expression, std::string_view behavior = "Isolated") {
  return absl::StrFormat(
      R"("pre_tokenizer": {"type": "Split", "pattern": {"Regex": %s}, "behavior": "%s"})",
      jsonString(expression), behavior);
}

/// Expects `marked`, less its bars, to split into words at the bars.
void expectWords(const std::string& marked) {
  Tokenizer tokenizer = must(parse(tokenizerJson()));
  // The last step spells bytes.
  tokenizer.pre_tokenizer.pop_back();
  EXPECT_TRUE(wordsOf(tokenizer, replace(marked, "|", "")) == marked) << quote(marked);
}

TEST(Tokenizer, SplitsAsGpt2Does) {
  expectWords("I|'ve| 42| cats|,| ok|?!");
  expectWords("we|'ll|'d|'|S| '|s|!'|t");
  expectWords("it|'s|o|'|r");
  expectWords("a|  | b|\n|\n|c|\t| d|  ");
  expectWords("a|\r|\n|b| \r\n");
  expectWords("naïve| 你好|。|٣Ⅷ½| 🙂🙂");
  // A combining mark is no letter. U+A0 and U+85 are white space; U+1C and U+180E are not.
  expectWords("e|\u0301|\u00A0|x|!\x1C\u180E|\u0085|!");
  // A letter and a digit of Unicode 16.
  expectWords("a\U000105C0|1\U00010D40");
}

TEST(Tokenizer, SplitsRunsOfAnyLength) {
  expectWords(std::string(200'000, 'a') + "|" + std::string(200'000, ' ') + "| b");
}

TEST(Tokenizer, TreatsDelimitersInEachWay) {
  const std::string_view text = "-a--b-";
  EXPECT_EQ(wordsOf(splitBy("-", "Removed"), text), "a|b");
  EXPECT_EQ(wordsOf(splitBy("-", "Isolated"), text), "-|a|-|-|b|-");
  EXPECT_EQ(wordsOf(splitBy("-", "MergedWithPrevious"), text), "-|a-|-|b-");
  EXPECT_EQ(wordsOf(splitBy("-", "MergedWithNext"), text), "-a|-|-b|-");
  EXPECT_EQ(wordsOf(splitBy("-", "Contiguous"), text), "-|a|--|b|-");
}

TEST(Tokenizer, Normalizes) {
  const auto normal = [](std::string_view type, std::string_view text) {
    return wordsOf(absl::StrFormat(R"("pre_tokenizer": null, "normalizer": {"type": "%s"})", type),
                   text);
  };
  EXPECT_EQ(normal("NFC", "e\u0301 a\u0307\u0323 \u1100\u1161\u11A8 \u212B ﬁ"),
            "\u00E9 \u1EA1\u0307 \uAC01 \u00C5 ﬁ");
  EXPECT_EQ(normal("NFKD", "\u00E9 ﬁ"), "e\u0301 fi");
  EXPECT_EQ(normal("BertNormalizer", "\u00C9\u200Bt\u00E9\t你!"), "ete  你 !");
}

TEST(Tokenizer, FallsBackToBytes) {
  const std::string json = R"({
      "added_tokens": [{"id": 7, "content": "<s>"}],
      "pre_tokenizer": {"type": "Metaspace", "prepend_scheme": "first", "split": false},
      "post_processor": {"type": "TemplateProcessing", "special_tokens": {"<s>": {"ids": [7]}},
                         "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]},
      "decoder": {"type": "Sequence", "decoders": [
          {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"},
          {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]},
      "model": {"byte_fallback": true, "unk_token": "<unk>", "fuse_unk": true, "merges": ["▁ a"],
                "vocab": {"<unk>": 0, "<0xC3>": 1, "<0xA9>": 2, "▁": 3, "a": 4, "▁a": 5}}})";
  const Tokenizer tokenizer = must(parse(json));
  EXPECT_EQ(encode(tokenizer, "aé a<s>a??a"), (Ids{5, 1, 2, 5, 7, 4, 0, 4}));
  EXPECT_EQ(must(tokenizer.encode("a")), (Ids{7, 5}));
  EXPECT_TRUE(isBadInput(tokenizer.encode("caf\xE9"), {"UTF-8"}));
  EXPECT_EQ(decode(tokenizer, {5, 1, 2, 5, 7}), "a||é| a|<s>|");
  EXPECT_EQ(decode(tokenizer, {5}, /*continues=*/true), " a|");
}

TEST(Tokenizer, MatchesWordPieces) {
  const Tokenizer tokenizer = must(parse(R"({
      "pre_tokenizer": {"type": "BertPreTokenizer"}, "decoder": {"type": "WordPiece"},
      "model": {"unk_token": "[UNK]", "max_input_chars_per_word": 4,
                "vocab": {"[UNK]": 0, "a": 1, "ab": 2, "##b": 3, "##é": 4, ".": 5}}})"));
  EXPECT_EQ(encode(tokenizer, "abbé. abc a abbbb"), (Ids{2, 3, 4, 5, 0, 1, 0}));
  EXPECT_EQ(decode(tokenizer, {2, 3, 5, 1}), "ab|b|.| a|");
}

TEST(Tokenizer, DecodesWholeCharacters) {
  const Tokenizer tokenizer = must(parse(with(R"("decoder": {"type": "ByteLevel"})")));
  EXPECT_EQ(decode(tokenizer, {' ', 0xE2, 0x82, 0xAC, 9999, -1}), " |||€|||");
  EXPECT_EQ(decode(tokenizer, {0xE2, 0x82, 'a', 0xFF, 0xC3}), "||\uFFFDa|\uFFFD||\uFFFD");
  const Tokenizer other = must(parse(with(R"("decoder": {"type": "CTC"})")));
  EXPECT_TRUE(isBadInput(other.decoder(), {"tokenizer.json", "decoder 'CTC'"}));
}

TEST(Tokenizer, CanKeepKnownWordsWhole) {
  const std::string json = replace(tokenizerJson({"a b"}), R"(["a b"])", "[]");
  EXPECT_EQ(encode(must(parse(json)), "ab"), (Ids{'a', 'b'}));
  EXPECT_EQ(encode(must(parse(replace(json, R"("dropout": null)", R"("ignore_merges": true)"))),
                   "ab\nabb"),
            (Ids{256, '\n', 'a', 'b', 'b'}));
}

TEST(Tokenizer, HonoursTheFlagsOfAddedTokens) {
  const Tokenizer tokenizer = must(parse(tokenizerJson({}, R"(
      {"id": 290, "content": "<l", "lstrip": true}, {"id": 291, "content": "r>", "rstrip": true},
      {"id": 292, "content": "we", "single_word": true})")));
  EXPECT_EQ(encode(tokenizer, "a \n<l r>\t b"), (Ids{'a', 290, ' ', 291, 'b'}));
  EXPECT_EQ(encode(tokenizer, "we.awe.we1.we"),
            (Ids{292, '.', 'a', 'w', 'e', '.', 'w', 'e', '1', '.', 292}));
  const std::string spaces(10'000, ' ');
  EXPECT_EQ(encode(tokenizer, "a" + spaces + "<lr>" + spaces + "b"), (Ids{'a', 290, 291, 'b'}));
}

TEST(Tokenizer, MergesByRankThenFromTheLeft) {
  const Tokenizer tokenizer = must(parse(tokenizerJson({"b c", "a b", "a a", "Ġ a", "a bc"})));
  EXPECT_EQ(encode(tokenizer, "abc"), Ids{260});
  EXPECT_EQ(encode(tokenizer, "abb"), (Ids{257, 'b'}));
  EXPECT_EQ(encode(tokenizer, "aaa a"), (Ids{258, 'a', 259}));
  EXPECT_EQ(encode(tokenizer, "é\n"), (Ids{0xC3, 0xA9, '\n'}));
  EXPECT_EQ(encode(tokenizer, ""), Ids{});
}

TEST(Tokenizer, ReadsMergesAsPairsToo) {
  const std::string json = replace(tokenizerJson({"a b"}), R"("a b")", R"(["a", "b"])");
  EXPECT_EQ(encode(must(parse(json)), "ab"), Ids{256});
}

TEST(Tokenizer, FindsAddedTokens) {
  const std::string json = tokenizerJson({"Ġ a"}, R"(
      {"id": 290, "content": "<e>"}, {"id": 291, "content": "<e>>"}, {"id": 292, "content": "<ea"},
      {"id": 293, "content": "x<", "normalized": true})");
  const Tokenizer tokenizer = must(parse(json));
  EXPECT_EQ(encode(tokenizer, "a <e> a<e>><e>z<e"),
            (Ids{'a', ' ', 290, 256, 291, 290, 'z', '<', 'e'}));
  EXPECT_EQ(encode(tokenizer, "x<x<e>"), (Ids{293, 'x', 290}));

  const Tokenizer prefixing = must(parse(replace(json, R"(space": false)", R"(space": true)")));
  EXPECT_EQ(encode(prefixing, "a<e>a<e> a<e><e>"), (Ids{256, 290, 256, 290, 256, 290, 290}));
}

TEST(Tokenizer, CanLeaveWordsUnsplit) {
  const std::string json = tokenizerJson({"a Ġ"});
  EXPECT_EQ(encode(must(parse(json)), "a b"), (Ids{'a', ' ', 'b'}));
  EXPECT_EQ(encode(must(parse(replace(json, R"(regex": true)", R"(regex": false)"))), "a b"),
            (Ids{256, 'b'}));
}

TEST(Tokenizer, TakesAWordOfAMegabyte) {
  const std::vector<std::string> merges = {"a b", "a a", "b ab", "aa aa", "ab ab", "b b"};
  const Tokenizer tokenizer = must(parse(tokenizerJson(merges)));
  // NOLINTNEXTLINE(bugprone-random-generator-seed): the test must be repeatable.
  std::mt19937 random(1);
  std::string word;
  while (word.size() < kMebibyte) word.append(1 + random() % 7, random() % 2 == 0 ? 'a' : 'b');

  const auto& table = std::get<runtime::BytePairModel>(tokenizer.model).merges;
  // The definition: apply each merge in turn, from the left.
  Ids expected(word.begin(), word.end());
  for (int32_t rank = 0; rank < std::ssize(merges); ++rank) {
    Ids merged;
    for (const int32_t id : expected) {
      const auto merge = table.find({merged.empty() ? -1 : merged.back(), id});
      if (merge != table.end() && merge->second.rank == rank) {
        merged.back() = merge->second.merged_id;
      } else {
        merged.push_back(id);
      }
    }
    expected = merged;
  }
  EXPECT_TRUE(encode(tokenizer, word) == expected);
}

TEST(Tokenizer, RefusesByNameWhatItCannotDo) {
  const auto refuses = [](const std::string& from, const std::string& to, std::string_view cause) {
    EXPECT_TRUE(
        isBadInput(parse(replace(tokenizerJson({"a b"}), from, to)), {"tokenizer.json", cause}));
  };
  refuses("BPE", "Unigram", "model 'Unigram'");
  refuses("ByteLevel", "UnicodeScripts", "pre_tokenizer 'UnicodeScripts'");
  refuses(R"("normalizer": null)", R"("normalizer": {"type": "Nmt"})", "normalizer 'Nmt'");
  refuses(R"("normalizer": null)", R"("post_processor": {"type": "X"})", "post_processor 'X'");
  refuses(R"("normalizer": null)", R"("post_processor": {"type": "BertProcessing"})", "lacks");
  refuses(R"("dropout": null)", R"("dropout": 0.1)", "dropout");
  refuses(R"("dropout": null)", R"("end_of_word_suffix": "</w>")", "end_of_word_suffix");
  refuses(": 256", ": 2000000000", "ids go up to");
  refuses("[]", R"([{"id": 1, "content": ""}])", "added token");
  refuses(R"("a b")", R"("a c")", "vocabulary lacks");
  refuses(R"("a b")", "7", "not a pair");
  refuses(": 256", ": -1", "must be a whole number");
  refuses(R"("vocab")", R"("other")", "no model.vocab");
  for (const char* expression :
       {"^a", "(?<=a)b", R"(\ba)", "a*", "[a&&b]", "a{1,3}+", "(a", "a\\"}) {
    EXPECT_TRUE(isBadInput(parse(with(splitBy(expression))), {"the pattern", "not supported"}))
        << expression;
  }
}

TEST(Tokenizer, ReportsAPatternThatNeverEnds) {
  const Tokenizer tokenizer = must(parse(with(splitBy("(a+)+[bc]"))));
  EXPECT_TRUE(isBadInput(tokenizer.encode(std::string(60, 'a') + "!"), {"backtracks"}));
}

}  // namespace
}  // namespace reprise::test
