#include "tests/compiler/op_cases.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

namespace reprise::test {
namespace {

using absl::StrCat;
using absl::Substitute;
using Cases = std::vector<OpCase>;

constexpr Ranges kPositive = {.least = 0.1, .most = 3};
constexpr Ranges kWide = {.least = -6, .most = 6};

void addElementwise(Cases& cases) {
  auto body = [](const std::string& op) {
    return Substitute("%r = graph.$0 : [[3x37]]\ngraph.return %r : [[3x37]]", op);
  };
  for (const char* op : {"neg", "exp", "tanh", "erf", "sin", "cos", "total"}) {
    cases.push_back({op, {"3x37"}, body(StrCat(op, " %a")), kWide});
  }
  cases.back().has_gradient = false;
  cases.push_back({"swish", {"3x37"}, body("swish %a slope 1.702"), kWide});
  for (const char* op : {"log", "sqrt"}) {
    cases.push_back({op, {"3x37"}, body(StrCat(op, " %a")), kPositive});
  }
  for (const char* op : {"add", "sub", "mul", "div", "max", "min"}) {
    cases.push_back({op, {"3x37", "3x37"}, body(StrCat(op, " %a, %b")), kPositive});
  }
  for (const char* form : {"erf", "tanh"}) {
    cases.push_back({StrCat("gelu_", form), {"3x37"}, body(StrCat("gelu ", form, " %a")), kWide});
  }
  cases.push_back({"select", {"3x37xi1", "3x37", "3x37"}, body("select %a, %b, %c")});
  cases.push_back({"scalars", {"", ""}, "%r = graph.mul %a, %b : [[]]\ngraph.return %r : [[]]"});
  cases.push_back(
      {"one_long_row", {"40001"}, "%r = graph.exp %a : [[40001]]\ngraph.return %r : [[40001]]"});
  cases.push_back(single("convert_to_itself", "convert %a", {"5"}, "5"));

  for (const char* test : {"eq", "ne", "lt", "le", "gt", "ge"}) {
    cases.push_back({StrCat("compare_", test),
                     {"2x19xi32", "2x19xi32"},
                     Substitute(R"(
      %x = graph.convert %a : ([[2x19xi32]]) -> [[2x19]]
      %y = graph.convert %b : ([[2x19xi32]]) -> [[2x19]]
      %zero_or_nan = graph.div %y, %y : [[2x19]]
      %i = graph.compare $0 %a, %b : [[2x19xi32]]
      %f = graph.compare $0 %x, %zero_or_nan : [[2x19]]
      graph.return %i, %f : [[2x19xi1]], [[2x19xi1]])",
                                test),
                     {.limit = 3},
                     false});
  }
  cases.push_back({"integers",
                   {"2x19xi32", "2x19xi32"},
                   R"(
    %i = graph.iota axis 1 : [[2x19xi32]]
    %j = graph.iota axis 0 : [[2x19xi32]]
    %s = graph.sub %a, %i : [[2x19xi32]]
    %p = graph.mul %s, %b : [[2x19xi32]]
    %lo = graph.min %p, %j : [[2x19xi32]]
    %hi = graph.max %p, %j : [[2x19xi32]]
    %r = graph.add %lo, %a : [[2x19xi32]]
    graph.return %r, %hi : [[2x19xi32]], [[2x19xi32]])",
                   {.limit = 9},
                   false});
  cases.push_back({"conversions",
                   {"21", "21xi1"},
                   R"(
    %huge = graph.constant 17179869184.0 : [[21]]
    %big = graph.mul %a, %huge : [[21]]
    %nan = graph.sqrt %a : [[21]]
    %r0 = graph.convert %a : ([[21]]) -> [[21xi32]]
    %r1 = graph.convert %big : ([[21]]) -> [[21xi32]]
    %r2 = graph.convert %nan : ([[21]]) -> [[21xi32]]
    %r3 = graph.convert %r0 : ([[21xi32]]) -> [[21xi1]]
    %r4 = graph.convert %b : ([[21xi1]]) -> [[21]]
    graph.return %r0, %r1, %r2, %r3, %r4 : [[21xi32]], [[21xi32]], [[21xi32]], [[21xi1]], [[21]])",
                   {.least = -3, .most = 3},
                   false});
}

