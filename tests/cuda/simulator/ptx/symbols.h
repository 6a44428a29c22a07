// Gives registers to the names and numbers that a kernel uses, and lays out its variables.
#pragma once

#include <map>
#include <utility>

#include "tests/cuda/simulator/ptx/kernel.h"
#include "tests/cuda/simulator/ptx/syntax.h"

namespace reprise::simulator {

/// The addresses of a module's `.global` and `.const` variables.
using GlobalAddresses = std::map<std::string_view, uint64_t>;

/// Everything is allotted at its first use, so a kernel pays only for what it mentions.
class Symbols {
 public:
  Symbols(const syntax::Module& module, const syntax::Entry& entry, const GlobalAddresses& globals,
          Kernel& kernel);

  /// A declared register, or kNoRegister. One of 128 bits also owns the next index.
  Register findRegister(std::string_view name, uint32_t scope);
  bool isPredicate(std::string_view name, uint32_t scope) const;
  /// A declared or special register, or one that holds a variable's address in its own space.
  Register value(std::string_view name, uint32_t scope);
  Register constant(uint64_t value);
  Register temporary() { return kernel_.registers++; }

  /// The index of the statement at a label.
  uint32_t label(std::string_view name, uint32_t scope) const;
  const std::vector<std::string_view>& branchTable(std::string_view name, uint32_t scope) const;

  /// Places dynamic shared memory, after all the static arrays that were used.
  void finish();

 private:
  Register addressOf(const syntax::Variable& variable);

  const syntax::Module& module_;
  const syntax::Entry& entry_;
  const GlobalAddresses& globals_;
  Kernel& kernel_;
  std::map<std::pair<uint32_t, std::string_view>, Register> registers_;
  std::map<uint64_t, Register> constants_;
  std::map<std::string_view, Register> addresses_;
  Register dynamic_shared_ = kNoRegister;
  uint32_t dynamic_alignment_bytes_ = 1;
};

}  // namespace reprise::simulator
