#include <toml++/toml.h>

#include <algorithm>

#include "frontends/configs/document.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::configs {
namespace {

using nlohmann::json;

/// toml++ limits the nesting of values, but recurses once for each part of a dotted key.
constexpr int64_t kMaxDots = 10'000;

/// Returns false if the node is nested too deeply.
bool convert(const toml::node& node, size_t depth, json& value) {
  if (depth > kMaxDepth) return false;
  if (const toml::table* table = node.as_table()) {
    value = json::object();
    for (const auto& [key, entry] : *table) {
      if (!convert(entry, depth + 1, value[std::string(key.str())])) return false;
    }
  } else if (const toml::array* array = node.as_array()) {
    value = json::array();
    for (const toml::node& entry : *array) {
      if (!convert(entry, depth + 1, value.emplace_back())) return false;
    }
  } else {
    node.visit([&](const auto& leaf) {
      using Leaf = decltype(leaf);
      if constexpr (toml::is_number<Leaf> || toml::is_boolean<Leaf> || toml::is_string<Leaf>) {
        value = *leaf;
      } else {
        value = "a date or a time";
      }
    });
  }
  return true;
}

}  // namespace

absl::StatusOr<json> parseToml(std::string_view text, const std::string& file_name) {
  if (std::ranges::count(text, '.') > kMaxDots) {
    return badInput(
        "%s has more than %s dots, so its keys may be nested too deeply; remove its lists of data "
        "files, which are not read",
        file_name, formatCount(kMaxDots));
  }
  try {
    json root;
    if (!convert(toml::parse(text), 0, root)) return nestedTooDeeply(file_name);
    return succeedWith(std::move(root));
  } catch (const toml::parse_error& error) {
    return badInput("%s: line %d, column %d: not valid TOML: %s", file_name,
                    error.source().begin.line, error.source().begin.column,
                    printable(error.description()));
  }
}

}  // namespace reprise::configs