void addMovement(Cases& cases) {
  cases.push_back(single("broadcast_rows", "broadcast %a axes [1]", {"37"}, "5x37"));
  cases.push_back(single("broadcast_columns", "broadcast %a axes [0]", {"5"}, "5x37"));
  cases.push_back(single("broadcast_middle", "broadcast %a axes [0, 2]", {"3x19"}, "3x4x19"));
  cases.push_back(single("broadcast_ends", "broadcast %a axes [1]", {"4"}, "3x4x19"));
  cases.push_back(single("broadcast_scalar", "broadcast %a axes []", {""}, "3x19"));
  cases.push_back(single("reshape", "reshape %a", {"6x35"}, "10x21"));
  cases.push_back(single("transpose", "transpose %a axes [1, 0]", {"19x37"}, "37x19"));
  cases.push_back(
      single("transpose_squares", "transpose %a axes [2, 1, 0]", {"40x2x70"}, "70x2x40"));
  cases.push_back(single("transpose_3d", "transpose %a axes [2, 0, 1]", {"3x5x18"}, "18x3x5"));
  cases.push_back(single("slice_rows", "slice %a axis 0 from 2", {"7x19"}, "3x19"));
  cases.push_back(single("slice_columns", "slice %a axis 1 from 3", {"7x41"}, "7x38"));
  cases.push_back(single("reverse_rows", "reverse %a axis 0", {"7x19"}, "7x19"));
  cases.push_back(single("reverse_columns", "reverse %a axis 1", {"3x40"}, "3x40"));
  cases.push_back(single("reverse_halves", "reverse %a axis 1", {"5x2x16"}, "5x2x16"));
  // Its index divides 12 - i by 6, which simplifies to a division of -i.
  cases.push_back({"reverse_between_reshapes", {"6x4"}, R"(
    %t = graph.transpose %a axes [1, 0] : ([[6x4]]) -> [[4x6]]
    %u = graph.reshape %t : ([[4x6]]) -> [[24]]
    %s = graph.slice %u axis 0 from 0 : ([[24]]) -> [[13]]
    %r = graph.reverse %s axis 0 : ([[13]]) -> [[13]]
    graph.return %r : [[13]])"});
  cases.push_back({"rotated_halves", {"3x2x32", "3x32"}, R"(
    %p = graph.reshape %a : ([[3x2x32]]) -> [[3x2x2x16]]
    %q = graph.reverse %p axis 2 : ([[3x2x2x16]]) -> [[3x2x2x16]]
    %swapped = graph.reshape %q : ([[3x2x2x16]]) -> [[3x2x32]]
    %sine = graph.sin %b : [[3x32]]
    %factor = graph.broadcast %sine axes [0, 2] : ([[3x32]]) -> [[3x2x32]]
    %r = graph.mul %swapped, %factor : [[3x2x32]]
    graph.return %r : [[3x2x32]])"});
  cases.push_back(single("concat_rows", "concat %a, %b axis 0", {"2x19", "3x19"}, "5x19"));
  cases.push_back(
      single("concat_columns", "concat %a, %b, %c axis 1", {"3x1", "3x35", "3x4"}, "3x40"));
  cases.push_back({"split", {"3x40"}, R"(
    %p:3 = graph.split %a axis 1 : ([[3x40]]) -> ([[3x17]], [[3x1]], [[3x22]])
    graph.return %p#0, %p#2 : [[3x17]], [[3x22]])"});
  cases.push_back({"views_of_views", {"6x20", "6x20"}, R"(
    %e = graph.mul %a, %b : [[6x20]]
    %t = graph.transpose %e axes [1, 0] : ([[6x20]]) -> [[20x6]]
    %f = graph.reshape %t : ([[20x6]]) -> [[4x30]]
    %s = graph.slice %f axis 1 from 5 : ([[4x30]]) -> [[4x21]]
    %r = graph.tanh %s : [[4x21]]
    graph.return %r : [[4x21]])"});
  cases.push_back({"value_and_its_transpose", {"19x19"}, R"(
    %e = graph.exp %a : [[19x19]]
    %t = graph.transpose %e axes [1, 0] : ([[19x19]]) -> [[19x19]]
    %r = graph.add %e, %t : [[19x19]]
    graph.return %r : [[19x19]])"});

  // Fused whole, each of these would double its kernel with every round.
  std::string shuffles = "%x0 = graph.neg %a : [[2x24]]";
  for (int i = 0; i < 12; ++i) {
    shuffles += Substitute(R"(
      %s$0 = graph.reshape %x$0 : ([[2x24]]) -> [[2x4x6]]
      %t$0 = graph.transpose %s$0 axes [0, 2, 1] : ([[2x4x6]]) -> [[2x6x4]]
      %u$0 = graph.reshape %t$0 : ([[2x6x4]]) -> [[2x24]]
      %x$1 = graph.add %u$0, %a : [[2x24]])",
                           i, i + 1);
  }
  cases.push_back({"many_shuffles", {"2x24"}, shuffles + "\ngraph.return %x12 : [[2x24]]"});
  std::string halves = "%x4096 = graph.neg %a : [[4096]]";
  for (int size = 4096; size > 1; size /= 2) {
    halves += Substitute(R"(
      %p$0:2 = graph.split %x$0 axis 0 : ([[$0]]) -> ([[$1]], [[$1]])
      %x$1 = graph.max %p$0#0, %p$0#1 : [[$1]])",
                         size, size / 2);
  }
  cases.push_back({"many_halves", {"4096"}, halves + "\ngraph.return %x1 : [[1]]"});

  // The limit of 9 reaches past the table, where indexes are clamped.
  Ranges ids = {.limit = 9};
  cases.push_back(single("gather", "gather %a, %b", {"7x37", "3x5xi32"}, "3x5x37", ids));
  cases.push_back(single("gather_scalars", "gather %a, %b", {"7", "37xi32"}, "37", ids));
  cases.push_back(single("gather_blocks", "gather %a, %b", {"7x3x7", "4xi32"}, "4x3x7", ids));
  cases.push_back(
      single("scatter_add", "scatter_add %a, %b, %c", {"7x37", "11xi32", "11x37"}, "7x37", ids));
  cases.push_back(single("scatter_add_on_threads", "scatter_add %a, %b, %c",
                         {"300x200", "90xi32", "90x200"}, "300x200", {.limit = 300}));
}

void addReductions(Cases& cases) {
  for (const char* kind : {"sum", "max"}) {
    auto add = [&](const char* name, const char* axes, const char* input, const char* result) {
      cases.push_back(single(StrCat(kind, "_", name),
                             Substitute("reduce $0 %a axes [$1]", kind, axes), {input}, result));
    };
    add("rows", "1", "5x131", "5");
    add("long_rows", "1", "2x2051", "2");
    add("deep_columns", "0", "600x24", "24");
    add("short_rows", "1", "5x1", "5");
    add("columns", "0", "9x131", "131");
    add("wide_columns", "0", "11x4200", "4200");
    add("middle", "1", "3x5x33", "3x33");
    add("ends", "0, 2", "3x5x33", "5");
    add("all", "0, 1, 2", "3x5x33", "");
  }
  cases.push_back({"max_of_sums", {"3x5x7"}, R"(
    %sums = graph.reduce sum %a axes [2] : ([[3x5x7]]) -> [[3x5]]
    %x = graph.tanh %sums : [[3x5]]
    %r = graph.reduce max %x axes [1] : ([[3x5]]) -> [[3]]
    graph.return %r : [[3]])"});
  std::string weights = "%a scale %b shift %c epsilon 1.0e-5";
  cases.push_back(
      single("layer_norm", "normalize centered " + weights, {"7x131", "131", "131"}, "7x131"));
  cases.push_back(
      single("bare_layer_norm", "normalize centered %a epsilon 0.25", {"2x3x32"}, "2x3x32"));
  cases.push_back(
      single("rms_norm", "normalize %a scale %b epsilon 1.0e-6", {"7x45", "45"}, "7x45"));
  cases.push_back(
      single("norm_of_one_row", "normalize centered " + weights, {"45", "45", "45"}, "45"));
}

void addMatmuls(Cases& cases) {
  struct Size {
    int m, n, k;
  };
  // Each passes another edge: of a tile, a strip, a block of columns, the depth, a run of strips.
  for (auto [m, n, k] : {Size{1, 1, 1},
                         {1, 139, 37},
                         {5, 3, 2},
                         {53, 37, 19},
                         {7, 530, 9},
                         {12, 96, 5},
                         {13, 21, 523},
                         {1130, 5, 270},
                         {29, 410, 530}}) {
    std::string size = Substitute("$0x$1x$2", m, n, k);
    auto shape = [](int rows, int columns) { return StrCat(rows, "x", columns); };
    cases.push_back(
        single("matmul_" + size, "matmul %a, %b", {shape(m, k), shape(k, n)}, shape(m, n)));
    cases.push_back({"matmul_transposed_" + size,
                     {shape(k, m), shape(n, k)},
                     Substitute(R"(
      %x = graph.transpose %a axes [1, 0] : ([[$2x$0]]) -> [[$0x$2]]
      %y = graph.transpose %b axes [1, 0] : ([[$1x$2]]) -> [[$2x$1]]
      %r = graph.matmul %x, %y : ([[$0x$2]], [[$2x$1]]) -> [[$0x$1]]
      graph.return %r : [[$0x$1]])",
                                m, n, k)});
  }
  cases.push_back(single("matmul_batched", "matmul %a, %b", {"2x3x7x9", "2x3x9x18"}, "2x3x7x18"));
  cases.push_back(single("matmul_batched_rows", "matmul %a, %b", {"3x1x9", "3x9x18"}, "3x1x18"));
  cases.push_back({"matmul_reversed", {"2x7x8", "2x8x16"}, R"(
    %x = graph.reverse %a axis 0 : ([[2x7x8]]) -> [[2x7x8]]
    %y = graph.reverse %b axis 1 : ([[2x8x16]]) -> [[2x8x16]]
    %r = graph.matmul %x, %y : ([[2x7x8]], [[2x8x16]]) -> [[2x7x16]]
    graph.return %r : [[2x7x16]])"});
  cases.push_back({"matmul_strided", {"7x9x2", "9"}, R"(
    %x = graph.transpose %a axes [2, 0, 1] : ([[7x9x2]]) -> [[2x7x9]]
    %y = graph.broadcast %b axes [1] : ([[9]]) -> [[2x9x18]]
    %r = graph.matmul %x, %y : ([[2x7x9]], [[2x9x18]]) -> [[2x7x18]]
    graph.return %r : [[2x7x18]])"});
  cases.push_back({"matmul_epilogue", {"53x300", "300x45", "45", "53x45"}, R"(
    %residual = graph.tanh %d : [[53x45]]
    %p = graph.matmul %a, %b : ([[53x300]], [[300x45]]) -> [[53x45]]
    %bias = graph.broadcast %c axes [1] : ([[45]]) -> [[53x45]]
    %y = graph.add %p, %bias : [[53x45]]
    %z = graph.dropout %y, %stream rate 0.3 : ([[53x45]], [[4xi32]]) -> [[53x45]]
    %r = graph.add %residual, %z : [[53x45]]
    graph.return %r : [[53x45]])"});
}

void addLibraryEpilogue(Cases& cases) {
  cases.push_back({"matmul_plus_scalar", {"6x4", "4x1", ""}, R"(
    %p = graph.matmul %a, %b : ([[6x4]], [[4x1]]) -> [[6x1]]
    %bias = graph.broadcast %c axes [] : ([[]]) -> [[6x1]]
    %y = graph.add %p, %bias : [[6x1]]
    %r = graph.mul %y, %y : [[6x1]]
    graph.return %r : [[6x1]])"});
  cases.push_back({"matmul_plus_one_row", {"1x4", "4x8", "1x8"}, R"(
    %residual = graph.tanh %c : [[1x8]]
    %p = graph.matmul %a, %b : ([[1x4]], [[4x8]]) -> [[1x8]]
    %y = graph.add %p, %residual : [[1x8]]
    %r = graph.mul %y, %y : [[1x8]]
    graph.return %r : [[1x8]])"});
  cases.push_back({"matmul_bias_and_addend", {"24x16", "16x40", "40", "24x40"}, R"(
    %residual = graph.tanh %d : [[24x40]]
    %p = graph.matmul %a, %b : ([[24x16]], [[16x40]]) -> [[24x40]]
    %bias = graph.broadcast %c axes [1] : ([[40]]) -> [[24x40]]
    %y = graph.add %p, %bias : [[24x40]]
    %r = graph.add %residual, %y : [[24x40]]
    %s = graph.mul %r, %r : [[24x40]]
    graph.return %r, %s : [[24x40]], [[24x40]])"});
}

void addRandom(Cases& cases) {
  for (const char* shape : {"3x75", "70x3", "2x2x64", "33"}) {
    cases.push_back({StrCat("dropout_", shape),
                     {shape},
                     Substitute(R"(
      %r = graph.dropout %a, %stream rate 0.4 : ([[$0]], [[4xi32]]) -> [[$0]]
      graph.return %r : [[$0]])",
                                shape)});
  }
  cases.push_back({"dropout_of_later_rows", {"5x75"}, R"(
    %r = graph.dropout %a, %stream rate 0.4 {first_row = 9 : i32} : ([[5x75]], [[4xi32]]) -> [[5x75]]
    graph.return %r : [[5x75]])"});
  cases.push_back({"random_through_views",
                   {},
                   R"(
    %x = graph.random %stream : ([[4xi32]]) -> [[19x42]]
    %y = graph.random %other_stream : ([[4xi32]]) -> [[19x42]]
    %z = graph.random %stream : ([[4xi32]]) -> [[19x42]]
    %t = graph.transpose %x axes [1, 0] : ([[19x42]]) -> [[42x19]]
    %s = graph.slice %y axis 1 from 3 : ([[19x42]]) -> [[19x38]]
    %f = graph.reshape %z : ([[19x42]]) -> [[798]]
    graph.return %t, %s, %f : [[42x19]], [[19x38]], [[798]])",
                   {},
                   false});
}

void addFrozenWeights(Cases& cases) {
  for (int rows : {1, 9}) {
    cases.push_back({StrCat("frozen_bf16_layer_", rows),
                     {StrCat(rows, "x24"), "40x24xbf16", "40xbf16"},
                     Substitute(R"(
      %w = graph.convert %b : ([[40x24xbf16]]) -> [[40x24]]
      %t = graph.transpose %w axes [1, 0] : ([[40x24]]) -> [[24x40]]
      %p = graph.matmul %a, %t : ([[$0x24]], [[24x40]]) -> [[$0x40]]
      %v = graph.convert %c : ([[40xbf16]]) -> [[40]]
      %bias = graph.broadcast %v axes [1] : ([[40]]) -> [[$0x40]]
      %r = graph.add %p, %bias : [[$0x40]]
      graph.return %r : [[$0x40]])",
                                rows)});
  }
  cases.push_back({"frozen_bf16_tied_embedding",
                   {"9x8", "43x8xbf16", "9xi32"},
                   R"(
    %w = graph.convert %b : ([[43x8xbf16]]) -> [[43x8]]
    %e = graph.gather %w, %c : ([[43x8]], [[9xi32]]) -> [[9x8]]
    %x = graph.mul %e, %a : [[9x8]]
    %r = graph.linear_cross_entropy %x, %w, %c : ([[9x8]], [[43x8]], [[9xi32]]) -> [[9]]
    graph.return %r : [[9]])",
                   {.limit = 43}});
}

/// ranks_test.cc has them on several ranks.
void addCollectives(Cases& cases) {
  cases.push_back({"collectives_of_one_rank", {"5x3"}, R"(
    %s = graph.all_reduce %a across dp : ([[5x3]]) -> [[5x3]]
    %f = graph.fan_out %s across dp : ([[5x3]]) -> [[5x3]]
    %p = graph.reduce_scatter %f across tp : ([[5x3]]) -> [[5x3]]
    %g = graph.all_gather %p across tp : ([[5x3]]) -> [[5x3]]
    %o = graph.own_part %g across fsdp : ([[5x3]]) -> [[5x3]]
    %r = graph.broadcast_first %o across fsdp : ([[5x3]]) -> [[5x3]]
    %rank = graph.rank across dp_fsdp_tp : tensor<i32>
    %zero = graph.convert %rank : (tensor<i32>) -> [[]]
    %still = graph.detach %zero : [[]]
    graph.return %r, %still : [[5x3]], [[]])"});
}

void addLosses(Cases& cases) {
  // A third of the labels are negative, and so ignored.
  std::string loss = R"(
    %shift = graph.constant 4.0 : [[$0xi32]]
    %labels = graph.sub %c, %shift : [[$0xi32]]
    %r = graph.linear_cross_entropy %a, %b, %labels : ([[$0x$1]], [[$2x$1]], [[$0xi32]]) -> [[$0]]
  )";
  auto add = [&](const char* name, int rows, int width, int classes, const char* end) {
    cases.push_back({name,
                     {StrCat(rows, "x", width), StrCat(classes, "x", width), StrCat(rows, "xi32")},
                     Substitute(loss + end, rows, width, classes),
                     {.limit = 12}});
  };
  add("cross_entropy", 21, 10, 43, "graph.return %r : [[$0]]");
  add("cross_entropy_in_chunks", 21, 8, 43, "graph.return %r : [[$0]]");
  cases.back().passes = "chunk-loss{max-bytes=1 min-rows=8 class-multiple=16}";
  add("cross_entropy_of_many_classes", 3, 2, 9000, "graph.return %r : [[$0]]");
  add("cross_entropy_squared", 9, 5, 11,
      "%s = graph.mul %r, %r : [[$0]]\ngraph.return %s : [[$0]]");
  cases.push_back({"cross_entropy_with_bias_and_z_loss",
                   {"21x8", "43x8", "21xi32", "43"},
                   R"(
    %shift = graph.constant 4.0 : [[21xi32]]
    %labels = graph.sub %c, %shift : [[21xi32]]
    %r = graph.linear_cross_entropy %a, %b, %labels, %d {z_weight = 0.125}
        : ([[21x8]], [[43x8]], [[21xi32]], [[43]]) -> [[21]]
    graph.return %r : [[21]])",
                   {.limit = 12}});
  cases.back().passes = "chunk-loss{max-bytes=1 min-rows=8 class-multiple=16}";
}

}  // namespace

OpCase single(const std::string& name, const std::string& op, std::vector<std::string> inputs,
              const std::string& result, Ranges ranges) {
  std::string types;
  for (const std::string& input : inputs)
    types += StrCat(types.empty() ? "" : ", ", "[[", input, "]]");
  return {name, std::move(inputs),
          Substitute("%r = graph.$0 : ($1) -> [[$2]]\ngraph.return %r : [[$2]]", op, types, result),
          ranges};
}

Graph OpCase::graph() const {
  std::string variables = "graph.variable setting @reprise.random_key : [[3xi32]]\n";
  std::string loads = R"(
    %key = graph.load @reprise.random_key : [[3xi32]]
    %stream = graph.stream %key site 0 : ([[3xi32]]) -> [[4xi32]]
    %other_stream = graph.stream %key site 5 : ([[3xi32]]) -> [[4xi32]]
  )";
  std::string letter = "a";
  for (const std::string& type : inputs) {
    const char* kind = type.find('i') == std::string::npos ? "parameter" : "input";
    variables += Substitute("graph.variable $0 @$1 : [[$2]]$3\n", kind, letter, type,
                            type.ends_with("bf16") ? " {frozen}" : "");
    loads += Substitute("%$0 = graph.load @$0 : [[$1]]\n", letter, type);
    ++letter[0];
  }
  return Graph(StrCat(variables, "graph.entry @train {", loads, body, "\n}"));
}

std::vector<OpCase> opCases() {
  Cases cases;
  for (auto* add :
       {addElementwise, addMovement, addReductions, addMatmuls, addLibraryEpilogue, addRandom,
        addAttention, addFrozenWeights, addCollectives, addLosses, addConvolutional}) {
    add(cases);
  }
  return cases;
}

}  // namespace reprise::test
