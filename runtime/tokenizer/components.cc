#include "runtime/tokenizer/components.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "runtime/tokenizer/rewriters.h"
#include "runtime/tokenizer/splitters.h"
#include "runtime/tokenizer/unicode.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

using Steps = std::vector<Step>;
using Rules = std::vector<DecodingRule>;

constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// Calls `read` on a component, or on each part if it is a sequence with its parts under `key`.
absl::Status forEachPart(const Setting& component, std::string_view key,
                         absl::FunctionRef<absl::Status(const std::string&, const Setting&)> read) {
  if (component.isNull()) return absl::OkStatus();
  if (component["type"].text != "Sequence") return read(component["type"].text, component);
  for (const Setting& part : component[key].items) RETURN_IF_ERROR(forEachPart(part, key, read));
  return absl::OkStatus();
}

absl::StatusOr<Pattern> readPattern(const Setting& pattern) {
  const bool is_literal = pattern["Regex"].isNull();
  const std::string& text = pattern[is_literal ? "String" : "Regex"].text;
  absl::StatusOr<Pattern> result = is_literal ? Pattern::literal(text) : Pattern::compile(text);
  if (result.ok()) return result;
  return unsupportedComponent(
      absl::StrFormat("the pattern %s (%s)", quote(text), result.status().message()));
}

absl::StatusOr<Delimiters> readBehavior(const Setting& component) {
  using enum Delimiters;
  const std::string name = component["behavior"].textOr("Isolated");
  if (name == "Removed") return kRemoved;
  if (name == "Isolated") return kIsolated;
  if (name == "MergedWithPrevious") return kMergedWithPrevious;
  if (name == "MergedWithNext") return kMergedWithNext;
  if (name == "Contiguous") return kContiguous;
  return unsupportedComponent("the behavior " + quote(name));
}

absl::Status addSplit(Steps& steps, std::string_view expression, Delimiters delimiters,
                      bool inverts = false) {
  ASSIGN_OR_RETURN(Pattern pattern, Pattern::compile(expression));
  steps.push_back(splitStep(std::move(pattern), delimiters, inverts));
  return absl::OkStatus();
}

void addBertNormalizer(const Setting& normalizer, Steps& steps) {
  if (normalizer["clean_text"].flag(true)) {
    steps.push_back(characterStep([](char32_t code_point, std::string& text) {
      if (!isBertControl(code_point)) appendUtf8(isWhiteSpace(code_point) ? ' ' : code_point, text);
    }));
  }
  if (normalizer["handle_chinese_chars"].flag(true)) {
    steps.push_back(characterStep([](char32_t code_point, std::string& text) {
      const std::string_view margin = isBertIdeograph(code_point) ? " " : "";
      appendUtf8(code_point, text += margin);
      text += margin;
    }));
  }
  const bool lowercases = normalizer["lowercase"].flag(true);
  if (normalizer["strip_accents"].flag(lowercases)) {
    steps.push_back(normalFormStep({}));
    steps.push_back(characterStep([](char32_t code_point, std::string& text) {
      if (!isBertAccent(code_point)) appendUtf8(code_point, text);
    }));
  }
  if (lowercases) steps.push_back(characterStep(appendLowercase));
}

absl::Status addNormalizer(const std::string& type, const Setting& normalizer, Steps& steps) {
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    steps.push_back(
        normalFormStep({.composes = type.back() == 'C', .is_compatibility = type[2] == 'K'}));
  } else if (type == "Lowercase") {
    steps.push_back(characterStep(appendLowercase));
  } else if (type == "Prepend") {
    steps.push_back(prefixStep({.text = normalizer["prepend"].text}));
  } else if (type == "Replace") {
    ASSIGN_OR_RETURN(Pattern pattern, readPattern(normalizer["pattern"]));
    steps.push_back(replaceStep(std::move(pattern), normalizer["content"].text));
  } else if (type == "BertNormalizer") {
    addBertNormalizer(normalizer, steps);
  } else {
    return unsupportedComponent("the normalizer " + quote(type));
  }
  return absl::OkStatus();
}

/// SentencePiece's way of showing spaces.
struct Metaspace {
  explicit Metaspace(const Setting& component)
      : mark(component["replacement"].textOr("▁")),
        // Older files have only the flag.
        scheme(component["add_prefix_space"].flag(true)
                   ? component["prepend_scheme"].textOr("always")
                   : "never") {}

  std::string mark;
  std::string scheme;
};

