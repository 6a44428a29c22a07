#include "passes/planner/graph_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/passes/planner/random_graph.h"

namespace reprise::planner {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

auto fieldsOf(const Graph& graph) {
  std::vector<int64_t> sizes;
  sizes.reserve(graph.values.size());
  for (const Value& value : graph.values) sizes.push_back(value.bytes);
  using Overwrites = std::vector<std::tuple<int, int, bool>>;
  std::vector<std::tuple<double, std::vector<int>, std::vector<int>, int64_t, bool, Overwrites>>
      ops;
  for (const Op& op : graph.ops) {
    Overwrites overwrites;
    for (const auto& [output, input, required] : op.overwrites) {
      overwrites.emplace_back(output, input, required);
    }
    ops.emplace_back(op.cost, op.inputs, op.outputs, op.workspace_bytes, op.once, overwrites);
  }
  return std::tuple(sizes, ops, graph.results, graph.alignment_bytes);
}

std::string errorOf(const std::string& text) {
  const absl::Status status = parseGraphFile(text, "g.json").status();
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument) << text;
  EXPECT_THAT(std::string(status.message()), HasSubstr("g.json"));
  return std::string(status.message());
}

std::string withOps(const std::string& ops) {
  return R"({"values": [{"bytes": 8, "name": "x"}, {"bytes": 8}, {"bytes": 4}], "ops": [)" + ops +
         "]}";
}

TEST(GraphFile, RoundTripsEveryFeature) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    Graph graph = randomGraph(random);
    graph.ops[0].cost = 1.0 / (seed + 3);
    const auto file = parseGraphFile(formatGraphFile(graph, {.ops = {"a \"b\"\n"}}), "g.json");
    ASSERT_TRUE(file.ok()) << file.status();
    EXPECT_EQ(fieldsOf(file->graph), fieldsOf(graph));
    EXPECT_EQ(file->names.ops[0], "a \"b\"\n");
  }
  EXPECT_TRUE(parseGraphFile(formatGraphFile({}), "g.json").ok());
}

TEST(GraphFile, AcceptsOrdinaryVariations) {
  const auto file = parseGraphFile(
      "\xEF\xBB\xBF\r\n"
      R"({"ops": [{"outputs": [1.0], "inputs": [0], "cost": 3, "workspace": null, "name": 7,
                   "attributes": {"cost": "high", "inputs": [[]]}, "once": 0}],
          "meta": {"ops": 1}, "results": null, "version": 1.0,
          "values": [{"bytes": 4096.0, "shape": [32, 32]}, {"bytes": 1e3}]})"
      "\r\n",
      "g.json");
  ASSERT_TRUE(file.ok()) << file.status();
  EXPECT_THAT(std::get<0>(fieldsOf(file->graph)), ElementsAre(4096, 1000));
  EXPECT_THAT(file->graph.ops[0].outputs, ElementsAre(1));
  EXPECT_EQ(file->graph.ops[0].cost, 3);
}

TEST(GraphFile, NamesThePlaceOfAMalformedEntry) {
  const std::pair<std::string, std::string> cases[] = {
      {"[]", "the graph must be an object"},
      {R"({"values": []})", R"(the graph lacks the key "ops")"},
      {R"({"version": 2, "values": 1})", "format version 2"},
      {R"({"values": {}, "ops": []})", "values must be a list, not an object"},
      {R"({"values": [], "ops": [], "ops": []})", "ops is given twice"},
      {R"({"values": [8], "ops": []})", "values[0] must be an object"},
      {R"({"values": [{"size": 8}], "ops": []})", R"(values[0] lacks the key "bytes")"},
      {R"({"values": [], "ops": [], "alignment": 0})", "alignment must be a whole number"},
      {withOps(R"({"cost": 1, "outputs": [0]})"), R"(ops[0] lacks the key "inputs")"},
      {withOps(R"({"cost": -1})"), "ops[0].cost must be a number from 0 to 1e+200, not -1"},
      {withOps(R"({"cost": 1e308})"), "ops[0].cost must be a number from 0"},
      {withOps(R"({"cost": "1"})"), "not the text '1'"},
      {withOps(R"({"cost": NaN})"), "line 1, column"},
      {withOps(R"({"cost": 1e999})"), "overflow"},
      {withOps(R"({"inputs": [0, -1]})"), "ops[0].inputs[1] must be an index"},
      {withOps(R"({"inputs": [4294967296]})"), "ops[0].inputs[0] must be an index"},
      {withOps(R"({"once": "no"})"), "ops[0].once must be true or false"},
      {withOps(R"({"overwrites": [{"output": 1}]})"), R"(overwrites[0] lacks the key "input")"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(errorOf(text), HasSubstr(message));
  for (const char* size : {"-1", "0.5", "9007199254740993", "18446744073709551616", "null"}) {
    EXPECT_THAT(errorOf(absl::StrCat(R"({"values": [{"bytes": )", size, "}]}")),
                HasSubstr("values[0].bytes must be a whole number of bytes"));
  }
}

TEST(GraphFile, ExplainsBrokenDataflowByName) {
  const auto op = [](const char* name, const char* inputs, const char* outputs) {
    return absl::StrCat(R"({"cost": 1, "name": ")", name, R"(", "inputs": [)", inputs,
                        R"(], "outputs": [)", outputs, "]}");
  };
  EXPECT_THAT(errorOf(withOps(op("a", "1", "0") + "," + op("b", "0", "1"))),
              HasSubstr("op 0 'a' needs op 1 'b', which needs op 0 'a'"));
  EXPECT_THAT(errorOf(withOps(op("a", "0", "0"))), HasSubstr("op 0 'a' needs its own output"));
  EXPECT_THAT(errorOf(withOps(op("a", "0", "1") + "," + op("b", "", "0"))),
              HasSubstr("op 0 'a' reads value 0 'x' before op 1 'b' produces it"));
  EXPECT_THAT(errorOf(withOps(op("a", "", "0, 0"))), HasSubstr("value 0 'x' is produced twice"));
  EXPECT_THAT(errorOf(withOps(op("a", "3", "0"))), HasSubstr("op 0 'a' names value 3, which does"));
  EXPECT_THAT(errorOf(R"({"values": [{"bytes": 9e15}, {"bytes": 9e15}], "ops": []})"),
              HasSubstr("value 1 brings the graph to more than"));
}

TEST(GraphFile, RefusesAListPastItsLimit) {
  std::string overwrites = R"({"output": 1, "input": 0})";
  for (int i = 0; i < kMaxOverwritesPerOp; ++i) overwrites += R"(, {"output": 1, "input": 0})";
  EXPECT_THAT(errorOf(withOps(R"({"overwrites": [)" + overwrites + "]}")),
              HasSubstr("ops[0].overwrites has more than 1,024 entries"));
}

}  // namespace
}  // namespace reprise::planner
