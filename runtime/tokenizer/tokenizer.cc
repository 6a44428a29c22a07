#include "runtime/tokenizer/tokenizer.h"

#include <algorithm>
#include <deque>
#include <optional>

#include "runtime/tokenizer/encoder.h"
#include "support/file.h"
#include "support/json_events.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

using Kind = JsonValue::Kind;

/// The encoder holds back this much text, in case an added token straddles two pieces.
constexpr size_t kMaxAddedTokenBytes = 4096;

/// Ids by spelling, in a fraction of the memory that a map of strings would take.
class Vocabulary {
 public:
  void add(std::string_view spelling, int32_t id) {
    entries_.push_back(
        {static_cast<uint32_t>(spellings_.size()), static_cast<uint32_t>(spelling.size()), id});
    spellings_ += spelling;
  }

  bool empty() const { return entries_.empty(); }

  /// Call between the last `add` and the first `find`.
  void sort() {
    std::ranges::sort(entries_, {}, [&](const Entry& entry) { return spellingOf(entry); });
  }

  std::optional<int32_t> find(std::string_view spelling) const {
    const auto found = std::ranges::lower_bound(
        entries_, spelling, {}, [&](const Entry& entry) { return spellingOf(entry); });
    if (found == entries_.end() || spellingOf(*found) != spelling) return std::nullopt;
    return found->id;
  }

 private:
  struct Entry {
    uint32_t offset;
    uint32_t bytes;
    int32_t id;
  };

  std::string_view spellingOf(const Entry& entry) const {
    return std::string_view(spellings_).substr(entry.offset, entry.bytes);
  }

  std::string spellings_;
  std::deque<Entry> entries_;
};

/// Vocabularies spell a visible Latin-1 byte as itself, and the others as U+0100 onward, in order.
std::array<std::string, 256> byteSpellings() {
  std::array<std::string, 256> spellings;
  int next_stand_in = 0x100;
  for (int byte = 0; byte < 256; ++byte) {
    const bool is_visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const int code_point = is_visible ? byte : next_stand_in++;
    if (code_point < 0x80) {
      spellings[byte] = {static_cast<char>(code_point)};
    } else {
      spellings[byte] = {static_cast<char>(0xC0 | code_point >> 6),
                         static_cast<char>(0x80 | (code_point & 0x3F))};
    }
  }
  return spellings;
}

bool isId(const JsonValue& value) {
  return value.isCount() && std::in_range<int32_t>(value.integer);
}

bool isMerge(JsonPath path) {
  return path.size() >= 3 && path[0].key == "model" && path[1].key == "merges";
}

/// Reads in two passes, merges last. They may come before the vocabulary in the file, and holding
/// their text meanwhile would double the memory.
class Parser {
 public:
  explicit Parser(std::string_view file_name) : file_name_(file_name) {}

  absl::StatusOr<Tokenizer> parse(std::string_view json) && {
    RETURN_IF_ERROR(visitJson(json, file_name_, [&](JsonPath path, const JsonValue& value) {
      return readAllButMerges(path, value);
    }));
    if (vocabulary_.empty()) {
      return badInput("%s has no model.vocab; is it a tokenizer.json?", file_name_);
    }
    if (!is_byte_level_) return unsupported("a tokenizer without the pre_tokenizer ByteLevel");
    vocabulary_.sort();
    RETURN_IF_ERROR(resolveSingleTokens());
    tokenizer_.merges.reserve(merge_count_);
    RETURN_IF_ERROR(visitJson(json, file_name_, [&](JsonPath path, const JsonValue& value) {
      return isMerge(path) ? readMerge(path.subspan(2), value) : absl::OkStatus();
    }));
    return std::move(tokenizer_);
  }

 private:
  absl::Status unsupported(std::string_view what) const {
    return absl::UnimplementedError(absl::StrFormat(
        "%s: %s is not supported yet, only byte-level BPE as in GPT-2; tokenize the text yourself "
        "and train on a .safetensors file of input_ids",
        file_name_, what));
  }

  // The decoder, the post-processor, padding and truncation play no part in a stream of tokens.
  absl::Status readAllButMerges(JsonPath path, const JsonValue& value) {
    if (path.size() < 2) return absl::OkStatus();
    const std::string& section = path[0].key;
    const std::string& key = path[1].key;
    if (section == "added_tokens" && path.size() <= 3)
      return readAddedToken(path.subspan(1), value);
    if (section == "model" && key == "vocab" && path.size() == 3) {
      if (!isId(value))
        return badInput("%s: the id of token %s must be a whole number", file_name_,
                        quote(path[2].key));
      vocabulary_.add(path[2].key, static_cast<int32_t>(value.integer));
    }
    if (isMerge(path) && path.size() == 3) ++merge_count_;
    if (path.size() > 2) return absl::OkStatus();
    if (section == "model") return readModelOption(key, value);
    if (section == "pre_tokenizer") return readPreTokenizerOption(key, value);
    if (section == "normalizer" && key == "type") {
      return unsupported("the normalizer " + quote(value.string));
    }
    return absl::OkStatus();
  }