absl::Status addMetaspace(const Setting& component, Steps& steps) {
  const auto [mark, scheme] = Metaspace(component);
  ASSIGN_OR_RETURN(Pattern space, Pattern::literal(" "));
  steps.push_back(replaceStep(std::move(space), mark));
  if (scheme == "always" || scheme == "first") {
    steps.push_back(
        prefixStep({.text = mark, .unless_present = true, .only_first = scheme == "first"}));
  } else if (scheme != "never") {
    return unsupportedComponent("the prepend_scheme " + quote(scheme));
  }
  if (!component["split"].flag(true)) return absl::OkStatus();
  ASSIGN_OR_RETURN(Pattern marks, Pattern::literal(mark));
  steps.push_back(splitStep(std::move(marks), Delimiters::kMergedWithNext));
  return absl::OkStatus();
}

absl::Status addPreTokenizer(const std::string& type, const Setting& component, Steps& steps) {
  using enum Delimiters;
  if (type == "ByteLevel") {
    if (component["add_prefix_space"].flag(true)) {
      steps.push_back(prefixStep({.text = " ", .unless_present = true}));
    }
    if (component["use_regex"].flag(true)) RETURN_IF_ERROR(addSplit(steps, kGpt2Words, kIsolated));
    steps.push_back(byteSpellingStep());
    return absl::OkStatus();
  }
  if (type == "Split") {
    ASSIGN_OR_RETURN(Pattern pattern, readPattern(component["pattern"]));
    ASSIGN_OR_RETURN(const Delimiters delimiters, readBehavior(component));
    steps.push_back(splitStep(std::move(pattern), delimiters, component["invert"].flag()));
    return absl::OkStatus();
  }
  if (type == "Metaspace") return addMetaspace(component, steps);
  if (type == "Digits") {
    // This one follows Unicode 17.
    return addSplit(steps, R"([\p{N}\x{11DE0}-\x{11DE9}\x{16FF4}-\x{16FF6}])",
                    component["individual_digits"].flag() ? kIsolated : kContiguous);
  }
  if (type == "Punctuation") {
    ASSIGN_OR_RETURN(const Delimiters delimiters, readBehavior(component));
    return addSplit(steps, punctuationExpression(), delimiters);
  }
  if (type == "Whitespace") {
    return addSplit(steps, R"([\w\u200C\u200D]+|[^\w\u200C\u200D\s]+)", kRemoved, /*inverts=*/true);
  }
  if (type == "WhitespaceSplit") return addSplit(steps, R"(\s)", kRemoved);
  if (type == "BertPreTokenizer") {
    RETURN_IF_ERROR(addSplit(steps, R"(\s)", kRemoved));
    return addSplit(steps, punctuationExpression(), kIsolated);
  }
  return unsupportedComponent("the pre_tokenizer " + quote(type));
}

absl::Status addId(const Setting& id, int64_t id_limit, std::vector<int32_t>& ids) {
  if (id.kind != JsonValue::Kind::kInteger || id.integer < 0 || id.integer >= id_limit) {
    return badInput("the post_processor adds a token that the vocabulary lacks");
  }
  ids.push_back(static_cast<int32_t>(id.integer));
  return absl::OkStatus();
}

absl::StatusOr<Frame> readFrame(const std::string& type, const Setting& processor,
                                int64_t id_limit) {
  Frame frame;
  if (type == "BertProcessing" || type == "RobertaProcessing") {
    // Each is a token and its id.
    const auto add = [&](const Setting& pair, std::vector<int32_t>& ids) {
      return addId(pair.items.size() == 2 ? pair.items.back() : pair, id_limit, ids);
    };
    RETURN_IF_ERROR(add(processor["cls"], frame.before));
    RETURN_IF_ERROR(add(processor["sep"], frame.after));
  } else if (type == "TemplateProcessing") {
    int texts = 0;
    for (const Setting& part : processor["single"].items) {
      texts += part["Sequence"].isNull() ? 0 : 1;
      const Setting& token = processor["special_tokens"][part["SpecialToken"]["id"].text];
      for (const Setting& id : token["ids"].items) {
        RETURN_IF_ERROR(addId(id, id_limit, texts == 0 ? frame.before : frame.after));
      }
    }
    if (texts != 1) return unsupportedComponent("a template that does not hold the text once");
  } else if (type != "ByteLevel") {
    return unsupportedComponent("the post_processor " + quote(type));
  }
  return frame;
}

void decodeByteLevel(std::string& token, bool /*starts_text*/) {
  std::string bytes;
  for (std::string_view rest = token; const auto character = firstCharacter(rest);) {
    const std::optional<char> byte = spelledByte(character->code_point);
    // An added token is spelled as it is.
    if (!byte) return;
    bytes += *byte;
    rest.remove_prefix(character->bytes);
  }
  token = bytes;
}

void decodeByteFallback(std::string& token, bool /*starts_text*/) {
  uint32_t byte = 0;
  if (token.size() == 6 && token.starts_with("<0x") && token.ends_with('>') &&
      absl::SimpleHexAtoi(token.substr(3, 2), &byte)) {
    token = {static_cast<char>(byte)};
  }
}

