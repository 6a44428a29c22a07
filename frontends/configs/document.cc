#include "frontends/configs/document.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

#include "support/byte_size.h"
#include "support/json.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::configs {
namespace {

/// Their parsers take far more memory for each byte than JSON's.
constexpr int64_t kMaxYamlOrTomlBytes = 2 * kMebibyte;

enum class Format { kJson, kYaml, kToml };

std::string firstStatement(std::string_view text) {
  if (text.starts_with(kUtf8ByteOrderMark)) text.remove_prefix(kUtf8ByteOrderMark.size());
  for (absl::string_view line :
       absl::StrSplit(absl::string_view(text.data(), text.size()), absl::ByAnyChar("\r\n"))) {
    line = absl::StripAsciiWhitespace(line);
    if (!line.empty() && line.front() != '#') return std::string(line);
  }
  return {};
}

Format formatOf(std::string_view text, const std::string& file_name) {
  std::string line = firstStatement(text);
  auto starts_with_name = [](std::string_view rest) {
    return !rest.empty() && (absl::ascii_isalpha(rest.front()) || rest.front() == '_');
  };
  if (line.starts_with("---") || line.starts_with("%YAML")) return Format::kYaml;
  if (line.starts_with('[') && starts_with_name(line.substr(1))) return Format::kToml;
  if (size_t sign = line.find_first_of(":="); starts_with_name(line) && sign < line.size()) {
    return line[sign] == ':' ? Format::kYaml : Format::kToml;
  }
  std::string extension =
      absl::AsciiStrToLower(std::filesystem::path(file_name).extension().string());
  if (extension == ".yaml" || extension == ".yml") return Format::kYaml;
  return extension == ".toml" && !line.starts_with('{') ? Format::kToml : Format::kJson;
}

}  // namespace

absl::Status nestedTooDeeply(const std::string& file_name) {
  return badInput("%s: settings are nested more than %d levels deep; flatten them", file_name,
                  kMaxDepth);
}

absl::Status expandsTooFar(const std::string& file_name) {
  return badInput(
      "%s: with its aliases and interpolations expanded, it holds more than %d MiB of settings; "
      "remove what does not describe the model",
      file_name, kMaxTreeBytes / kMebibyte);
}

absl::StatusOr<nlohmann::json> parseDocument(std::string_view text, const std::string& file_name) {
  Format format = formatOf(text, file_name);
  if (format == Format::kJson) return parseJson(text, file_name);

  if (std::optional<std::string_view> encoding = detectWideEncoding(text)) {
    return badInput("%s is saved as %s; save it as UTF-8", file_name, *encoding);
  }
  if (std::ssize(text) > kMaxYamlOrTomlBytes) {
    return badInput("%s is larger than %d MiB; remove its lists of data files, which are not read",
                    file_name, kMaxYamlOrTomlBytes / kMebibyte);
  }
  if (firstStatement(text).empty()) {
    return badInput("%s is empty, but should hold a model's settings", file_name);
  }
  std::string lines = absl::StrReplaceAll(std::string(text), {{"\r\n", "\n"}, {"\r", "\n"}});
  if (format == Format::kToml) return parseToml(lines, file_name);
  ASSIGN_OR_RETURN(nlohmann::json tree, parseYaml(lines, file_name));
  return interpolate(tree, file_name);
}

}  // namespace reprise::configs
