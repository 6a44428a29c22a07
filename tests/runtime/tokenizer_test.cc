#include "runtime/tokenizer/tokenizer.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_replace.h"
#include "runtime/tokenizer/encoder.h"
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

Ids encodeInPieces(const Tokenizer& tokenizer, std::string_view text, size_t piece_bytes) {
  Ids ids;
  runtime::Encoder encoder(tokenizer, ids);
  for (size_t at = 0; at < text.size(); at += piece_bytes)
    encoder.append(text.substr(at, piece_bytes));
  encoder.finish();
  return ids;
}

/// Also checks that it does not matter where the text is cut.
Ids encode(const Tokenizer& tokenizer, std::string_view text) {
  Ids ids = encodeInPieces(tokenizer, text, text.size());
  for (const size_t bytes : {1, 3}) EXPECT_EQ(encodeInPieces(tokenizer, text, bytes), ids);
  return ids;
}

/// Expects `marked`, less its bars, to split into words at the bars. The tokenizer that shows this
/// merges any two neighbouring runs of the text, so it makes one token of each whole word.
void expectWords(const std::string& marked) {
  const std::string text = replace(marked, "|", "");
  Tokenizer tokenizer = must(parse(tokenizerJson()));
  std::vector<std::string> spellings(256);
  for (int byte = 0; byte < 256; ++byte) spellings[byte] = {static_cast<char>(byte)};
  for (size_t bytes = 2; bytes <= text.size(); ++bytes) {
    for (size_t at = 0; at + bytes <= text.size(); ++at) {
      const std::string run = text.substr(at, bytes);
      const auto id_of = [&](const std::string& spelling) {
        return static_cast<int32_t>(std::ranges::find(spellings, spelling) - spellings.begin());
      };
      spellings.push_back(run);
      for (size_t cut = 1; cut < bytes; ++cut) {
        tokenizer.merges[{id_of(run.substr(0, cut)), id_of(run.substr(cut))}] = {0, id_of(run)};
      }
    }
  }
  std::string words;
  for (const int32_t id : encode(tokenizer, text))
    words += (words.empty() ? "" : "|") + spellings[id];
  EXPECT_EQ(words, marked);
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

  // The definition: apply each merge in turn, from the left.
  Ids expected(word.begin(), word.end());
  for (int32_t rank = 0; rank < std::ssize(merges); ++rank) {
    Ids merged;
    for (const int32_t id : expected) {
      const auto merge = tokenizer.merges.find({merged.empty() ? -1 : merged.back(), id});
      if (merge != tokenizer.merges.end() && merge->second.rank == rank) {
        merged.back() = merge->second.merged_id;
      } else {
        merged.push_back(id);
      }
    }
    expected = merged;
  }
  EXPECT_TRUE(encodeInPieces(tokenizer, word, 5000) == expected);
}

TEST(Tokenizer, RefusesByNameWhatItCannotDo) {
  const auto refuses = [](const std::string& from, const std::string& to, std::string_view cause) {
    EXPECT_TRUE(
        isBadInput(parse(replace(tokenizerJson({"a b"}), from, to)), {"tokenizer.json", cause}));
  };
  refuses("BPE", "WordPiece", "model 'WordPiece'");
  refuses("ByteLevel", "Metaspace", "pre_tokenizer 'Metaspace'");
  refuses(R"("pre_tokenizer")", R"("other")", "without the pre_tokenizer");
  refuses(R"("normalizer": null)", R"("normalizer": {"type": "NFC"})", "normalizer 'NFC'");
  refuses(R"("dropout": null)", R"("dropout": 0.1)", "dropout");
  refuses(R"("dropout": null)", R"("byte_fallback": true)", "byte_fallback");
  refuses("[]", R"([{"id": 1, "content": "x", "lstrip": true}])", "lstrip");
  refuses("[]", R"([{"id": 1, "content": ""}])", "added token");
  refuses(R"("a b")", R"("a c")", "vocabulary lacks");
  refuses(R"("a b")", "7", "not a pair");
  refuses(": 256", ": -1", "must be a whole number");
  refuses(R"("vocab")", R"("other")", "no model.vocab");
}

}  // namespace
}  // namespace reprise::test
