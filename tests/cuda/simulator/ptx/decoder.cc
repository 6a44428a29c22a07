#include "tests/cuda/simulator/ptx/decoder.h"

#include <algorithm>

#include "tests/cuda/simulator/fault.h"
#include "tests/cuda/simulator/instructions/lanewise.h"

namespace reprise::simulator {
namespace {

using Form = syntax::Operand::Form;

const Rule* findRule(std::string_view name, bool is_float) {
  for (const std::span<const Rule> rules : {is_float ? floatRules() : integerRules(), moveRules(),
                                            memoryRules(), controlRules(), warpRules()}) {
    const auto found = std::ranges::find(rules, name, &Rule::name);
    if (found != rules.end()) return &*found;
  }
  return nullptr;
}

/// Removes the first modifier that `parse` knows.
template <typename Value>
std::optional<Value> takeFirst(std::vector<std::string_view>& modifiers,
                               std::optional<Value> (*parse)(std::string_view)) {
  for (auto modifier = modifiers.begin(); modifier != modifiers.end(); ++modifier) {
    if (const std::optional<Value> value = parse(*modifier)) {
      modifiers.erase(modifier);
      return value;
    }
  }
  return std::nullopt;
}

void setBlockLimits(const syntax::Entry& entry, Kernel& kernel) {
  const bool is_required = !entry.required_block.empty();
  std::vector<uint32_t> extents = is_required ? entry.required_block : entry.max_block;
  if (extents.empty()) return;
  extents.resize(3, 1);
  kernel.max_threads = std::min(kMaxBlockThreads, extents[0] * extents[1] * extents[2]);
  if (is_required) kernel.required_block = {extents[0], extents[1], extents[2]};
}

}  // namespace

Decoder::Decoder(const syntax::Statement& statement, Symbols& symbols, Kernel& kernel)
    : statement_(statement), symbols_(symbols), kernel_(kernel) {
  std::string_view rest = statement.opcode;
  name_ = rest.substr(0, rest.find('.'));
  for (rest.remove_prefix(name_.size()); !rest.empty();) {
    modifiers_.push_back(rest.substr(1, rest.find('.', 1) - 1));
    rest.remove_prefix(1 + modifiers_.back().size());
  }
}

void Decoder::decode() {
  const std::optional<Type> type = modifiers_.empty() ? std::nullopt : typeNamed(modifiers_.back());
  const Rule* rule = findRule(name_, type && type->isFloat());
  if (rule == nullptr) refuse();
  rule->decode(*this);
  if (!modifiers_.empty()) refuse(concat("the modifier .", modifiers_.front()));
  if (hasOperand()) refuse("too many operands");
}

void Decoder::refuse(std::string_view reason) const {
  fail(CUDA_ERROR_INVALID_PTX, "unknown instruction '", statement_.opcode, "'",
       reason.empty() ? "" : ": ", reason);
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

std::optional<uint32_t> Decoder::takeAny(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view& modifier : modifiers) {
    if (take(modifier)) return &modifier - modifiers.begin();
  }
  return std::nullopt;
}

uint32_t Decoder::takeOne(std::initializer_list<std::string_view> modifiers) {
  const std::optional<uint32_t> position = takeAny(modifiers);
  if (!position) refuse(concat("expected a modifier such as .", *modifiers.begin()));
  return *position;
}

void Decoder::require(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view modifier : modifiers) takeOne({modifier});
}

std::optional<Rounding> Decoder::takeRounding() {
  const std::optional<uint32_t> position = takeAny({"rn", "rz", "rm", "rp"});
  return position ? std::optional(static_cast<Rounding>(*position)) : std::nullopt;
}

Type Decoder::takeType() {
  const std::optional<Type> type = takeFirst(modifiers_, typeNamed);
  if (!type) refuse("expected a type");
  return *type;
}

Space Decoder::takeSpace() { return takeFirst(modifiers_, spaceNamed).value_or(Space::kGeneric); }

const syntax::Operand& Decoder::nextOperand() {
  if (!hasOperand()) refuse("too few operands");
  return statement_.operands[next_operand_++];
}

bool Decoder::atVector() const {
  return hasOperand() && statement_.operands[next_operand_].form == Form::kVector;
}

bool Decoder::atPredicate() const {
  return hasOperand() &&
         symbols_.isPredicate(statement_.operands[next_operand_].name, statement_.scope);
}

std::span<const syntax::Operand> Decoder::nextElements(size_t count) {
  const syntax::Operand& operand = nextOperand();
  const auto elements =
      operand.form == Form::kVector ? std::span(operand.elements) : std::span(&operand, 1);
  if (count != 0 && elements.size() != count) refuse(concat("expected a vector of ", count));
  return elements;
}

Register Decoder::resultFrom(const syntax::Operand& operand) {
  if (operand.name == "_") return kSink;
  const Register result = operand.form == Form::kName
                              ? symbols_.findRegister(operand.name, statement_.scope)
                              : kNoRegister;
  if (result == kNoRegister) refuse("its result is not a declared register");
  return result;
}

