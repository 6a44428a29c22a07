// Turns statements into instructions, by a rule for each opcode.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>

#include "tests/cuda/simulator/ptx/kernel.h"
#include "tests/cuda/simulator/ptx/symbols.h"
#include "tests/cuda/simulator/ptx/syntax.h"

namespace reprise::simulator {

/// One statement, as its rule sees it. A rule takes the modifiers and operands that it understands,
/// and the statement is refused if any is left over: nothing is ever ignored by accident.
class Decoder {
 public:
  struct Address {
    Register base;
    int64_t offset_bytes;
  };

  Decoder(const syntax::Statement& statement, Symbols& symbols, Kernel& kernel);

  /// Applies the rule for the statement's opcode.
  void decode();

  bool take(std::string_view modifier);
  /// The position in `modifiers` of the one that is present.
  std::optional<uint32_t> takeAny(std::initializer_list<std::string_view> modifiers);
  uint32_t takeOne(std::initializer_list<std::string_view> modifiers);
  void require(std::initializer_list<std::string_view> modifiers);
  std::optional<Rounding> takeRounding();
  /// The first type that is left.
  Type takeType();
  Space takeSpace();

  // Operands are taken from left to right.
  bool hasOperand() const { return next_operand_ < statement_.operands.size(); }
  bool atVector() const;
  bool atPredicate() const;
  Register result();
  /// `a|b`, where a missing second result is the sink.
  std::array<Register, 2> resultPair();
  /// `type` decides the bits of a floating-point literal.
  Register source(Type type = kU64);
  /// A vector's elements, or a scalar. A count of zero accepts any.
  std::vector<Register> results(size_t count);
  std::vector<Register> sources(size_t count, Type type);
  /// A source that never emits an instruction, so that it may be taken after `emit`.
  Register memberMask();
  uint64_t immediate();
  Address address();
  /// The statements that the operand, a label or a table of them, leads to.
  uint32_t label();
  std::vector<uint32_t> branchTable();

  Register constant(uint64_t value) { return symbols_.constant(value); }
  Register temporary() { return symbols_.temporary(); }

  /// Appends an instruction under the statement's guard. The reference lasts until the next one.
  Instruction& emit(Handler handler, std::span<const Register> operands);
  Instruction& emit(Handler handler, std::initializer_list<Register> operands = {}) {
    return emit(handler, std::span(operands.begin(), operands.size()));
  }
  /// Takes one result and `arity` sources.
  Instruction& emitOperation(Handler handler, int arity, Type type = kU64);

  /// Notes the width of an access, since the narrowest sets the grain of race detection.
  void noteAccess(Space space, uint32_t bytes);

  [[noreturn]] void refuse(std::string_view reason = "") const;

 private:
  const syntax::Operand& nextOperand();
  std::span<const syntax::Operand> nextElements(size_t count);
  Register resultFrom(const syntax::Operand& operand);
  Register sourceFrom(const syntax::Operand& operand, Type type);

  const syntax::Statement& statement_;
  Symbols& symbols_;
  Kernel& kernel_;
  std::string_view name_;
  std::vector<std::string_view> modifiers_;
  size_t next_operand_ = 0;
};

struct Rule {
  std::string_view name;
  void (*decode)(Decoder&);
};

// The instruction set. Where integers and floats share an opcode, its last type decides.
std::span<const Rule> integerRules();
std::span<const Rule> floatRules();
std::span<const Rule> moveRules();
std::span<const Rule> memoryRules();
std::span<const Rule> controlRules();
std::span<const Rule> warpRules();

/// Faults with CUDA_ERROR_INVALID_PTX.
Kernel decodeKernel(const syntax::Module& module, const syntax::Entry& entry,
                    const GlobalAddresses& globals);

}  // namespace reprise::simulator
