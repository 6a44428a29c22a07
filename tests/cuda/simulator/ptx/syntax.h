// PTX as it is written. All names point into the text that was parsed.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "tests/cuda/simulator/ptx/types.h"

namespace reprise::simulator::syntax {

struct Operand {
  enum class Form : uint8_t {
    kName,     // name or name+value
    kNegated,  // !name
    kInteger,  // value
    kF32,      // the bits in value
    kF64,      // the bits in value
    kAddress,  // [name+value], where either may be missing
    kVector,   // {elements}
    kPair,     // elements[0]|elements[1]
  };

  Form form = Form::kName;
  std::string_view name;
  uint64_t value = 0;
  std::vector<Operand> elements;
};

struct Statement {
  uint32_t line = 0;
  uint32_t scope = 0;
  /// Empty if the statement is unconditional.
  std::string_view guard;
  bool guard_negated = false;
  /// With its modifiers, as in `ld.global.f32`.
  std::string_view opcode;
  std::vector<Operand> operands;
};

struct Variable {
  std::string_view name;
  Space space = Space::kGeneric;
  uint32_t alignment_bytes = 1;
  /// Zero for the extern array that stands for dynamic shared memory.
  uint64_t bytes = 0;
  std::vector<uint8_t> initializer;
};

struct RegisterSet {
  Type type;
  /// The N of `%r<N>`, or zero for a single register.
  uint32_t count = 0;
};

/// A pair of braces. Scope 0 is the kernel's body, and its own parent.
struct Scope {
  uint32_t parent = 0;
  std::map<std::string_view, RegisterSet> registers;
  /// The index of the statement that each precedes.
  std::map<std::string_view, uint32_t> labels;
  std::map<std::string_view, std::vector<std::string_view>> branch_tables;
};

struct Entry {
  std::string_view name;
  std::vector<Variable> parameters;
  std::vector<Variable> variables;
  /// `.maxntid` and `.reqntid`, or empty.
  std::vector<uint32_t> max_block;
  std::vector<uint32_t> required_block;
  std::vector<Scope> scopes;
  std::vector<Statement> statements;
};

struct Module {
  /// Both are 10 * major + minor.
  int version = 0;
  int architecture = 0;
  /// A target such as `sm_90a`, which no other architecture runs.
  bool architecture_specific = false;
  std::vector<Variable> variables;
  std::vector<Entry> entries;
};

/// Faults with CUDA_ERROR_INVALID_PTX.
Module parse(std::string_view text);

}  // namespace reprise::simulator::syntax