Register Decoder::sourceFrom(const syntax::Operand& operand, Type type) {
  switch (operand.form) {
    case Form::kInteger:
      return constant(operand.value);
    case Form::kF32:
    case Form::kF64: {
      const Type written = operand.form == Form::kF32 ? kF32 : kF64;
      const bool converts = type.isFloat() && type != written;
      return constant(converts ? narrow(widen(operand.value, written), type) : operand.value);
    }
    case Form::kName:
    case Form::kNegated: {
      const Register named = symbols_.value(operand.name, statement_.scope);
      // Only a predicate's lowest bit counts, so adding one negates it.
      const uint64_t addend = operand.form == Form::kNegated ? 1 : operand.value;
      if (addend == 0) return named;
      const Register sum = temporary();
      emit(kAdd, {sum, named, constant(addend)});
      return sum;
    }
    default:
      refuse("expected a register or a number");
  }
}

Register Decoder::result() { return resultFrom(nextOperand()); }

std::array<Register, 2> Decoder::resultPair() {
  const syntax::Operand& operand = nextOperand();
  if (operand.form != Form::kPair) return {resultFrom(operand), kSink};
  return {resultFrom(operand.elements[0]), resultFrom(operand.elements[1])};
}

Register Decoder::source(Type type) { return sourceFrom(nextOperand(), type); }

std::vector<Register> Decoder::results(size_t count) {
  std::vector<Register> registers;
  for (const syntax::Operand& element : nextElements(count)) {
    registers.push_back(resultFrom(element));
  }
  return registers;
}

std::vector<Register> Decoder::sources(size_t count, Type type) {
  std::vector<Register> registers;
  for (const syntax::Operand& element : nextElements(count)) {
    registers.push_back(sourceFrom(element, type));
  }
  return registers;
}

Register Decoder::memberMask() {
  const syntax::Operand& operand = nextOperand();
  if (operand.form == Form::kInteger) return constant(operand.value);
  if (operand.form != Form::kName || operand.value != 0) refuse("expected a mask");
  return symbols_.value(operand.name, statement_.scope);
}

uint64_t Decoder::immediate() {
  const syntax::Operand& operand = nextOperand();
  if (operand.form != Form::kInteger) refuse("expected a number");
  return operand.value;
}

Decoder::Address Decoder::address() {
  const syntax::Operand& operand = nextOperand();
  if (operand.form != Form::kAddress) refuse("expected an address");
  return {operand.name.empty() ? constant(0) : symbols_.value(operand.name, statement_.scope),
          static_cast<int64_t>(operand.value)};
}

uint32_t Decoder::label() { return symbols_.label(nextOperand().name, statement_.scope); }

std::vector<uint32_t> Decoder::branchTable() {
  std::vector<uint32_t> targets;
  for (const std::string_view name : symbols_.branchTable(nextOperand().name, statement_.scope)) {
    targets.push_back(symbols_.label(name, statement_.scope));
  }
  return targets;
}

Instruction& Decoder::emit(Handler handler, std::span<const Register> operands) {
  Instruction instruction{.handler = handler, .line = statement_.line};
  if (!statement_.guard.empty()) {
    instruction.guard = symbols_.value(statement_.guard, statement_.scope);
    instruction.guard_negated = statement_.guard_negated;
  }
  if (operands.size() > instruction.operands.size()) refuse("too many operands");
  std::ranges::copy(operands, instruction.operands.begin());
  return kernel_.code.emplace_back(instruction);
}

Instruction& Decoder::emitOperation(Handler handler, int arity, Type type) {
  std::vector<Register> operands = {result()};
  for (int i = 0; i < arity; ++i) operands.push_back(source(type));
  Instruction& instruction = emit(handler, operands);
  instruction.type = type;
  return instruction;
}

void Decoder::noteAccess(Space space, uint32_t bytes) {
  if (space != Space::kShared && space != Space::kGeneric) return;
  kernel_.shared_grain_bytes = std::min(kernel_.shared_grain_bytes, bytes);
}

Kernel decodeKernel(const syntax::Module& module, const syntax::Entry& entry,
                    const GlobalAddresses& globals) {
  Kernel kernel{.name = std::string(entry.name)};
  setBlockLimits(entry, kernel);
  Symbols symbols(module, entry, globals, kernel);

  std::vector<uint32_t> first_instructions;
  for (const syntax::Statement& statement : entry.statements) {
    first_instructions.push_back(kernel.code.size());
    try {
      Decoder(statement, symbols, kernel).decode();
    } catch (const Fault& fault) {
      fail(fault.code, "kernel ", entry.name, ", PTX line ", statement.line, ": ", fault.cause);
    }
  }
  first_instructions.push_back(kernel.code.size());
  kernel.code.push_back({.flow = Flow::kExit});
  for (Instruction& instruction : kernel.code) {
    if (instruction.flow == Flow::kBranch)
      instruction.target = first_instructions[instruction.target];
  }
  rankInstructions(kernel.code);
  symbols.finish();

  if (kernel.static_shared_bytes > kDefaultSharedBytes) {
    fail(CUDA_ERROR_INVALID_PTX, "kernel ", entry.name, " has ", kernel.static_shared_bytes,
         " bytes of static shared memory; the limit is ", kDefaultSharedBytes);
  }
  if (kernel.parameter_bytes > kMaxParameterBytes) {
    fail(CUDA_ERROR_INVALID_PTX, "kernel ", entry.name, " has ", kernel.parameter_bytes,
         " bytes of parameters; the limit is ", kMaxParameterBytes);
  }
  return kernel;
}

}  // namespace reprise::simulator
