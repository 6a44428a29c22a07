#include "frontends/configs/document.h"

#include <gtest/gtest.h>

#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"

#include "support/text.h"
#include "tests/support/testing.h"

namespace reprise::configs {
namespace {

using nlohmann::json;
using test::isBadInput;

json parse(const std::string& text, const std::string& name = "settings") {
  return test::must(parseDocument(text, name));
}

std::string repeated(std::string_view piece, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += piece;
  return text;
}

TEST(Document, EachFormatIsToldByItsTextHoweverItIsSaved) {
  for (std::string text :
       {"# a comment\n\nmodel:\n  width: 8  # another\n", "---\nmodel: {width: 8}\n...\n",
        "# a = b\n[model]\nwidth = 8\n", "model.width = 8", "{\"model\":\n{\"width\": 8}}\n"}) {
    std::string windows =
        std::string(kUtf8ByteOrderMark) + absl::StrReplaceAll(text, {{"\n", "\r\n"}});
    for (const std::string& saved : {text, windows, absl::StrReplaceAll(text, {{"\n", "\r"}})}) {
      EXPECT_EQ(parse(saved), R"({"model": {"width": 8}})"_json) << saved;
    }
  }
  EXPECT_EQ(parse("{width: 8}", "flow.YML"), R"({"width": 8})"_json);
  EXPECT_EQ(parse("width = 8", "misnamed.yaml"), R"({"width": 8})"_json);
}

TEST(Document, YamlScalarsHaveTheTypesThatPeopleMean) {
  EXPECT_EQ(
      parse("x: [1e-5, 5E12, -.5, 739_328, +3, '1e-5', !!float 2e-4, 0, 0e0, 010, 1ep, 1.2.3]"),
      R"({"x": [1e-5, 5e12, -0.5, 739328, 3, 1e-5, 2e-4, 0, 0, "010", "1ep", "1.2.3"]})"_json);
  EXPECT_EQ(parse("x: [True, no, 'no', null, ~, 'null', inf]\ny:\nz: ???\n"),
            R"({"x": [true, false, "no", null, null, "null", "inf"], "y": null, "z": "???"})"_json);
  EXPECT_EQ(parse("# caf\xE9\nx: caf\xE9\n").dump(), R"({"x":"caf\\xe9"})");
}

TEST(Document, MergedKeysYieldToOwnAndToEarlierOnes) {
  json tree = parse(R"(
small: &small {width: 1, layers: 1}
large: &large {width: 2, layers: 2, heads: &heads 2}
model:
  layers: 3
  <<: [*small, *large]
  groups: *heads
)");
  EXPECT_EQ(tree["model"], R"({"width": 1, "layers": 3, "heads": 2, "groups": 2})"_json);
}

TEST(Document, InterpolationsWithinTheFileAreResolvedAndOthersKept) {
  json tree = parse(R"(
seq: 5
sizes: [3, 7]
copy: ${model.inner}
model:
  a: ${seq}
  b: ${.a}
  c: ${multiply:4, ${.b}}
  inner:
    d: ${..c}
    e: ${sizes[1]}
kept:
  - ${oc.env:HOME}
  - ${missing}
  - ${......seq}
  - runs/${seq}
  - ${kept}
)");
  EXPECT_EQ(tree["model"], R"({"a": 5, "b": 5, "c": 20, "inner": {"d": 20, "e": 7}})"_json);
  EXPECT_EQ(tree["copy"], tree["model"]["inner"]);
  EXPECT_EQ(tree["kept"],
            R"(["${oc.env:HOME}", "${missing}", "${......seq}", "runs/${seq}", "${kept}"])"_json);
}

TEST(Document, FaultsAreReportedWithTheirPlace) {
  EXPECT_TRUE(isBadInput(parseDocument("a: 1\nb: 2\na: 3\n", "f"), {"f: line 3", "given twice"}));
  EXPECT_TRUE(isBadInput(parseDocument("a: 1\n  b: 2\n", "f"), {"f: line 2", "not valid YAML"}));
  EXPECT_TRUE(isBadInput(parseDocument("a:\n\tb: 1\n\tc: 2\n", "f"), {"not tabs"}));
  EXPECT_TRUE(isBadInput(parseDocument("a: *b\n", "f"), {"f: line 1", "anchor"}));
  EXPECT_TRUE(isBadInput(parseDocument("a: &a [*a]\n", "f"), {"f: line 1", "inside its anchor"}));
  EXPECT_TRUE(isBadInput(parseDocument("a:\n  <<: 1\n", "f"), {"f: line 2", "merged"}));
  EXPECT_TRUE(isBadInput(parseDocument("a: 1\n---\na: 2\n", "f"), {"more than one"}));
  EXPECT_TRUE(isBadInput(parseDocument("a = 1\nb = \n", "f"), {"f: line 2", "not valid TOML"}));
  EXPECT_TRUE(isBadInput(parseDocument("# nothing\n", "f.toml"), {"f.toml is empty"}));
  EXPECT_TRUE(isBadInput(parseDocument({"\xFF\xFEx\0:\0", 6}, "f.yaml"), {"UTF-16", "UTF-8"}));
}

TEST(Document, BombsAreRefused) {
  for (const char* level : {"x$1: &x$1 [*x$0, *x$0, *x$0]\n", "x$1: ['$${x$0}', '$${x$0}']\n",
                            "x$1: &x$1 {<<: *x$0, k$1: *x$0}\n"}) {
    std::string text = "x0: &x0 {a: 1}\n";
    for (int i = 0; i < 28; ++i) text += absl::Substitute(absl::string_view(level), i, i + 1);
    EXPECT_TRUE(isBadInput(parseDocument(text, "f"), {"more than 32 MiB"})) << level;
  }
  EXPECT_TRUE(isBadInput(parseDocument("a: " + repeated("x", 3 << 20), "f"), {"2 MiB"}));
}

TEST(Document, DeepNestingIsRefused) {
  std::string chain = "x0: &x0 1\n";
  for (int i = 0; i < 100; ++i) chain += absl::Substitute("x$1: &x$1 [*x$0]\n", i, i + 1);
  for (const std::string& text :
       {"a: " + repeated("[", 20'000), "a:\n" + repeated("- ", 20'000), chain,
        "a = " + repeated("[", 20'000), "a = " + repeated("[", 100) + repeated("]", 100),
        repeated("a.", 9'000) + "a = 1", repeated("a.", 200'000) + "a = 1"}) {
    EXPECT_TRUE(isBadInput(parseDocument(text, "f"), {"nested"})) << text.substr(0, 20);
  }
}

}  // namespace
}  // namespace reprise::configs
