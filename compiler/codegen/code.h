// Writes the bodies of kernels as formulas and loops, in upstream's arith, math, vector, memref and
// scf ops. It knows no target.
#pragma once

#include <concepts>

#include "dialects/graph/ops.h"

namespace reprise::codegen {

class Code;

inline int64_t ceilDiv(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
inline int64_t roundUp(int64_t value, int64_t step) { return ceilDiv(value, step) * step; }

/// Registers the dialects that `Code` writes.
void registerCodeDialects(mlir::DialectRegistry& registry);

/// The flat memref that holds a tensor.
Type bufferTypeOf(Value tensor);

/// A scalar or a vector, of f32, an integer type or index. A bf16 is held as the i16 of its bits,
/// because merely moving a bf16 can call a library on a CPU.
class Expr {
 public:
  Expr() = default;
  Expr(Code& code, Value value) : code_(&code), value_(value) {}

  explicit operator bool() const { return static_cast<bool>(value_); }
  Value value() const { return value_; }
  Code& code() const { return *code_; }
  Type elementType() const;
  /// 1 for a scalar.
  int64_t lanes() const;

 private:
  Code* code_ = nullptr;
  Value value_;
};

using Exprs = SmallVector<Expr>;

/// An expression, or a number that stands for a constant of whatever type its place needs.
struct Term {
  Term(Expr expr) : expr(expr) {}
  template <typename Number>
    requires std::integral<Number> || std::floating_point<Number>
  Term(Number number) : number(static_cast<double>(number)) {}

  Expr expr;
  double number = 0;
};

// A scalar meets a vector by being repeated. Integers are signed, but `/`, `%` and `>>` take them
// to be non-negative.
Expr operator+(Term lhs, Term rhs);
Expr operator-(Term lhs, Term rhs);
Expr operator*(Term lhs, Term rhs);
Expr operator/(Term lhs, Term rhs);
Expr operator%(Term lhs, Term rhs);
Expr operator&(Term lhs, Term rhs);
Expr operator|(Term lhs, Term rhs);
Expr operator^(Term lhs, Term rhs);
Expr operator<<(Term lhs, Term rhs);
Expr operator>>(Term lhs, Term rhs);
Expr operator-(Expr x);

Expr compare(graph::Comparison comparison, Term lhs, Term rhs);
inline Expr operator<(Term lhs, Term rhs) { return compare(graph::Comparison::Less, lhs, rhs); }
inline Expr operator>(Term lhs, Term rhs) { return compare(graph::Comparison::Greater, lhs, rhs); }
inline Expr equal(Term lhs, Term rhs) { return compare(graph::Comparison::Equal, lhs, rhs); }
Expr select(Expr condition, Term on_true, Term on_false);

/// These give NaN if either operand is NaN.
Expr maximum(Term lhs, Term rhs);
Expr minimum(Term lhs, Term rhs);
/// a * b + c over vectors, fused if the target can.
Expr multiplyAdd(Expr a, Expr b, Expr c);
/// The low and the high half of an unsigned product.
std::pair<Expr, Expr> multiplyWide(Term lhs, Term rhs);

Expr exp(Expr x);
Expr log(Expr x);
Expr sqrt(Expr x);
Expr tanh(Expr x);
Expr erf(Expr x);
/// Converts as `graph.convert` does, and between integer types and index.
Expr convert(Expr x, Type element_type);
/// The same bits, as another type.
Expr reinterpret(Expr x, Type element_type);

/// Repeats a scalar; returns a vector as it is.
Expr splat(Expr x, int64_t lanes);
/// Lanes of two vectors, numbered through both; -1 leaves a lane undefined.
Expr pickLanes(Expr first, Expr second, ArrayRef<int64_t> lanes);
/// Drops the last lanes, or adds undefined ones.
Expr resize(Expr x, int64_t lanes);
Expr laneOf(Expr x, int64_t lane);
/// A vector of these scalars.
Expr fromLanes(ArrayRef<Expr> scalars);
Expr reduceLanes(graph::Reduction reduction, Expr x);

/// Memory, as a flat run of elements.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Code& code, Value memref);

  /// The memory from an element on.
  Buffer from(Term offset) const;
  /// The address is known to be a multiple of `alignment` elements.
  Expr load(Term offset, int64_t lanes = 1, int64_t alignment = 1) const;
  /// Loads each lane from an offset of its own.
  Expr gather(Expr offsets) const;
  void store(Term offset, Expr value, int64_t alignment = 1) const;
  void prefetch(Term offset) const;
  /// Only for targets whose indexes are as wide as their pointers.
  Expr isAt(const Buffer& other) const;
  Type elementType() const;

 private:
  Value positionOf(Term offset) const;
  llvm::Align alignmentOf(int64_t elements) const;

  Value memref_;
  Expr base_;
};

class Code {
 public:
  /// Writes at the end of a block that has no terminator yet.
  Code(mlir::Location location, mlir::Block* block);
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;

  mlir::ImplicitLocOpBuilder& ops() { return ops_; }
  Type f32() { return ops_.getF32Type(); }
  Type i32() { return ops_.getI32Type(); }
  Type indexType() { return ops_.getIndexType(); }

  Expr constant(double value, Type element_type, int64_t lanes = 1);
  Expr index(Term term) { return term.expr ? term.expr : constant(term.number, indexType()); }
  Expr floats(double value, int64_t lanes) { return constant(value, f32(), lanes); }
  /// The indexes first, first + 1, ...
  Expr ramp(Expr first, int64_t lanes);

  void loop(Term begin, Term end, int64_t step, function_ref<void(Expr)> body);
  /// A loop that carries values from one turn to the next, and returns the last ones.
  Exprs loop(Term begin, Term end, int64_t step, ArrayRef<Expr> initial,
             function_ref<Exprs(Expr, ArrayRef<Expr>)> body);
  void when(Expr condition, function_ref<void()> then, function_ref<void()> otherwise = nullptr);

  /// Covers [begin, end) of an axis with vectors, and passes each one's first index and lanes. Both
  /// bounds are multiples of `lanes`, unless `end` is the axis's `extent`: a shorter vector then
  /// takes the rest, so nothing is masked and nothing is touched out of bounds.
  void forEachVector(Term begin, Term end, int64_t extent, int64_t lanes,
                     function_ref<void(Expr, int64_t)> body);

 private:
  mlir::ImplicitLocOpBuilder ops_;
};

}  // namespace reprise::codegen
