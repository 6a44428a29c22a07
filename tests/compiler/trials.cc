#include "runtime/format/settings.h"
#include "tests/compiler/op_cases.h"

namespace reprise::test {

std::string Trial::name() const {
  return op_case.name + (is_backward ? "_backward" : "") + (is_bf16 ? "_bf16" : "");
}

Graph Trial::graph() const {
  Graph graph = op_case.graph();
  if (is_bf16) graph.isolate();
  if (is_backward) graph.weighResults().run("autodiff");
  if (!op_case.passes.empty()) graph.run(op_case.passes);
  return std::move(graph.storeResults());
}

CompileOptions Trial::options(const std::string& target) const {
  return {.target = target, .precision = is_bf16 ? "bf16" : "f32", .max_threads = 3};
}

Tensors Trial::variables() const { return randomVariables(graph(), 1, op_case.ranges); }

Tensors Trial::expected(const std::string& target) const {
  Tensors expected = graph().roundLike(options(target)).interpret(variables());
  // That loss is only the way to seed gradients: a sum of random signs, near zero.
  expected.erase(std::string(format::kLoss));
  return expected;
}

std::vector<Trial> allTrials() {
  std::vector<Trial> trials;
  for (const OpCase& op_case : opCases()) {
    trials.push_back({op_case});
    if (!op_case.has_gradient) continue;
    trials.push_back({.op_case = op_case, .is_backward = true});
    trials.push_back({.op_case = op_case, .is_backward = true, .is_bf16 = true});
  }
  return trials;
}

}  // namespace reprise::test
