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
  /// The types of %a, %b, ..., such as "4x8" or "4xi32". Those of f32 are parameters.
  std::vector<std::string> inputs;
  /// Ops that end in `graph.return`. They may use %stream and %other_stream.
  std::string body;
  Ranges ranges;
  bool has_gradient = true;

  Graph graph() const;
};

inline void PrintTo(const OpCase& op_case, std::ostream* out) { *out << op_case.name; }

std::vector<OpCase> opCases();

}  // namespace reprise::test
