#include "tests/compiler/random_steps.h"

#include <random>

#include "absl/strings/substitute.h"

#include "runtime/format/settings.h"

namespace reprise::test {
namespace {

using absl::Substitute;

/// Writes a model over square matrices, in which any value may feed any later op. Weights are
/// shared, multiplied by each other and left unused; some are frozen; and a buffer is updated.
class RandomModel {
 public:
  RandomModel(uint32_t seed, int size) : random_(seed), size_(size) {
    for (int i = 0; i < 5; ++i) {
      const char* kind = i == 0 || pick(4) > 0 ? "parameter" : "buffer";
      variables_ += Substitute("graph.variable $0 @w$1 : !m\n", kind, i);
      define(Substitute("graph.load @w$0 : !m", i));
    }
    for (int i = 0; i < 16; ++i) addOp();
  }

  Graph graph() const {
    std::string last = Substitute("%v$0", values_ - 1);
    return Graph(Substitute(R"(
      !m = [[$0x$0]]
      !v = [[$0]]
      !heads = [[1x$0x1x$0]]
      $1
      graph.variable buffer @running : !m
      graph.variable input @ids : [[$0xi32]]
      graph.variable setting @reprise.random_key : [[3xi32]]
      graph.entry @train {
        %ids = graph.load @ids : [[$0xi32]]
        %key = graph.load @reprise.random_key : [[3xi32]]
        $2
        %old = graph.load @running : !m
        %new = graph.add %old, %v7 : !m
        graph.store @running, %new : !m
        %x = graph.add $3, %old : !m
        %losses = graph.linear_cross_entropy %x, %v0, %ids : (!m, !m, [[$0xi32]]) -> !v
        %loss = graph.reduce sum %losses axes [0] : (!v) -> [[]]
        graph.return %loss : [[]]
      })",
                            size_, variables_, body_, last));
  }

 private:
  int pick(int count) { return static_cast<int>(random_() % count); }

  std::string define(const std::string& op) {
    body_ += Substitute("%v$0 = $1\n", values_, op);
    return Substitute("%v$0", values_++);
  }

  std::string helper(const std::string& op, const char* suffix = "") {
    body_ += Substitute("%h$0$1 = $2\n", helpers_, suffix, op);
    return Substitute("%h$0", helpers_++);
  }

  void addOp() {
    std::string x = Substitute("%v$0", values_ - 1);
    std::string y = Substitute("%v$0", pick(values_));
    if (pick(2) == 0) std::swap(x, y);
    switch (pick(10)) {
      case 0:
        define(Substitute("graph.add $0, $1 : !m", x, y));
        break;
      case 1:
        define(Substitute("graph.mul $0, $1 : !m", x, helper("graph.tanh " + y + " : !m")));
        break;
      case 2:
      case 3:
        define(Substitute("graph.normalize centered $0 epsilon 1.0 : (!m) -> !m",
                          helper(Substitute("graph.matmul $0, $1 : (!m, !m) -> !m", x, y))));
        break;
      case 4:
        define(Substitute("graph.sub $0, $1 : !m", x,
                          helper("graph.transpose " + y + " axes [1, 0] : (!m) -> !m")));
        break;
      case 5:
        define(Substitute("graph.gelu tanh %v$0 : !m", values_ - 1));
        break;
      case 6:
        addDropout();
        break;
      case 7:
        addReduction(x, y);
        break;
      case 8:
        define(Substitute(
            "graph.add $0, $1 : !m", x,
            helper(Substitute("graph.gather $0, %ids : (!m, [[$1xi32]]) -> !m", y, size_))));
        break;
      default:
        addAttention(x, y);
    }
  }

  void addDropout() {
    std::string stream =
        helper(Substitute("graph.stream %key site $0 : ([[3xi32]]) -> [[4xi32]]", values_));
    define(
        Substitute("graph.dropout %v$0, $1 rate 0.2 : (!m, [[4xi32]]) -> !m", values_ - 1, stream));
  }

  void addReduction(const std::string& x, const std::string& y) {
    std::string sums = helper(Substitute("graph.reduce sum $0 axes [$1] : (!m) -> !v", y, pick(2)));
    std::string small = helper("graph.tanh " + sums + " : !v");
    define(Substitute(
        "graph.add $0, $1 : !m", x,
        helper(Substitute("graph.broadcast $0 axes [$1] : (!v) -> !m", small, pick(2)))));
  }

  void addAttention(const std::string& x, const std::string& y) {
    std::string query = helper("graph.reshape " + x + " : (!m) -> !heads");
    std::string key = helper("graph.reshape " + y + " : (!m) -> !heads");
    std::string both = helper(Substitute("graph.attention $0, $1, $0 {causal, scale = 0.1} "
                                         ": (!heads, !heads, !heads) -> (!heads, [[1x1x$2]])",
                                         query, key, size_),
                              ":2");
    define("graph.reshape " + both + "#0 : (!heads) -> !m");
  }

  std::mt19937 random_;
  int size_;
  int values_ = 0;
  int helpers_ = 0;
  std::string variables_;
  std::string body_;
};

}  // namespace

void expectEveryPlanToAgree(uint32_t seed, CompileOptions options) {
  // On tensor cores attention rounds its weights too, which the interpreter does not, and these
  // graphs amplify any difference. Heads of 19 do not reach them.
  bool may_use_tensor_cores = options.precision == "bf16" && options.target == "cuda";
  int size = seed / 2 % 2 == 0 || may_use_tensor_cores ? 19 : 32;
  auto make_step = [&] {
    return std::move(
        RandomModel(seed, size)
            .graph()
            .run(Substitute("autodiff, clip-gradients{max-norm=$0}, apply-optimizer{optimizer=$1}",
                            seed % 3 == 0 ? 1 : 0, seed % 2 == 0 ? "sgd" : "adamw")));
  };
  Graph graph = make_step();
  Tensors variables = randomVariables(graph, seed, {.limit = 19});
  for (auto& [name, elements] : variables) {
    // Rates and second moments must be positive.
    if (!name.starts_with("reprise.") || name == format::kRandomKey) continue;
    for (double& x : elements) x = static_cast<float>(0.5 + x / 4);
  }

  options.max_threads = 2;
  options.recompute = "none";
  schema::ProgramT roomy = graph.compile(options);
  Tensors reference = runPoisoned(roomy, variables);
  Tensors expected = make_step().roundLike(options).interpret(variables);
  for (const auto& [name, elements] : variables) expected.try_emplace(name, elements);
  EXPECT_TRUE(areClose(reference, expected, options.precision == "bf16" ? 2e-2 : 1e-4));

  options.recompute = "auto";
  for (bool keeps_order : {false, true}) {
    options.keeps_order = keeps_order;
    options.budget_bytes.reset();
    options.plans_only = true;
    options.budget_bytes = graph.compile(options).summary->min_budget_bytes;
    options.plans_only = false;
    schema::ProgramT tight = graph.compile(options);
    EXPECT_LE(tight.peak_bytes, *options.budget_bytes);
    EXPECT_TRUE(areClose(runPoisoned(tight, variables, 2), reference, 0));
    EXPECT_LT(tight.peak_bytes, roomy.peak_bytes);
    // With a free order, reordering alone can reach the floor.
    if (keeps_order) EXPECT_GT(tight.summary->recompute_overhead, 0);
  }
}

}  // namespace reprise::test
