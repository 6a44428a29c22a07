// The reading half of graph_file.h. It builds no JSON tree, so memory follows the graph's size.
#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "passes/planner/graph_file.h"
#include "passes/planner/graph_file_check.h"
#include "support/file.h"
#include "support/json_events.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::planner {
namespace {

using Kind = JsonValue::Kind;

/// Every whole number up to this is exact as a double, so it may be written as one.
constexpr int64_t kMaxSizeBytes = int64_t{1} << 53;
/// Keeps the cost of any schedule finite, and its products with sizes too.
constexpr double kMaxCost = 1e200;

/// The keys of one kind of object, the required ones first. Other keys are ignored.
struct Schema {
  std::span<const std::string_view> keys;
  int required_count = 0;
};

constexpr auto kGraphKeys =
    std::to_array<std::string_view>({"values", "ops", "results", "alignment", "version"});
constexpr auto kValueKeys = std::to_array<std::string_view>({"bytes", "name"});
constexpr auto kOpKeys = std::to_array<std::string_view>(
    {"cost", "inputs", "outputs", "name", "workspace", "once", "overwrites"});
constexpr auto kOverwriteKeys = std::to_array<std::string_view>({"output", "input", "required"});

std::string spell(JsonPath path) {
  if (path.empty()) return "the graph";
  std::string text;
  for (const JsonStep& step : path) {
    absl::StrAppend(&text, step.index >= 0 ? absl::StrCat("[", step.index, "]")
                                           : absl::StrCat(text.empty() ? "" : ".", step.key));
  }
  return text;
}

std::string spell(const JsonValue& value) {
  switch (value.kind) {
    case Kind::kNull:
      return "null";
    case Kind::kBoolean:
      return value.isTrue() ? "true" : "false";
    case Kind::kInteger:
      return absl::StrCat(value.integer);
    case Kind::kReal:
      return absl::StrFormat("%.15g", value.real);
    case Kind::kString:
      return absl::StrCat("the text ", quote(value.string));
    case Kind::kObject:
      return "an object";
    case Kind::kArray:
      break;
  }
  return "a list";
}

class Reader {
 public:
  explicit Reader(std::string_view file_name) : file_name_(file_name) {}