DecodingRule wordPieceRule(const Setting& decoder) {
  return [prefix = decoder["prefix"].textOr("##"), cleans = decoder["cleanup"].flag(true)](
             std::string& token, bool starts_text) {
    if (!starts_text) token = token.starts_with(prefix) ? token.substr(prefix.size()) : " " + token;
    if (!cleans) return;
    for (const char* clitic : {".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re"}) {
      absl::StrReplaceAll({{" " + std::string(clitic), clitic}}, &token);
    }
  };
}

/// Once tokens are fused, a rule would apply to the whole text; only its start can be told apart.
absl::Status addDecoder(const std::string& type, const Setting& decoder, bool& is_fused,
                        Rules& rules) {
  if (type == "Fuse") {
    is_fused = true;
  } else if (type == "Strip" && is_fused && decoder["start"].integer <= 1 &&
             !decoder["stop"].isSet()) {
    if (!decoder["start"].isSet()) return absl::OkStatus();
    rules.emplace_back([content = decoder["content"].text](std::string& token, bool starts_text) {
      if (starts_text && token.starts_with(content)) token.erase(0, content.size());
    });
  } else if (is_fused) {
    return badInput("decoding with %s after tokens are joined is not supported", quote(type));
  } else if (type == "ByteLevel") {
    rules.emplace_back(decodeByteLevel);
    is_fused = true;
  } else if (type == "ByteFallback") {
    rules.emplace_back(decodeByteFallback);
  } else if (type == "Replace" && decoder["pattern"]["String"].isSet()) {
    rules.emplace_back(
        [from = decoder["pattern"]["String"].text, to = decoder["content"].text](
            std::string& token, bool) { absl::StrReplaceAll({{from, to}}, &token); });
  } else if (type == "Metaspace") {
    rules.emplace_back([space = Metaspace(decoder)](std::string& token, bool starts_text) {
      const bool is_dropped = starts_text && space.scheme != "never";
      absl::StrReplaceAll({{space.mark, is_dropped ? "" : " "}}, &token);
    });
  } else if (type == "WordPiece") {
    rules.push_back(wordPieceRule(decoder));
  } else {
    return badInput("the decoder %s is not supported, so ids cannot become text", quote(type));
  }
  return absl::OkStatus();
}

}  // namespace

void Setting::insert(JsonPath path, const JsonValue& value) {
  if (path.size() > 1) {
    items.back().insert(path.subspan(1), value);
  } else if (!path.empty()) {
    items.push_back(
        {path.front().key, value.kind, value.integer, value.real, std::string(value.string), {}});
  }
}

const Setting& Setting::operator[](std::string_view name) const {
  static const Setting absent;
  const auto found = std::ranges::find(items, name, &Setting::key);
  return found != items.end() ? *found : absent;
}

absl::Status unsupportedComponent(std::string_view what) {
  return absl::UnimplementedError(absl::StrFormat(
      "%s is not supported; tokenize the text yourself, and give the ids as a .npy or .safetensors "
      "file",
      what));
}

absl::StatusOr<Steps> readNormalizer(const Setting& normalizer) {
  Steps steps;
  RETURN_IF_ERROR(forEachPart(normalizer, "normalizers", [&](const auto& type, const auto& part) {
    return addNormalizer(type, part, steps);
  }));
  return steps;
}

absl::StatusOr<Steps> readPreTokenizer(const Setting& pre_tokenizer) {
  Steps steps;
  RETURN_IF_ERROR(forEachPart(
      pre_tokenizer, "pretokenizers",
      [&](const auto& type, const auto& part) { return addPreTokenizer(type, part, steps); }));
  return steps;
}

absl::StatusOr<Frame> readPostProcessor(const Setting& processor, int64_t id_limit) {
  Frame frame;
  const auto wrap = [&](const std::string& type, const Setting& part) -> absl::Status {
    ASSIGN_OR_RETURN(const Frame outer, readFrame(type, part, id_limit));
    frame.before.insert(frame.before.begin(), outer.before.begin(), outer.before.end());
    frame.after.insert(frame.after.end(), outer.after.begin(), outer.after.end());
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(forEachPart(processor, "processors", wrap));
  return frame;
}

absl::StatusOr<Rules> readDecoder(const Setting& decoder) {
  Rules rules;
  if (decoder.isNull()) {
    rules.emplace_back([](std::string& token, bool starts_text) {
      if (!starts_text) token.insert(0, " ");
    });
  }
  bool is_fused = false;
  RETURN_IF_ERROR(forEachPart(decoder, "decoders", [&](const auto& type, const auto& part) {
    return addDecoder(type, part, is_fused, rules);
  }));
  return rules;
}

}  // namespace reprise::runtime