  absl::Status readAddedToken(JsonPath path, const JsonValue& value) {
    if (path.size() == 1) {
      tokenizer_.added_tokens.emplace_back();
      return absl::OkStatus();
    }
    AddedToken& token = tokenizer_.added_tokens.back();
    const std::string& key = path[1].key;
    if (key == "content") token.content = value.string;
    if (key == "id" && isId(value)) token.id = static_cast<int32_t>(value.integer);
    if (key == "normalized") token.normalized = value.isTrue();
    if ((key == "lstrip" || key == "rstrip" || key == "single_word") && value.isTrue()) {
      return unsupported("an added token with " + key);
    }
    return absl::OkStatus();
  }

  absl::Status readPreTokenizerOption(const std::string& key, const JsonValue& value) {
    if (key == "add_prefix_space") tokenizer_.add_prefix_space = value.isTrue();
    if (key == "use_regex") tokenizer_.split_words = value.isTrue();
    if (key != "type") return absl::OkStatus();
    is_byte_level_ = value.string == "ByteLevel";
    return is_byte_level_ ? absl::OkStatus()
                          : unsupported("the pre_tokenizer " + quote(value.string));
  }

  absl::Status readModelOption(const std::string& key, const JsonValue& value) {
    if (key == "type" && value.string != "BPE") {
      return unsupported("the model " + quote(value.string));
    }
    if (key == "unk_token" && value.kind == Kind::kString) unknown_token_ = value.string;
    if (key == "fuse_unk") fuses_unknown_ = value.isTrue();
    const bool is_set = value.isTrue() || value.real != 0 || !value.string.empty();
    if (is_set && (key == "dropout" || key == "byte_fallback" || key == "ignore_merges" ||
                   key == "continuing_subword_prefix" || key == "end_of_word_suffix")) {
      return unsupported("BPE with " + key);
    }
    return absl::OkStatus();
  }

  absl::Status resolveSingleTokens() {
    const std::optional<int32_t> unknown_id =
        unknown_token_ ? vocabulary_.find(*unknown_token_) : std::nullopt;
    const std::array<std::string, 256> spellings = byteSpellings();
    for (size_t byte = 0; byte < spellings.size(); ++byte) {
      const std::optional<int32_t> id = vocabulary_.find(spellings[byte]);
      if (!id && unknown_id && fuses_unknown_) return unsupported("BPE with fuse_unk");
      tokenizer_.byte_ids[byte] = id.value_or(unknown_id.value_or(Tokenizer::kNoToken));
    }
    for (AddedToken& token : tokenizer_.added_tokens) {
      token.id = vocabulary_.find(token.content).value_or(token.id);
      if (token.id < 0 || token.content.empty() || token.content.size() > kMaxAddedTokenBytes) {
        return badInput("%s: the added token %s needs an id, and content of 1 to %d bytes",
                        file_name_, quote(token.content), kMaxAddedTokenBytes);
      }
    }
    return absl::OkStatus();
  }

  /// A merge is spelled "a b" in older files, and ["a", "b"] in newer ones.
  absl::Status readMerge(JsonPath path, const JsonValue& value) {
    const auto rank = static_cast<int32_t>(path[0].index);
    const std::string_view text = value.string;
    if (path.size() == 1) {
      if (value.kind == Kind::kArray || text.starts_with("#version")) return absl::OkStatus();
      const size_t space = text.find(' ');
      if (space != std::string_view::npos) {
        return addMerge(rank, text.substr(0, space), text.substr(space + 1));
      }
    } else if (value.kind == Kind::kString && path[1].index == 0) {
      merge_left_ = text;
      return absl::OkStatus();
    } else if (value.kind == Kind::kString && path[1].index == 1) {
      return addMerge(rank, merge_left_, text);
    }
    return badInput("%s: merge %d is not a pair of tokens", file_name_, rank);
  }

  absl::Status addMerge(int32_t rank, std::string_view left, std::string_view right) {
    const std::optional<int32_t> left_id = vocabulary_.find(left);
    const std::optional<int32_t> right_id = vocabulary_.find(right);
    const std::optional<int32_t> merged_id = vocabulary_.find(std::string(left).append(right));
    if (!left_id || !right_id || !merged_id) {
      return badInput("%s: merge %d, of %s and %s, involves a token that the vocabulary lacks",
                      file_name_, rank, quote(left), quote(right));
    }
    tokenizer_.merges[{*left_id, *right_id}] = {.rank = rank, .merged_id = *merged_id};
    return absl::OkStatus();
  }

  std::string_view file_name_;
  Tokenizer tokenizer_;
  Vocabulary vocabulary_;
  bool is_byte_level_ = false;
  std::optional<std::string> unknown_token_;
  bool fuses_unknown_ = false;
  size_t merge_count_ = 0;
  std::string merge_left_;
};

}  // namespace

absl::StatusOr<std::vector<int32_t>> Tokenizer::encode(std::string_view text) const {
  std::vector<int32_t> ids;
  Encoder encoder(*this, ids);
  encoder.append(text);
  encoder.finish();
  return ids;
}

absl::StatusOr<Tokenizer> parseTokenizer(std::string_view json, std::string_view file_name) {
  return Parser(file_name).parse(json);
}

absl::StatusOr<std::filesystem::path> findTokenizerFile(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return path;
  if (entryExists(path / kTokenizerFileName)) return path / kTokenizerFileName;
  return badInput("%s has no %s; AutoTokenizer's save_pretrained writes one", path.string(),
                  kTokenizerFileName);
}

}  // namespace reprise::runtime
