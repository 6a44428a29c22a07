#include <algorithm>
#include <iterator>
#include <numeric>
#include <set>

#include "runtime/cpu/features.h"
#include "tests/compiler/op_cases.h"

namespace reprise::test {
namespace {

constexpr double kF64Tolerance = 1e-11;

/// The host's instructions with another CPU's vectors and tiles. LLVM splits vectors that are too
/// wide, so every machine can run every target's loops.
cpu::Target shapedLike(const char* name) {
  cpu::Target target = hostTarget();
  cpu::Target other = cpu::Target::parse(name).value();
  target.lanes = other.lanes;
  target.registers = other.registers;
  return target;
}

/// One that spells out the dot instruction, and one that uses it if the host can.
std::vector<cpu::Target> targetsWithPairs() {
  std::vector<cpu::Target> targets = {shapedLike("cpu:x86-64-v4")};
  targets.front().multiplies_pairs = true;
  if (std::ranges::count(runtime::hostCpu().features, "avx512bf16") > 0) {
    targets.push_back(cpu::Target::parse("cpu:x86-64-v4-bf16").value());
  }
  return targets;
}

class OpTest : public ::testing::TestWithParam<OpCase> {
 protected:
  Graph forward() const { return Trial{GetParam()}.graph(); }
  Tensors variablesFor(const Graph& graph) const {
    return randomVariables(graph, 1, GetParam().ranges);
  }
};

class GradientTest : public OpTest {};
class CpuTest : public ::testing::TestWithParam<Trial> {};

TEST_P(CpuTest, MatchesInterpreter) {
  const Trial& trial = GetParam();
  std::vector<cpu::Target> targets = {hostTarget()};
  if (!trial.is_backward) targets.push_back(shapedLike("cpu:arm64"));
  if (trial.is_backward && !trial.is_bf16) {
    targets.insert(targets.end(), {shapedLike("cpu:x86-64"), shapedLike("cpu:x86-64-v4")});
  }
  if (trial.is_bf16 && std::ranges::count(trial.graph().opNames(), "graph.matmul") > 0) {
    std::ranges::copy(targetsWithPairs(), std::back_inserter(targets));
  }
  Tensors variables = trial.variables();
  Tensors expected = trial.expected("cpu");
  for (const cpu::Target& target : targets) {
    SCOPED_TRACE(target.lanes);
    schema::ProgramT program = trial.graph().compile(target, trial.options("cpu"));
    Tensors actual = runPoisoned(program, variables, 1);
    EXPECT_TRUE(areClose(actual, expected, trial.tolerance()));
    EXPECT_TRUE(areClose(runPoisoned(program, variables, 3), actual, 0));
  }
}

TEST_P(OpTest, LoweringKeepsTheMeaning) {
  Tensors variables = variablesFor(forward());
  Graph lowered = forward();
  lowered.run("chunk-loss{max-bytes=1 min-rows=8}, decompose{attention=true}, fuse");
  EXPECT_TRUE(
      areClose(lowered.interpret(variables), forward().interpret(variables), kF64Tolerance));
}

TEST_P(GradientTest, MatchesFiniteDifferences) {
  Graph graph = Trial{.op_case = GetParam(), .is_backward = true}.graph();
  Graph loss = std::move(GetParam().graph().weighResults().storeResults());
  Tensors variables = variablesFor(graph);
  Tensors directions = randomVariables(graph, 2);
  Tensors gradients = graph.interpret(variables);

  for (const Declaration& parameter : graph.loaded()) {
    if (!parameter.is_parameter) continue;
    const std::vector<double>& direction = directions[parameter.name];
    auto loss_at = [&](double distance) {
      Tensors moved = variables;
      for (size_t i = 0; i < direction.size(); ++i) {
        moved[parameter.name][i] += distance * direction[i];
      }
      return loss.interpret(moved).at("result0")[0];
    };
    constexpr double kStep = 1e-6;
    double slope = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
    const std::vector<double>& gradient = gradients.at("gradient." + parameter.name);
    EXPECT_NEAR(std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0), slope,
                1e-6 * (1 + std::abs(slope)))
        << parameter.name;
  }
}

TEST(OpCases, CoverEveryOp) {
  std::set<std::string> covered = {"graph.gradient"};
  for (const OpCase& op_case : opCases()) {
    Graph graph = op_case.graph();
    auto note_ops = [&] {
      for (const std::string& name : graph.opNames()) covered.insert(name);
    };
    if (op_case.has_gradient) graph.weighResults().run("autodiff");
    note_ops();
    graph.storeResults().run("chunk-loss, decompose, fuse");
    note_ops();
  }
  for (const std::string& name : allOpNames()) EXPECT_TRUE(covered.contains(name)) << name;
}

std::vector<OpCase> casesWithGradients() {
  std::vector<OpCase> cases = opCases();
  std::erase_if(cases, [](const OpCase& op_case) { return !op_case.has_gradient; });
  return cases;
}

/// Products that only a CPU treats specially, and only with the widest vectors.
std::vector<Trial> packingTrials() {
  std::vector<Trial> trials;
  for (const OpCase& op_case :
       {single("unpacked_right", "matmul %a, %b", {"11x271", "271x240"}, "11x240"),
        single("rows_a_page_apart", "matmul %a, %b", {"7x1024", "1024x48"}, "7x48"),
        single("wide_blocks", "matmul %a, %b", {"3x8200", "8200x400"}, "3x400")}) {
    trials.push_back({.op_case = op_case, .is_backward = true});
    trials.push_back({.op_case = op_case, .is_backward = true, .is_bf16 = true});
  }
  return trials;
}

INSTANTIATE_TEST_SUITE_P(Ops, CpuTest, ::testing::ValuesIn(allTrials()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Packing, CpuTest, ::testing::ValuesIn(packingTrials()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Ops, OpTest, ::testing::ValuesIn(opCases()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Ops, GradientTest, ::testing::ValuesIn(casesWithGradients()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace reprise::test
