// One table of small graphs. It drives the comparison of each back end with the interpreter, the
// gradient checks, and the checks of decompositions.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "tests/compiler/execution.h"

namespace reprise::test {

struct OpCase {
  std::string name;
  /// The types of %a, %b, ..., such as "4x8" or "4xi32". Floats are parameters, frozen if of bf16.
  std::vector<std::string> inputs;
  /// Ops that end in `graph.return`. They may use %stream and %other_stream.
  std::string body;
  Ranges ranges;
  bool has_gradient = true;
  /// Run before compiling, to reach code that only large sizes would.
  std::string passes;

  Graph graph() const;
};

inline void PrintTo(const OpCase& op_case, std::ostream* out) { *out << op_case.name; }

std::vector<OpCase> opCases();

/// A case of one op, `%r = graph.OP : (inputs) -> result`.
OpCase single(const std::string& name, const std::string& op, std::vector<std::string> inputs,
              const std::string& result, Ranges ranges = {});
// The parts of the table that have files of their own.
void addAttention(std::vector<OpCase>& cases);
void addConvolutional(std::vector<OpCase>& cases);

/// One way to run a case, with what the interpreter makes of it.
struct Trial {
  /// "matmul_backward_bf16".
  std::string name() const;
  Graph graph() const;
  CompileOptions options(const std::string& target) const;
  Tensors variables() const;
  Tensors expected(const std::string& target) const;
  /// Relative to each tensor's largest element: about a hundred roundings of f32, or five of bf16.
  double tolerance() const { return is_bf16 ? 2e-2 : 1e-5; }

  OpCase op_case;
  bool is_backward = false;
  bool is_bf16 = false;
};

inline void PrintTo(const Trial& trial, std::ostream* out) { *out << trial.name(); }

/// Each case forward and backward in f32, and its gradient in bf16.
std::vector<Trial> allTrials();

}  // namespace reprise::test
