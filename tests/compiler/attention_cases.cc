// The rows of the op table for `graph.attention`.

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

#include "tests/compiler/op_cases.h"

namespace reprise::test {
namespace {

using absl::StrCat;
using absl::Substitute;
using Cases = std::vector<OpCase>;

void addPlainAttention(Cases& cases) {
  struct Size {
    const char* name;
    int batch, queries, keys, heads, groups, size;
    bool causal, dropout;
  };
  for (const Size& s : {Size{"one_token", 1, 1, 1, 1, 1, 1, false, false},
                        {"small", 2, 5, 5, 3, 3, 7, true, false},
                        {"whole_blocks", 1, 128, 128, 1, 1, 64, true, false},
                        {"ragged", 1, 131, 131, 2, 2, 20, true, true},
                        {"several_bands", 1, 333, 333, 2, 1, 6, true, true},
                        {"cross_bands", 1, 270, 130, 1, 1, 5, false, false},
                        {"grouped", 4, 37, 37, 6, 2, 9, true, true},
                        {"few_groups", 1, 37, 37, 6, 2, 9, true, true},
                        {"cross", 1, 21, 70, 2, 1, 12, false, true},
                        {"few_keys", 1, 70, 3, 1, 1, 17, false, false}}) {
    std::string query = Substitute("$0x$1x$2x$3", s.batch, s.queries, s.heads, s.size);
    std::string key = Substitute("$0x$1x$2x$3", s.batch, s.keys, s.groups, s.size);
    std::string options = StrCat(s.dropout ? ", %stream {dropout = 0.25, " : " {",
                                 s.causal ? "causal, " : "", "scale = 0.6}");
    cases.push_back({StrCat("attention_", s.name),
                     {query, key, key},
                     Substitute(R"(
      %r, %l = graph.attention %a, %b, %c$0 : ([[$1]], [[$2]], [[$2]]$3) -> ([[$1]], [[$4x$5x$6]])
      graph.return %r : [[$1]])",
                                options, query, key, s.dropout ? ", [[4xi32]]" : "", s.batch,
                                s.heads, s.queries)});
  }
}

void addMaskedAttention(Cases& cases) {
  // Half the keys are hidden, so that some of the first queries see none.
  for (const char* options : {"causal, ", ""}) {
    cases.push_back({StrCat("attention_masked", *options ? "_causal" : ""),
                     {"3x70x2x8", "3x70x1x8", "3x70xi1"},
                     Substitute(R"(
      %r, %l = graph.attention %a, %b, %b mask %c {$0scale = 0.6}
          : ([[3x70x2x8]], [[3x70x1x8]], [[3x70x1x8]], [[3x70xi1]]) -> ([[3x70x2x8]], [[3x2x70]])
      graph.return %r : [[3x70x2x8]])",
                                options)});
  }
}

void addBoundedAttention(Cases& cases) {
  // The window is narrower than a block, and the sequence long enough for whole blocks to be
  // hidden.
  cases.push_back({"attention_sliding_window", {"1x340x2x8", "1x340x1x8", "1x340x1x8"}, R"(
    %position = graph.iota axis 1 : [[1x340xi32]]
    %reach = graph.constant 20.0 : [[1x340xi32]]
    %first = graph.sub %position, %reach : [[1x340xi32]]
    %r, %l = graph.attention %a, %b, %c from %first {causal, scale = 0.6}
        : ([[1x340x2x8]], [[1x340x1x8]], [[1x340x1x8]], [[1x340xi32]])
        -> ([[1x340x2x8]], [[1x2x340]])
    graph.return %r : [[1x340x2x8]])"});
  // Some first keys lie past the end.
  cases.push_back({"attention_from_any_key",
                   {"2x21x1x8", "2x70x1x8", "2x21xi32"},
                   R"(
    %r, %l = graph.attention %a, %b, %b from %c {scale = 0.6}
        : ([[2x21x1x8]], [[2x70x1x8]], [[2x70x1x8]], [[2x21xi32]]) -> ([[2x21x1x8]], [[2x1x21]])
    graph.return %r : [[2x21x1x8]])",
                   {.limit = 80}});

  // A generator's cache, of which the first 100 keys are filled and the first 70 have expired.
  for (auto [queries, size] : {std::pair(1, 128), {3, 88}, {1, 104}}) {
    std::string query = Substitute("1x$0x4x$1", queries, size);
    std::string cache = Substitute("1x200x2x$0", size);
    cases.push_back({Substitute("attention_to_cache_$0x$1", queries, size),
                     {query, cache, cache},
                     Substitute(R"(
      %position = graph.iota axis 1 : [[1x200xi32]]
      %filled = graph.constant 100.0 : [[1x200xi32]]
      %mask = graph.compare lt %position, %filled : [[1x200xi32]]
      %first = graph.constant 70.0 : [[1x$2xi32]]
      %r, %l = graph.attention %a, %b, %c mask %mask from %first {scale = 0.3}
          : ([[$0]], [[$1]], [[$1]], [[1x200xi1]], [[1x$2xi32]]) -> ([[$0]], [[1x4x$2]])
      graph.return %r : [[$0]])",
                                query, cache, queries),
                     {},
                     false});
  }
}

}  // namespace

void addAttention(Cases& cases) {
  addPlainAttention(cases);
  addMaskedAttention(cases);
  addBoundedAttention(cases);
}

}  // namespace reprise::test