  absl::Status visit(JsonPath path, const JsonValue& value) {
    RETURN_IF_ERROR(closeObjects(path.size()));
    path_ = path;
    value_ = &value;
    if (path.empty()) return openObject({kGraphKeys, 2});
    if (path.size() == open_.back().depth + 1) {
      ASSIGN_OR_RETURN(const bool is_wanted, noteKey(open_.back()));
      if (!is_wanted) return absl::OkStatus();
    }
    const std::string& key = path[0].key;
    if (key == "values") return isAt(0) ? expectList() : readValue();
    if (key == "ops") return isAt(0) ? expectList() : readOp();
    if (key == "results") return readIndexes(0, file_.graph.results);
    if (key == "alignment") return readSize(1, file_.graph.alignment_bytes);
    if (key == "version" && !(isNumber() && value.real == kGraphFileVersion)) {
      return badInput("%s has format version %s, but this release of Reprise reads version %d",
                      file_name_, spell(value), kGraphFileVersion);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<GraphFile> finish() {
    RETURN_IF_ERROR(closeObjects(0));
    RETURN_IF_ERROR(withContext(checkGraphFile(file_), "%s", file_name_));
    return std::move(file_);
  }

 private:
  struct OpenObject {
    Schema schema;
    size_t depth = 0;
    std::string place;
    /// A bit for each key of the schema.
    unsigned seen_keys = 0;
  };

  absl::Status readValue() {
    if (isAt(1)) {
      RETURN_IF_ERROR(append(file_.graph.values, kMaxGraphFileValues));
      file_.names.values.emplace_back();
      return openObject({kValueKeys, 1});
    }
    if (path_[2].key == "bytes") return readSize(0, file_.graph.values.back().bytes);
    if (path_[2].key == "name") readName(2, file_.names.values.back());
    return absl::OkStatus();
  }

  absl::Status readOp() {
    if (isAt(1)) {
      RETURN_IF_ERROR(append(file_.graph.ops, kMaxGraphFileOps));
      file_.names.ops.emplace_back();
      return openObject({kOpKeys, 3});
    }
    Op& op = file_.graph.ops.back();
    const std::string& key = path_[2].key;
    if (key == "inputs") return readIndexes(2, op.inputs);
    if (key == "outputs") return readIndexes(2, op.outputs);
    if (key == "workspace") return readSize(0, op.workspace_bytes);
    if (key == "once") return readFlag(op.once);
    if (key == "overwrites") return isAt(2) ? expectList() : readOverwrite(op);
    if (key == "name") readName(2, file_.names.ops.back());
    if (key == "cost") {
      if (!isNumber() || value_->real < 0 || value_->real > kMaxCost) {
        return mustBe(absl::StrCat("a number from 0 to ", kMaxCost));
      }
      op.cost = std::abs(value_->real);  // -0.0 would print as such.
    }
    return absl::OkStatus();
  }

  absl::Status readOverwrite(Op& op) {
    if (isAt(3)) {
      RETURN_IF_ERROR(append(op.overwrites, kMaxOverwritesPerOp));
      return openObject({kOverwriteKeys, 2});
    }
    Overwrite& overwrite = op.overwrites.back();
    if (path_[4].key == "output") return readIndex(overwrite.output);
    if (path_[4].key == "input") return readIndex(overwrite.input);
    return path_[4].key == "required" ? readFlag(overwrite.required) : absl::OkStatus();
  }

  absl::Status readIndexes(size_t level, std::vector<ValueId>& values) const {
    return isAt(level) ? expectList() : readIndex(values.emplace_back());
  }

  absl::Status readIndex(ValueId& value) const {
    if (!isWhole(0, kMaxGraphFileValues - 1)) return mustBe("an index into \"values\", from 0");
    value = static_cast<ValueId>(value_->real);
    return absl::OkStatus();
  }

  absl::Status readSize(int64_t least_bytes, int64_t& bytes) const {
    if (!isWhole(least_bytes, kMaxSizeBytes)) {
      return mustBe(absl::StrCat("a whole number of bytes from ", least_bytes, " to 2^53"));
    }
    bytes = static_cast<int64_t>(value_->real);
    return absl::OkStatus();
  }

  absl::Status readFlag(bool& flag) const {
    if (value_->kind != Kind::kBoolean && !isWhole(0, 1)) return mustBe("true or false");
    flag = value_->isTrue() || value_->real != 0;
    return absl::OkStatus();
  }

  /// A name only serves messages, so one of another type is no reason to refuse the file.
  void readName(size_t level, std::string& name) const {
    if (isAt(level)) name = value_->string;
  }

  template <typename Item>
  absl::Status append(std::vector<Item>& items, int limit) const {
    if (std::ssize(items) == limit) {
      return badInput("%s: %s has more than %s entries, which is the limit", file_name_,
                      spell(path_.first(path_.size() - 1)), formatCount(limit));
    }
    items.emplace_back();
    return absl::OkStatus();
  }

  absl::Status openObject(Schema schema) {
    if (value_->kind != Kind::kObject) {
      return mustBe(absl::StrFormat("an object with the key \"%s\"", schema.keys[0]));
    }
    open_.push_back({.schema = schema, .depth = path_.size(), .place = spell(path_)});
    return absl::OkStatus();
  }

  /// Whether the member at hand is to be read. An optional one that is null counts as absent.
  absl::StatusOr<bool> noteKey(OpenObject& object) const {
    const std::span keys = object.schema.keys;
    const auto position = std::ranges::find(keys, path_.back().key) - keys.begin();
    if (position == std::ssize(keys)) return false;
    if (object.seen_keys >> position & 1) {
      return badInput("%s: %s is given twice", file_name_, spell(path_));
    }
    object.seen_keys |= 1U << position;
    return position < object.schema.required_count || value_->kind != Kind::kNull;
  }

  /// An object has ended once a value turns up that lies no deeper than it.
  absl::Status closeObjects(size_t depth) {
    for (; !open_.empty() && open_.back().depth >= depth; open_.pop_back()) {
      const OpenObject& object = open_.back();
      for (int position = 0; position < object.schema.required_count; ++position) {
        if (object.seen_keys >> position & 1) continue;
        return badInput("%s: %s lacks the key \"%s\"", file_name_, object.place,
                        object.schema.keys[position]);
      }
    }
    return absl::OkStatus();
  }

  /// Whether the value at hand is the one that `path_[level]` leads to, and not a part of it.
  bool isAt(size_t level) const { return path_.size() == level + 1; }
  bool isNumber() const { return value_->kind == Kind::kInteger || value_->kind == Kind::kReal; }
  bool isWhole(int64_t least, int64_t most) const {
    const double number = value_->real;
    return isNumber() && number >= least && number <= most && value_->integer <= most &&
           number == std::floor(number);
  }

  absl::Status expectList() const {
    return value_->kind == Kind::kArray ? absl::OkStatus() : mustBe("a list");
  }
  absl::Status mustBe(std::string_view expected) const {
    return badInput("%s: %s must be %s, not %s", file_name_, spell(path_), expected,
                    spell(*value_));
  }

  std::string_view file_name_;
  GraphFile file_;
  /// The objects of the format that enclose the value at hand, outermost first.
  std::vector<OpenObject> open_;
  JsonPath path_;
  const JsonValue* value_ = nullptr;
};

}  // namespace

absl::StatusOr<GraphFile> parseGraphFile(std::string_view text, std::string_view file_name) {
  Reader reader(file_name);
  RETURN_IF_ERROR(visitJson(text, file_name, [&](JsonPath path, const JsonValue& value) {
    return reader.visit(path, value);
  }));
  return reader.finish();
}

absl::StatusOr<GraphFile> readGraphFile(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::string text, readFile(path, kMaxGraphFileBytes));
  return parseGraphFile(text, path.string());
}

}  // namespace reprise::planner
