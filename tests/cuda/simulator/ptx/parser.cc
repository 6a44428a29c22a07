#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>
#include <memory>
#include <utility>

#include "tests/cuda/simulator/fault.h"
#include "tests/cuda/simulator/ptx/lexer.h"
#include "tests/cuda/simulator/ptx/syntax.h"

namespace reprise::simulator::syntax {
namespace {

using Form = Operand::Form;

template <typename Number, typename... Base>
bool parseNumber(std::string_view text, Number& value, Base... base) {
  const char* end = std::to_address(text.end());
  const std::from_chars_result parsed =
      std::from_chars(std::to_address(text.begin()), end, value, base...);
  return parsed.ec == std::errc() && parsed.ptr == end;
}

std::optional<Operand> literalFrom(std::string_view word) {
  Operand literal{.form = Form::kInteger};
  if (word.find('.') != std::string_view::npos) {
    double value = 0;
    if (!parseNumber(word, value)) return std::nullopt;
    return Operand{.form = Form::kF64, .value = std::bit_cast<uint64_t>(value)};
  }
  if (word.ends_with('U')) word.remove_suffix(1);
  int base = 10;
  if (word.size() > 1 && word[0] == '0') {
    const int prefix = std::tolower(word[1]);
    if (prefix == 'f') literal.form = Form::kF32;
    if (prefix == 'd') literal.form = Form::kF64;
    base = prefix == 'x' || literal.form != Form::kInteger ? 16 : prefix == 'b' ? 2 : 8;
    if (base != 8) word.remove_prefix(2);
  }
  if (!parseNumber(word, literal.value, base)) return std::nullopt;
  return literal;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(text) {}

  Module parseModule() {
    Module module;
    parseHeader(module);
    while (!in_.peek().empty()) {
      if (in_.accept(".visible") || in_.accept(".weak") || in_.accept(".extern")) continue;
      if (skipAnnotation()) continue;
      if (in_.accept(".entry")) {
        module.entries.push_back(parseEntry());
      } else if (peekSpace()) {
        module.variables.push_back(parseVariable());
        in_.expect(";");
      } else {
        in_.unexpected("a kernel or a variable (functions must be inlined)");
      }
    }
    return module;
  }

 private:
  void parseHeader(Module& module) {
    in_.expect(".version");
    double version = 0;
    if (!parseNumber(in_.peek(), version)) in_.unexpected("a version");
    module.version = static_cast<int>(std::lround(10 * version));
    in_.next();

    in_.expect(".target");
    std::string_view target = in_.peek();
    module.architecture_specific = target.ends_with('a');
    if (module.architecture_specific) target.remove_suffix(1);
    if (!target.starts_with("sm_") || !parseNumber(target.substr(3), module.architecture)) {
      in_.unexpected("an architecture");
    }
    in_.next();
    in_.expect(".address_size");
    in_.expect("64");
  }

  /// Skips what has no bearing on execution.
  bool skipAnnotation() {
    if (in_.peek() == ".loc" || in_.peek() == ".file") {
      in_.skipLine();
    } else if (in_.accept(".pragma")) {
      while (!in_.accept(";")) in_.next();
    } else if (in_.accept(".section")) {
      while (!in_.accept("}")) in_.next();
    } else {
      return false;
    }
    return true;
  }

  std::string_view peekDirective() const {
    return in_.peek().starts_with('.') ? in_.peek().substr(1) : "";
  }
  std::optional<Space> peekSpace() const { return spaceNamed(peekDirective()); }

  Type parseType() {
    const std::optional<Type> type = typeNamed(peekDirective());
    if (!type) in_.unexpected("a type");
    in_.next();
    return *type;
  }

  bool atLiteral() const {
    return in_.peek() == "-" || (!in_.peek().empty() && std::isdigit(in_.peek()[0]));
  }

  Operand parseLiteral() {
    const bool negative = in_.accept("-");
    std::optional<Operand> literal = literalFrom(in_.peek());
    if (!literal) in_.unexpected("a number");
    in_.next();
    if (negative && literal->form == Form::kInteger) {
      literal->value = -literal->value;
    } else if (negative) {
      literal->value ^= uint64_t{1} << (literal->form == Form::kF32 ? 31 : 63);
    }
    return *literal;
  }
  uint64_t parseInteger() { return parseLiteral().value; }

  std::vector<uint32_t> parseExtents() {
    std::vector<uint32_t> extents;
    do {
      extents.push_back(parseInteger());
    } while (in_.accept(","));
    return extents;
  }

  Variable parseVariable() {
    if (!peekSpace()) in_.unexpected("a state space");
    Variable variable{.space = *peekSpace()};
    in_.next();
    const uint32_t alignment_bytes = in_.accept(".align") ? parseInteger() : 0;
    const uint32_t element_bytes = parseType().bytes();
    variable.alignment_bytes = std::max({alignment_bytes, element_bytes, 1U});
    if (in_.accept(".ptr")) {
      if (peekSpace()) in_.next();
      if (in_.accept(".align")) parseInteger();
    }
    variable.name = in_.next();
    variable.bytes = element_bytes;
    while (in_.accept("[")) {
      variable.bytes *= in_.peek() == "]" ? 0 : parseInteger();
      in_.expect("]");
    }
    if (in_.accept("=")) {
      const bool braced = in_.accept("{");
      do {
        uint64_t value = parseInteger();
        for (uint32_t i = 0; i < element_bytes; ++i, value >>= 8) {
          variable.initializer.push_back(value);
        }
      } while (in_.accept(","));
      if (braced) in_.expect("}");
      variable.bytes = std::max<uint64_t>(variable.bytes, variable.initializer.size());
    }
    return variable;
  }

  Entry parseEntry() {
    Entry entry{.name = in_.next()};
    if (in_.accept("(") && !in_.accept(")")) {
      do {
        entry.parameters.push_back(parseVariable());
      } while (in_.accept(","));
      in_.expect(")");
    }
    while (!in_.accept("{")) {
      if (in_.accept(".maxntid")) {
        entry.max_block = parseExtents();
      } else if (in_.accept(".reqntid")) {
        entry.required_block = parseExtents();
      } else if (in_.accept(".minnctapersm") || in_.accept(".maxnreg")) {
        parseInteger();
      } else if (!skipAnnotation()) {
        in_.unexpected("the kernel's body");
      }
    }
    parseScope(entry, 0);
    return entry;
  }

  void parseScope(Entry& entry, uint32_t parent) {
    const uint32_t scope = entry.scopes.size();
    entry.scopes.push_back({.parent = parent});
    while (!in_.accept("}")) {
      if (skipAnnotation() || in_.accept(";")) continue;
      if (in_.accept("{")) {
        parseScope(entry, scope);
      } else if (in_.accept(".reg")) {
        parseRegisters(entry.scopes[scope]);
      } else if (peekSpace()) {
        entry.variables.push_back(parseVariable());
        in_.expect(";");
      } else {
        parseStatement(entry, scope);
      }
    }
  }

  void parseRegisters(Scope& scope) {
    const Type type = parseType();
    do {
      RegisterSet& set = scope.registers[in_.next()];
      set.type = type;
      if (in_.accept("<")) {
        set.count = parseInteger();
        in_.expect(">");
      }
    } while (in_.accept(","));
    in_.expect(";");
  }

  void parseStatement(Entry& entry, uint32_t scope) {
    Statement statement{.line = in_.line(), .scope = scope};
    if (in_.accept("@")) {
      statement.guard_negated = in_.accept("!");
      statement.guard = in_.next();
    }
    statement.opcode = in_.next();
    if (in_.accept(":")) {
      parseLabel(entry.scopes[scope], statement.opcode, entry.statements.size());
      return;
    }
    if (in_.peek() != ";") statement.operands = parseOperands();
    in_.expect(";");
    entry.statements.push_back(std::move(statement));
  }

  void parseLabel(Scope& scope, std::string_view name, uint32_t statement) {
    if (in_.accept(".branchtargets")) {
      for (const Operand& target : parseOperands())
        scope.branch_tables[name].push_back(target.name);
      in_.expect(";");
    } else {
      scope.labels[name] = statement;
    }
  }

  std::vector<Operand> parseOperands() {
    std::vector<Operand> operands;
    do {
      operands.push_back(parseOperand());
    } while (in_.accept(","));
    return operands;
  }

  Operand parseOperand() {
    if (atLiteral()) return parseLiteral();
    if (in_.accept("!")) return {.form = Form::kNegated, .name = in_.next()};
    if (in_.accept("{")) {
      Operand vector{.form = Form::kVector, .elements = parseOperands()};
      in_.expect("}");
      return vector;
    }
    if (in_.accept("[")) {
      Operand address = parseOperand();
      address.form = Form::kAddress;
      in_.expect("]");
      return address;
    }
    Operand operand{.name = in_.next()};
    if (in_.accept("|")) return {.form = Form::kPair, .elements = {operand, parseOperand()}};
    while (in_.accept("+") || in_.peek() == "-") operand.value += parseInteger();
    return operand;
  }

  Lexer in_;
};

}  // namespace

Module parse(std::string_view text) { return Parser(text).parseModule(); }

}  // namespace reprise::simulator::syntax
