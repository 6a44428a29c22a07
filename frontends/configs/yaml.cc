// Builds the tree from yaml-cpp's events, so that its size and depth are limited as it grows.

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <sstream>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"

#include "frontends/configs/document.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::configs {
namespace {

using nlohmann::json;

/// Takes 1e-5 and 739_328. A leading zero means octal to some readers and not to others.
std::optional<json> numberOf(std::string text) {
  if (text.starts_with('_')) return std::nullopt;
  std::erase(text, '_');
  if (text.size() > 1 && text[0] == '0' && absl::ascii_isalnum(text[1]) &&
      absl::ascii_tolower(text[1]) != 'e') {
    return std::nullopt;
  }
  if (int64_t integer = 0; absl::SimpleAtoi(text, &integer)) return json(integer);
  if (double real = 0; absl::SimpleAtod(text, &real) && std::isfinite(real)) return json(real);
  return std::nullopt;
}

/// A number counts as one even in quotes, which people add for readers that take 1e-5 for text.
json scalarOf(const std::string& text, bool is_quoted) {
  if (std::optional<json> number = numberOf(text)) return *number;
  std::string word = absl::AsciiStrToLower(text);
  if (!is_quoted && (word == "true" || word == "yes" || word == "on")) return true;
  if (!is_quoted && (word == "false" || word == "no" || word == "off")) return false;
  return printable(text);
}

/// Throws an `absl::Status`, since nothing else stops the parser.
class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(const std::string& file_name) : file_name_(file_name) {}

  json takeRoot() { return std::exchange(root_, nullptr); }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add({.bytes = spend(kValueBytes), .anchor = anchor, .mark = mark});
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    add({.value = scalarOf(text, tag == "!" || tag.ends_with(":str")),
         .bytes = spend(kValueBytes + std::ssize(text)),
         .anchor = anchor,
         .mark = mark});
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw YAML::Exception(mark, "an alias stands inside its anchor");
    const Node& named = found->second;
    spend(named.bytes);
    add({.value = named.value, .bytes = named.bytes, .depth = named.depth, .mark = mark});
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(json::array(), anchor, mark);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(json::object(), anchor, mark);
  }
  void OnMapEnd() override { close(); }

 private:
  struct Node {
    json value;
    int64_t bytes = 0;
    size_t depth = 0;
    YAML::anchor_t anchor = YAML::NullAnchor;
    YAML::Mark mark;
  };

  /// A list or a mapping whose end has not come yet.
  struct Open {
    Node node;
    /// The key whose value comes next.
    std::optional<std::string> key;
    /// What `<<` has brought in, which yields to the mapping's own keys.
    json merged = json::object();
  };

  int64_t spend(int64_t bytes) {
    spent_bytes_ += bytes;
    if (spent_bytes_ > kMaxTreeBytes) throw expandsTooFar(file_name_);
    return bytes;
  }

  void open(json empty, YAML::anchor_t anchor, const YAML::Mark& mark) {
    if (open_.size() == kMaxDepth) throw nestedTooDeeply(file_name_);
    open_.push_back({.node = {std::move(empty), spend(kValueBytes), 1, anchor, mark}});
  }

  void close() {
    Open last = std::move(open_.back());
    open_.pop_back();
    for (const auto& [key, value] : last.merged.items()) {
      last.node.value.emplace(key, std::move(value));
    }
    add(std::move(last.node));
  }

  void add(Node node) {
    if (open_.size() + node.depth > kMaxDepth) throw nestedTooDeeply(file_name_);
    if (node.anchor != YAML::NullAnchor) {
      spend(node.bytes);
      anchors_[node.anchor] = node;
    }
    if (open_.empty()) {
      root_ = std::move(node.value);
      return;
    }
    Open& parent = open_.back();
    parent.node.bytes += node.bytes;
    parent.node.depth = std::max(parent.node.depth, node.depth + 1);
    if (parent.node.value.is_array()) {
      parent.node.value.push_back(std::move(node.value));
    } else {
      addToMapping(parent, std::move(node));
    }
  }

  static void addToMapping(Open& mapping, Node node) {
    if (!mapping.key) {
      mapping.key = node.value.is_string() ? node.value.get<std::string>() : node.value.dump();
      if (!mapping.node.value.contains(*mapping.key)) return;
      throw YAML::Exception(node.mark, "the key " + quote(*mapping.key) + " is given twice");
    }
    std::string key = *std::exchange(mapping.key, std::nullopt);
    if (key != "<<") {
      mapping.node.value[key] = std::move(node.value);
      return;
    }
    if (!node.value.is_array()) node.value = json::array({std::move(node.value)});
    for (json& source : node.value) {
      if (!source.is_object()) throw YAML::Exception(node.mark, "only mappings can be merged");
      for (const auto& [name, value] : source.items()) {
        mapping.merged.emplace(name, std::move(value));
      }
    }
  }

  const std::string& file_name_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  int64_t spent_bytes_ = 0;
  json root_;
};

}  // namespace

absl::StatusOr<json> parseYaml(std::string_view text, const std::string& file_name) {
  std::istringstream stream{std::string(text)};
  TreeBuilder builder(file_name);
  try {
    YAML::Parser parser(stream);
    parser.HandleNextDocument(builder);
    json root = builder.takeRoot();
    if (parser.HandleNextDocument(builder) && !builder.takeRoot().is_null()) {
      return badInput("%s holds more than one YAML document; keep one, and check the indentation",
                      file_name);
    }
    return succeedWith(std::move(root));
  } catch (const YAML::Exception& error) {
    bool has_tabs = text.find("\n\t") != std::string_view::npos;
    return badInput("%s: line %d, column %d: not valid YAML: %s%s", file_name, error.mark.line + 1,
                    error.mark.column + 1, printable(error.msg),
                    has_tabs ? "; indent with spaces, not tabs" : "");
  } catch (const absl::Status& status) {
    return status;
  }
}

}  // namespace reprise::configs
