// Lets tests drive the interpreter and the compiler without including MLIR. Every failure here is a
// fault of the test or of the product, and throws.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compiler/cpu/target.h"
#include "compiler/options.h"
#include "runtime/format/program_generated.h"

namespace reprise::test {

using Tensors = std::map<std::string, std::vector<double>>;

struct Declaration {
  std::string name;
  int64_t elements = 0;
  bool is_float = true;
  bool is_bf16 = false;
  /// And not frozen.
  bool is_parameter = false;
};

/// A module of the graph dialect.
class Graph {
 public:
  /// In `text`, `[[4x8]]` is short for `tensor<4x8xf32>`, `[[]]` for `tensor<f32>`, and `[[4xi32]]`
  /// for `tensor<4xi32>`.
  explicit Graph(const std::string& text);
  Graph(Graph&&) noexcept;
  ~Graph();

  /// Runs passes, spelled as for `reprise-opt --pass-pipeline`.
  Graph& run(const std::string& passes);
  /// Stores what the entry returns as "result0", ..., and each gradient as "gradient.NAME".
  Graph& storeResults();
  /// Makes the entry return a loss: its f32 results, weighted by new buffers and summed.
  Graph& weighResults();

  /// Passes each f32 input and result through a kernel of its own, so that `narrow` finds them all
  /// in memory between kernels.
  Graph& isolate();

  /// Lowers as far as the passes that decide where bf16 is rounded, if the options ask for it.
  /// Rounding can change which element is a maximum, so the interpreter has to round too.
  Graph& roundLike(const CompileOptions& options);

  /// The variables that the entry loads.
  std::vector<Declaration> loaded() const;
  std::vector<std::string> opNames() const;

  /// What the entry stores.
  Tensors interpret(const Tensors& variables) const;
  /// Compiles a copy of the entry as it stands, with no training passes.
  schema::ProgramT compile(const cpu::Target& target, const CompileOptions& options = {}) const;
  /// For the target that the options name.
  schema::ProgramT compile(const CompileOptions& options) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Every op that the graph dialect defines.
std::vector<std::string> allOpNames();

}  // namespace reprise::test
