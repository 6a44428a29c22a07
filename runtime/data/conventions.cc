#include "runtime/data/conventions.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/numbers.h"
#include "runtime/format/settings.h"
#include "support/json_events.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

constexpr int64_t kMaxSettingsBytes = 2 * kMebibyte;

absl::Status visitAsset(const format::ProgramFile& program, std::string_view name,
                        const JsonVisitor& visitor) {
  const schema::Asset* asset = program.findAsset(name);
  if (asset == nullptr) return absl::OkStatus();
  return visitJson(format::view(asset->contents()),
                   absl::StrFormat("the %s in %s", name, program.name()), visitor);
}

absl::Status visitBeside(const File& file, std::string_view name, const JsonVisitor& visitor) {
  const auto path = std::filesystem::path(file.name()).replace_filename(name);
  if (!entryExists(path)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string text, readFile(path, kMaxSettingsBytes));
  return visitJson(text, path.string(), visitor);
}

/// For a tokenizer.json that comes without its settings.
std::optional<int32_t> findUsual(const Tokenizer& tokenizer,
                                 std::initializer_list<std::string_view> spellings) {
  for (const std::string_view spelling : spellings) {
    const auto token = std::ranges::find(tokenizer.added_tokens, spelling, &AddedToken::content);
    if (token != tokenizer.added_tokens.end()) return token->id;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Conventions> readConventions(const format::ProgramFile& program,
                                            const Tokenizer* tokenizer,
                                            const File* outside_tokenizer) {
  Conventions result{.tokenizer = tokenizer};
  const schema::Variable* input = program.findVariable(format::kTokenInput);
  const int64_t id_limit =
      input != nullptr && input->index_limit() > 0 ? input->index_limit() : INT32_MAX;
  // A config that was shrunk often keeps the id of the full vocabulary.
  const auto add_end = [&](std::optional<int64_t> id) {
    if (id && *id < id_limit && std::ranges::count(result.end_ids, *id) == 0) {
      result.end_ids.push_back(static_cast<int32_t>(*id));
    }
  };

  // A token is given by its text, or as an object with that as its content.
  const auto read_token = [&](JsonPath path, const JsonValue& value) {
    if (value.kind == JsonValue::Kind::kString &&
        (path.size() == 1 || (path.size() == 2 && path[1].key == "content"))) {
      if (path[0].key == "eos_token") add_end(tokenizer->findToken(value.string));
      if (path[0].key == "mask_token") result.mask_id = tokenizer->findToken(value.string);
    }
    return absl::OkStatus();
  };
  for (const std::string_view name : {"tokenizer_config.json", "special_tokens_map.json"}) {
    if (tokenizer == nullptr) break;
    RETURN_IF_ERROR(outside_tokenizer != nullptr ? visitBeside(*outside_tokenizer, name, read_token)
                                                 : visitAsset(program, name, read_token));
  }

  const auto read_config = [&](JsonPath path, const JsonValue& value) {
    if (path.empty()) return absl::OkStatus();
    if (path[0].key == "eos_token_id" && value.isCount()) add_end(value.integer);
    if (int32_t id = 0;
        path[0].key == "id2label" && path.size() == 2 && absl::SimpleAtoi(path[1].key, &id)) {
      result.class_ids[std::string(value.string)] = id;
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(visitAsset(program, "generation_config.json", read_config));
  RETURN_IF_ERROR(visitAsset(program, "config.json", read_config));

  if (tokenizer == nullptr) return result;
  if (result.end_ids.empty()) {
    add_end(findUsual(*tokenizer, {"<|endoftext|>", "<|end_of_text|>", "</s>"}));
  }
  if (!result.mask_id) result.mask_id = findUsual(*tokenizer, {"[MASK]", "<mask>"});
  return result;
}

}  // namespace reprise::runtime
