#include "runtime/data/examples.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "runtime/tokenizer/unicode.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

using Kind = Field::Kind;

absl::Status lacks(const Record& record, std::string_view what) {
  const auto add_quoted = [](std::string* list, const std::string& key) { *list += quote(key); };
  const bool is_chat = std::ranges::count(record.keys, "messages") > 0;
  return badInput("the object needs %s; %s%s", what,
                  record.keys.empty()
                      ? "it is empty"
                      : "its keys are " + absl::StrJoin(record.keys, ", ", add_quoted),
                  is_chat ? "; turn chats into text with the tokenizer's apply_chat_template" : "");
}

absl::Status checkIsString(const Field& field, std::string_view key) {
  if (field.kind == Kind::kString) return absl::OkStatus();
  return badInput(R"("%s" must be a string, but is %s)", key,
                  field.kind == Kind::kScalar ? field.text : "a list or an object");
}

/// Whether the record is a prompt with its completion; if not, it is a text.
absl::StatusOr<bool> checkFields(const Record& record, bool takes_prompts) {
  if (takes_prompts && record.prompt.kind != Kind::kAbsent &&
      record.completion.kind != Kind::kAbsent) {
    RETURN_IF_ERROR(checkIsString(record.prompt, "prompt"));
    RETURN_IF_ERROR(checkIsString(record.completion, "completion"));
    return true;
  }
  if (record.text.kind == Kind::kAbsent) {
    return lacks(record, takes_prompts ? R"(a string for "text", or for "prompt" and "completion")"
                                       : R"(a string for "text")");
  }
  RETURN_IF_ERROR(checkIsString(record.text, "text"));
  return false;
}

}  // namespace

absl::StatusOr<Example> ExampleMaker::make(const Record& record) {
  using enum schema::Objective;
  const bool is_causal = layout_.objective == NextToken || layout_.objective == Other;
  ASSIGN_OR_RETURN(const bool has_prompt, checkFields(record, is_causal));
  const Frame& frame = conventions_.tokenizer->frame;
  const Field& first = has_prompt ? record.prompt : record.text;
  Example example{.is_truncated = first.is_clipped || (has_prompt && record.completion.is_clipped)};
  if (layout_.classes > 0) {
    ASSIGN_OR_RETURN(example.class_id, readClass(record));
  }

  ASSIGN_OR_RETURN(std::vector<int32_t> ids, encode(first.text));
  size_t context_tokens = frame.before.size();
  if (has_prompt) {
    if (first.is_clipped) return example;
    // The two are encoded as one text, as the model will meet them. A token that reaches into the
    // completion is predicted.
    ASSIGN_OR_RETURN(std::vector<int32_t> whole, encode(first.text, record.completion.text));
    context_tokens = std::ranges::mismatch(ids, whole).in1 - ids.begin();
    ids = std::move(whole);
  }
  if (ids.size() == frame.before.size() && (layout_.classes == 0 || ids.empty())) return example;

  // A text that is cut off must not teach that it ends there; an encoder needs its frame
  // regardless.
  std::vector<int32_t> ending = frame.after;
  if (is_causal) {
    const std::vector<int32_t>& end_ids = conventions_.end_ids;
    if (!example.is_truncated) ids.insert(ids.end(), ending.begin(), ending.end());
    if (!example.is_truncated && !end_ids.empty() && ids.back() != end_ids.front()) {
      ids.push_back(end_ids.front());
    }
    ending.clear();
  }
  if (const size_t room = layout_.row_tokens - ending.size(); ids.size() > room) {
    ids.resize(room);
    example.is_truncated = true;
  }
  const size_t text_end = ids.size();
  ids.insert(ids.end(), ending.begin(), ending.end());
  if (is_causal && text_end <= std::max<size_t>(context_tokens, 1)) return example;

  RETURN_IF_ERROR(layout_.checkTokenized(ids, "its text"));
  for (size_t i = 0; i < ids.size(); ++i) {
    example.tokens.push_back({.id = static_cast<uint32_t>(ids[i]),
                              .is_context = i < context_tokens || i >= text_end,
                              .starts_document = i == 0});
  }
  return example;
}

absl::StatusOr<std::vector<int32_t>> ExampleMaker::encode(std::string_view first,
                                                          std::string_view second) {
  constexpr size_t kPieceBytes = 4096;
  for (std::string_view text : {first, second}) {
    while (!text.empty() && std::ssize(encoded_) <= layout_.row_tokens) {
      const size_t bytes = characterStart(text, std::min(text.size(), kPieceBytes));
      encoder_.append(text.substr(0, bytes));
      text.remove_prefix(bytes);
    }
  }
  RETURN_IF_ERROR(encoder_.finish());
  // Text from a chat template already starts with the frame.
  const std::vector<int32_t>& before = conventions_.tokenizer->frame.before;
  if (std::ranges::mismatch(before, encoded_).in1 != before.end()) {
    encoded_.insert(encoded_.begin(), before.begin(), before.end());
  }
  return std::exchange(encoded_, {});
}

absl::StatusOr<int32_t> ExampleMaker::readClass(const Record& record) const {
  const Field& label = record.label;
  if (label.kind == Kind::kAbsent) return lacks(record, R"(a "label", for a classifier)");
  double number = -1;
  if (const auto named = conventions_.class_ids.find(label.text);
      named != conventions_.class_ids.end() && label.kind == Kind::kString) {
    number = named->second;
  } else if (label.text == "true" || label.text == "false") {
    number = label.text == "true" ? 1 : 0;
  } else if (!absl::SimpleAtod(label.text, &number)) {
    number = -1;
  }
  if (number >= 0 && number < static_cast<double>(layout_.classes) &&
      number == std::floor(number)) {
    return static_cast<int32_t>(number);
  }
  return badInput(
      R"("label" is %s, but must be a number from 0 to %d or a name in the config's id2label; for )"
      "more classes, compile the model with --labels",
      label.kind == Kind::kNested ? "a list or an object" : quote(label.text), layout_.classes - 1);
}

}  // namespace reprise::runtime
