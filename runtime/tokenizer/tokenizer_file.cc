// Reading a tokenizer.json: its tables here, and the components around them in components.cc.
#include <algorithm>
#include <utility>

#include "runtime/tokenizer/components.h"
#include "runtime/tokenizer/tokenizer.h"
#include "support/json_events.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

using Kind = JsonValue::Kind;

// These keep what the encoder holds back, and the tables beside the vocabulary, small.
constexpr size_t kMaxTokenBytes = 4096;
constexpr int64_t kMaxWordPieceCharacters = 4096;
constexpr int kMaxSettings = 2048;
constexpr int64_t kMaxUnusedIds = 65536;

bool isId(const JsonValue& value) {
  return value.isCount() && std::in_range<int32_t>(value.integer);
}

bool isInModel(JsonPath path, std::string_view table) {
  return path.size() >= 3 && path[0].key == "model" && path[1].key == table;
}

class TextCollector final : public Stage {
 public:
  explicit TextCollector(std::string& text) : text_(text) {}
  void append(std::string_view text) override { text_ += text; }
  void end(End /*end*/) override {}

 private:
  std::string& text_;
};

/// Reads in two passes, merges last. They may come before the vocabulary in the file, and holding
/// their text meanwhile would double the memory.
class Parser {
 public:
  explicit Parser(std::string_view file_name) : file_name_(file_name) {}

  absl::StatusOr<Tokenizer> parse(std::string_view json) && {
    RETURN_IF_ERROR(visitJson(json, file_name_, [&](JsonPath path, const JsonValue& value) {
      return inFile(readAllButMerges(path, value));
    }));
    tokenizer_.vocabulary.index();
    RETURN_IF_ERROR(inFile(readModel(settings_["model"])));
    RETURN_IF_ERROR(inFile(readComponents()));
    if (auto* model = std::get_if<BytePairModel>(&tokenizer_.model)) {
      model->merges.reserve(merge_count_);
      RETURN_IF_ERROR(visitJson(json, file_name_, [&](JsonPath path, const JsonValue& value) {
        if (!isInModel(path, "merges")) return absl::OkStatus();
        return inFile(readMerge(path.subspan(2), value, *model));
      }));
    }
    return std::move(tokenizer_);
  }

 private:
  absl::Status inFile(const absl::Status& status) const {
    return withContext(status, "%s", file_name_);
  }

  absl::Status readAllButMerges(JsonPath path, const JsonValue& value) {
    if (isInModel(path, "vocab")) {
      // Unigram has a list here, and is refused later.
      if (path.size() > 3 || path[2].index >= 0) return absl::OkStatus();
      if (!isId(value) || path[2].key.size() > kMaxTokenBytes) {
        return badInput("the id of token %s must be a whole number, and the token at most %d bytes",
                        quote(path[2].key), kMaxTokenBytes);
      }
      tokenizer_.vocabulary.add(path[2].key, static_cast<int32_t>(value.integer));
      tokenizer_.id_limit = std::max(tokenizer_.id_limit, value.integer + 1);
    } else if (isInModel(path, "merges")) {
      if (path.size() == 3) ++merge_count_;
    } else if (path.size() >= 2 && path[0].key == "added_tokens") {
      readAddedToken(path.subspan(1), value);
    } else {
      if (++setting_count_ > kMaxSettings) {
        return badInput("it has more than %d settings; is it a tokenizer.json?", kMaxSettings);
      }
      settings_.insert(path, value);
    }
    return absl::OkStatus();
  }

  void readAddedToken(JsonPath path, const JsonValue& value) {
    if (path.size() == 1) tokenizer_.added_tokens.emplace_back();
    if (path.size() != 2) return;
    AddedToken& token = tokenizer_.added_tokens.back();
    const std::string& key = path[1].key;
    if (key == "content") token.content = value.string;
    if (key == "id" && isId(value)) token.id = static_cast<int32_t>(value.integer);
    if (key == "special") token.is_special = value.isTrue();
    if (key == "normalized") token.normalized = value.isTrue();
    if (key == "lstrip") token.strips_left = value.isTrue();
    if (key == "rstrip") token.strips_right = value.isTrue();
    if (key == "single_word") token.single_word = value.isTrue();
  }

