#include "passes/planner/graph_file.h"

#include <array>
#include <charconv>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "support/json_events.h"
#include "support/text.h"

namespace reprise::planner {
namespace {

bool hasName(const std::vector<std::string>& names, int32_t id) {
  return id >= 0 && id < std::ssize(names) && !names[id].empty();
}

std::string describe(const char* kind, const std::vector<std::string>& names, int32_t id) {
  return absl::StrCat(kind, " ", id, hasName(names, id) ? " " + quote(names[id]) : "");
}

/// Opens entry `id` of a list, on a line of its own.
void openEntry(std::string& text, const std::vector<std::string>& names, int32_t id) {
  absl::StrAppend(&text, id == 0 ? "" : ",", "\n  {");
  if (hasName(names, id)) absl::StrAppend(&text, R"("name": )", jsonString(names[id]), ", ");
}

/// The fewest digits that read back as the same number.
std::string formatExactly(double number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

void appendOverwrite(std::string* text, const Overwrite& overwrite) {
  absl::StrAppend(text, R"({"output": )", overwrite.output, R"(, "input": )", overwrite.input,
                  overwrite.required ? R"(, "required": true})" : "}");
}

void appendOp(std::string& text, const Op& op) {
  absl::StrAppend(&text, R"("cost": )", formatExactly(op.cost), R"(, "inputs": [)",
                  absl::StrJoin(op.inputs, ", "), R"(], "outputs": [)",
                  absl::StrJoin(op.outputs, ", "), "]");
  if (op.workspace_bytes != 0) absl::StrAppend(&text, R"(, "workspace": )", op.workspace_bytes);
  if (op.once) text += R"(, "once": true)";
  if (!op.overwrites.empty()) {
    absl::StrAppend(&text, R"(, "overwrites": [)",
                    absl::StrJoin(op.overwrites, ", ", appendOverwrite), "]");
  }
}

}  // namespace

std::string GraphNames::describeOp(OpId id) const { return describe("op", ops, id); }

std::string GraphNames::describeValue(ValueId value) const {
  return describe("value", values, value);
}

std::string formatGraphFile(const Graph& graph, const GraphNames& names) {
  std::string text = absl::StrCat(R"({"version": )", kGraphFileVersion, R"(, "alignment": )",
                                  graph.alignment_bytes, ",\n \"values\": [");
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    openEntry(text, names.values, value);
    absl::StrAppend(&text, R"("bytes": )", graph.values[value].bytes, "}");
  }
  text += "],\n \"ops\": [";
  for (OpId id = 0; id < std::ssize(graph.ops); ++id) {
    openEntry(text, names.ops, id);
    appendOp(text, graph.ops[id]);
    text += "}";
  }
  absl::StrAppend(&text, "],\n \"results\": [", absl::StrJoin(graph.results, ", "), "]}\n");
  return text;
}

}  // namespace reprise::planner
