#include "support/json.h"

#include "support/json_events.h"
#include "tests/support/testing.h"

namespace reprise::test {
namespace {

using std::string_view_literals::operator""sv;

TEST(Json, ReadsAFileAsWindowsSavesIt) {
  const ScratchFolder folder;
  const auto json =
      readJsonFile(folder.write("a.json", "\xEF\xBB\xBF{\r\n\"n\": [3]\r\n}\r\n"), 99);
  ASSERT_OK(json.status());
  EXPECT_EQ(json->dump(), R"({"n":[3]})");
}

TEST(Json, SaysWhereTheErrorIs) {
  EXPECT_TRUE(isBadInput(parseJson("{\n  \"é\": 1,}", "a.json"), {"a.json: line 2, column 10"}));
  EXPECT_TRUE(isBadInput(parseJson("[1, 2", "a.json"), {"line 1, column 6", "end of input"}));
  EXPECT_TRUE(isBadInput(parseJson("[1e999]", "a.json"), {"line 1", "overflow"}));
  EXPECT_TRUE(isBadInput(parseJson(" \n", "a.json"), {"a.json is empty"}));
  EXPECT_TRUE(isBadInput(parseJson("\xFF\xFE{\0}\0"sv, "a.json"), {"UTF-16", "UTF-8"}));
}

TEST(Json, RefusesDeepNesting) {
  EXPECT_TRUE(isBadInput(parseJson(std::string(1'000'000, '['), "a.json"), {"nested"}));
  EXPECT_OK(parseJson(std::string(128, '[') + std::string(128, ']'), "a.json").status());
}

TEST(Json, VisitsEachValueWithItsPath) {
  std::string seen;
  const auto visit = [&](JsonPath path, const JsonValue& value) {
    for (const JsonStep& step : path) {
      seen += "/" + (step.index < 0 ? step.key : std::to_string(step.index));
    }
    absl::StrAppendFormat(&seen, "=%d%s ", value.integer, value.string);
    return absl::OkStatus();
  };
  ASSERT_OK(visitJson(R"({"a": [7, {"b": "x"}, true], "c": -2})", "a.json", visit));
  EXPECT_EQ(seen, "=0 /a=0 /a/0=7 /a/1=0 /a/1/b=0x /a/2=1 /c=-2 ");
}

TEST(Json, EscapesStrings) { EXPECT_EQ(jsonString("a\"\x1Bé"), R"("a\"\u001b\u00e9")"); }

}  // namespace
}  // namespace reprise::test