  absl::Status readModel(const Setting& model) {
    // Older files do not name the type.
    const std::string type =
        model["type"].textOr(model["vocab"].kind == Kind::kArray          ? "Unigram"
                             : model["max_input_chars_per_word"].isNull() ? "BPE"
                                                                          : "WordPiece");
    if (type != "BPE" && type != "WordPiece")
      return unsupportedComponent("the model " + quote(type));
    if (tokenizer_.vocabulary.size() == 0) {
      return badInput("it has no model.vocab; is it a tokenizer.json?");
    }
    const Setting& unknown = model["unk_token"];
    const std::optional<int32_t> unknown_id =
        unknown.isNull() ? std::nullopt : tokenizer_.vocabulary.find(unknown.text);

    if (type == "WordPiece") {
      const Setting& limit = model["max_input_chars_per_word"];
      if (!unknown_id)
        return badInput("the vocabulary lacks the unk_token %s", quote(unknown.text));
      if (limit.integer > kMaxWordPieceCharacters) {
        return unsupportedComponent(
            absl::StrFormat("a max_input_chars_per_word over %d", kMaxWordPieceCharacters));
      }
      tokenizer_.model = WordPieceModel{model["continuing_subword_prefix"].textOr("##"),
                                        *unknown_id, limit.integer > 0 ? limit.integer : 100};
      return absl::OkStatus();
    }
    for (const std::string key : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
      if (model[key].isSet()) return unsupportedComponent("BPE with " + key);
    }
    tokenizer_.model = BytePairModel{.keeps_known_words = model["ignore_merges"].flag(),
                                     .byte_fallback = model["byte_fallback"].flag(),
                                     .unknown_id = unknown_id,
                                     .fuses_unknown = model["fuse_unk"].flag()};
    return absl::OkStatus();
  }

  /// Padding and truncation are left out: rows are the program's matter.
  absl::Status readComponents() {
    ASSIGN_OR_RETURN(tokenizer_.normalizer, readNormalizer(settings_["normalizer"]));
    ASSIGN_OR_RETURN(tokenizer_.pre_tokenizer, readPreTokenizer(settings_["pre_tokenizer"]));
    RETURN_IF_ERROR(resolveAddedTokens());
    const size_t tokens = tokenizer_.vocabulary.size() + tokenizer_.added_tokens.size();
    if (tokenizer_.id_limit > static_cast<int64_t>(tokens) + kMaxUnusedIds) {
      return badInput("it has %s, but their ids go up to %d", formatCount(tokens, "token"),
                      tokenizer_.id_limit - 1);
    }
    ASSIGN_OR_RETURN(tokenizer_.frame,
                     readPostProcessor(settings_["post_processor"], tokenizer_.id_limit));
    auto& rules = tokenizer_.decoding_rules = readDecoder(settings_["decoder"]);
    if (!rules.ok()) rules = inFile(rules.status());
    return absl::OkStatus();
  }

  absl::Status resolveAddedTokens() {
    std::string normalized;
    Pipeline normalizer(std::make_unique<TextCollector>(normalized));
    normalizer.prepend(tokenizer_.normalizer);
    for (AddedToken& token : tokenizer_.added_tokens) {
      token.id = tokenizer_.vocabulary.find(token.content).value_or(token.id);
      if (token.id < 0 || token.content.empty() || token.content.size() > kMaxTokenBytes) {
        return badInput("the added token %s needs an id, and content of 1 to %d bytes",
                        quote(token.content), kMaxTokenBytes);
      }
      tokenizer_.id_limit = std::max(tokenizer_.id_limit, int64_t{token.id} + 1);
      token.sought = token.content;
      if (!token.normalized) continue;
      normalizer.front().append(token.content);
      RETURN_IF_ERROR(normalizer.endText());
      token.sought = std::exchange(normalized, {});
    }
    return absl::OkStatus();
  }

  /// A merge is spelled "a b" in older files, and ["a", "b"] in newer ones.
  absl::Status readMerge(JsonPath path, const JsonValue& value, BytePairModel& model) {
    const auto rank = static_cast<int32_t>(path[0].index);
    const std::string_view text = value.string;
    if (path.size() == 1) {
      if (value.kind == Kind::kArray || text.starts_with("#version")) return absl::OkStatus();
      const size_t space = text.find(' ');
      if (space != std::string_view::npos) {
        return addMerge(rank, text.substr(0, space), text.substr(space + 1), model);
      }
    } else if (value.kind == Kind::kString && path[1].index == 0) {
      merge_left_ = text;
      return absl::OkStatus();
    } else if (value.kind == Kind::kString && path[1].index == 1) {
      return addMerge(rank, merge_left_, text, model);
    }
    return badInput("merge %d is not a pair of tokens", rank);
  }

  absl::Status addMerge(int32_t rank, std::string_view left, std::string_view right,
                        BytePairModel& model) const {
    const Vocabulary& vocabulary = tokenizer_.vocabulary;
    const std::optional<int32_t> left_id = vocabulary.find(left);
    const std::optional<int32_t> right_id = vocabulary.find(right);
    const std::optional<int32_t> merged_id = vocabulary.find(std::string(left).append(right));
    if (!left_id || !right_id || !merged_id) {
      return badInput("merge %d, of %s and %s, involves a token that the vocabulary lacks", rank,
                      quote(left), quote(right));
    }
    model.merges[{*left_id, *right_id}] = {.rank = rank, .merged_id = *merged_id};
    return absl::OkStatus();
  }

  std::string_view file_name_;
  Tokenizer tokenizer_;
  Setting settings_;
  int setting_count_ = 0;
  size_t merge_count_ = 0;
  std::string merge_left_;
};

}  // namespace

absl::StatusOr<Tokenizer> parseTokenizer(std::string_view json, std::string_view file_name) {
  return Parser(file_name).parse(json);
}

}  // namespace reprise::runtime
