#include "compiler/codegen/code.h"

#include <limits>

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace reprise::codegen {
namespace {

namespace arith = mlir::arith;
namespace math = mlir::math;
namespace memref = mlir::memref;
namespace scf = mlir::scf;
namespace vector = mlir::vector;
using graph::Comparison;

Type withLanes(Type element_type, int64_t lanes) {
  return lanes == 1 ? element_type : mlir::VectorType::get({lanes}, element_type);
}

bool isFloat(Expr x) { return isa<mlir::FloatType>(x.elementType()); }

template <typename Op, typename... Arguments>
Expr make(Code& code, Arguments&&... arguments) {
  return {code, code.ops().createOrFold<Op>(std::forward<Arguments>(arguments)...)};
}

/// Brings two terms to one type, of at least `lanes` lanes.
std::pair<Expr, Expr> unify(Term lhs, Term rhs, int64_t lanes = 1) {
  Expr like = lhs.expr ? lhs.expr : rhs.expr;
  for (Expr x : {lhs.expr, rhs.expr}) lanes = std::max(lanes, x ? x.lanes() : 1);
  auto expand = [&](Term term) {
    return term.expr ? splat(term.expr, lanes)
                     : like.code().constant(term.number, like.elementType(), lanes);
  };
  return {expand(lhs), expand(rhs)};
}

template <typename IntegerOp, typename FloatOp = IntegerOp>
Expr binary(Term lhs, Term rhs) {
  auto [x, y] = unify(lhs, rhs);
  return isFloat(x) ? make<FloatOp>(x.code(), x.value(), y.value())
                    : make<IntegerOp>(x.code(), x.value(), y.value());
}

std::pair<arith::CmpIPredicate, arith::CmpFPredicate> predicatesOf(Comparison comparison) {
  using Integer = arith::CmpIPredicate;
  using Float = arith::CmpFPredicate;
  switch (comparison) {
    case Comparison::Equal:
      return {Integer::eq, Float::OEQ};
    case Comparison::NotEqual:
      return {Integer::ne, Float::UNE};
    case Comparison::Less:
      return {Integer::slt, Float::OLT};
    case Comparison::LessOrEqual:
      return {Integer::sle, Float::OLE};
    case Comparison::Greater:
      return {Integer::sgt, Float::OGT};
    case Comparison::GreaterOrEqual:
      return {Integer::sge, Float::OGE};
  }
  llvm_unreachable("unknown comparison");
}

/// `arith.fptosi` is undefined outside the range of i32.
Expr saturateToI32(Expr x, Type type) {
  using Limits = std::numeric_limits<int32_t>;
  Expr too_large = compare(Comparison::GreaterOrEqual, x, 0x1p31);
  Expr in_range = select(equal(x, x) & (x < 0x1p31), maximum(x, Limits::min()), 0);
  return select(too_large, Limits::max(), make<arith::FPToSIOp>(x.code(), type, in_range.value()));
}

Expr widenBf16(Expr bits) {
  Code& code = bits.code();
  Expr word = make<arith::ExtUIOp>(code, withLanes(code.i32(), bits.lanes()), bits.value());
  return reinterpret(word << 16, code.f32());
}

Expr roundToBf16(Expr x) {
  mlir::ImplicitLocOpBuilder& ops = x.code().ops();
  Value rounded = arith::TruncFOp::create(ops, withLanes(ops.getBF16Type(), x.lanes()), x.value());
  return reinterpret({x.code(), rounded}, ops.getI16Type());
}

SmallVector<Value> valuesOf(ArrayRef<Expr> exprs) {
  return llvm::map_to_vector(exprs, [](Expr x) { return x.value(); });
}

Exprs exprsOf(Code& code, ValueRange values) {
  return llvm::map_to_vector(values, [&](Value x) { return Expr(code, x); });
}

}  // namespace

void registerCodeDialects(mlir::DialectRegistry& registry) {
  registry.insert<arith::ArithDialect, math::MathDialect, memref::MemRefDialect, scf::SCFDialect,
                  vector::VectorDialect>();
}

Type bufferTypeOf(Value tensor) {
  RankedTensorType type = graph::typeOf(tensor);
  Type element = type.getElementType();
  if (element.isInteger(1)) element = mlir::IntegerType::get(type.getContext(), 8);
  if (element.isBF16()) element = mlir::IntegerType::get(type.getContext(), 16);
  return mlir::MemRefType::get({type.getNumElements()}, element);
}

Type Expr::elementType() const { return mlir::getElementTypeOrSelf(value_); }

int64_t Expr::lanes() const {
  auto type = dyn_cast<mlir::VectorType>(value_.getType());
  return type ? type.getNumElements() : 1;
}

//===------------------------------------------------------------------------------------------===//
// Arithmetic
//===------------------------------------------------------------------------------------------===//

Expr operator+(Term lhs, Term rhs) { return binary<arith::AddIOp, arith::AddFOp>(lhs, rhs); }
Expr operator-(Term lhs, Term rhs) { return binary<arith::SubIOp, arith::SubFOp>(lhs, rhs); }
Expr operator*(Term lhs, Term rhs) { return binary<arith::MulIOp, arith::MulFOp>(lhs, rhs); }
Expr operator/(Term lhs, Term rhs) { return binary<arith::DivUIOp, arith::DivFOp>(lhs, rhs); }
Expr operator%(Term lhs, Term rhs) { return binary<arith::RemUIOp>(lhs, rhs); }
Expr operator&(Term lhs, Term rhs) { return binary<arith::AndIOp>(lhs, rhs); }
Expr operator|(Term lhs, Term rhs) { return binary<arith::OrIOp>(lhs, rhs); }
Expr operator^(Term lhs, Term rhs) { return binary<arith::XOrIOp>(lhs, rhs); }
Expr operator<<(Term lhs, Term rhs) { return binary<arith::ShLIOp>(lhs, rhs); }
Expr operator>>(Term lhs, Term rhs) { return binary<arith::ShRUIOp>(lhs, rhs); }
Expr maximum(Term lhs, Term rhs) { return binary<arith::MaxSIOp, arith::MaximumFOp>(lhs, rhs); }
Expr minimum(Term lhs, Term rhs) { return binary<arith::MinSIOp, arith::MinimumFOp>(lhs, rhs); }

Expr operator-(Expr x) { return make<arith::NegFOp>(x.code(), x.value()); }
Expr exp(Expr x) { return make<math::ExpOp>(x.code(), x.value()); }
Expr log(Expr x) { return make<math::LogOp>(x.code(), x.value()); }
Expr sqrt(Expr x) { return make<math::SqrtOp>(x.code(), x.value()); }
Expr tanh(Expr x) { return make<math::TanhOp>(x.code(), x.value()); }
Expr erf(Expr x) { return make<math::ErfOp>(x.code(), x.value()); }

Expr compare(Comparison comparison, Term lhs, Term rhs) {
  auto [x, y] = unify(lhs, rhs);
  auto [on_integers, on_floats] = predicatesOf(comparison);
  return isFloat(x) ? make<arith::CmpFOp>(x.code(), on_floats, x.value(), y.value())
                    : make<arith::CmpIOp>(x.code(), on_integers, x.value(), y.value());
}

Expr select(Expr condition, Term on_true, Term on_false) {
  auto [x, y] = unify(on_true, on_false, condition.lanes());
  return make<arith::SelectOp>(x.code(), condition.value(), x.value(), y.value());
}

Expr multiplyAdd(Expr a, Expr b, Expr c) {
  return make<vector::FMAOp>(c.code(), splat(a, c.lanes()).value(), splat(b, c.lanes()).value(),
                             c.value());
}

std::pair<Expr, Expr> multiplyWide(Term lhs, Term rhs) {
  auto [x, y] = unify(lhs, rhs);
  auto product = arith::MulUIExtendedOp::create(x.code().ops(), x.value(), y.value());
  return {{x.code(), product.getLow()}, {x.code(), product.getHigh()}};
}

Expr reinterpret(Expr x, Type element_type) {
  return make<arith::BitcastOp>(x.code(), withLanes(element_type, x.lanes()), x.value());
}

Expr convert(Expr x, Type element_type) {
  Code& code = x.code();
  if (element_type.isBF16()) element_type = code.ops().getI16Type();
  Type source = x.elementType();
  Type type = withLanes(element_type, x.lanes());
  if (source == element_type) return x;
  if (element_type.isInteger(1)) return compare(Comparison::NotEqual, x, 0);
  if (source.isInteger(1)) return select(x, code.constant(1, element_type), 0);
  if (source.isInteger(16)) return widenBf16(x);
  if (element_type.isInteger(16)) return roundToBf16(x);
  if (source.isIndex() || element_type.isIndex()) {
    return make<arith::IndexCastOp>(code, type, x.value());
  }
  if (element_type.isF64()) return make<arith::ExtFOp>(code, type, x.value());
  if (source.isF64()) return make<arith::TruncFOp>(code, type, x.value());
  return isFloat(x) ? saturateToI32(x, type) : make<arith::SIToFPOp>(code, type, x.value());
}

//===------------------------------------------------------------------------------------------===//
// Lanes
//===------------------------------------------------------------------------------------------===//

Expr splat(Expr x, int64_t lanes) {
  if (x.lanes() > 1 || lanes == 1) return x;
  return make<vector::BroadcastOp>(x.code(), withLanes(x.elementType(), lanes), x.value());
}

Expr pickLanes(Expr first, Expr second, ArrayRef<int64_t> lanes) {
  return make<vector::ShuffleOp>(first.code(), first.value(), second.value(), lanes);
}

Expr resize(Expr x, int64_t lanes) {
  if (x.lanes() == 1 || x.lanes() == lanes) return splat(x, lanes);
  if (lanes == 1) return laneOf(x, 0);
  auto kept = llvm::to_vector(llvm::seq(std::min(lanes, x.lanes())));
  kept.resize(lanes, -1);
  return pickLanes(x, x, kept);
}

Expr laneOf(Expr x, int64_t lane) {
  return x.lanes() == 1 ? x : make<vector::ExtractOp>(x.code(), x.value(), lane);
}

Expr fromLanes(ArrayRef<Expr> scalars) {
  Expr first = scalars.front();
  if (scalars.size() == 1) return first;
  return make<vector::FromElementsOp>(
      first.code(), withLanes(first.elementType(), std::ssize(scalars)), valuesOf(scalars));
}

Expr reduceLanes(graph::Reduction reduction, Expr x) {
  if (x.lanes() == 1) return x;
  // LLVM picks one tree for the lanes, so the sum is still the same on every run.
  auto kind = reduction == graph::Reduction::Sum ? vector::CombiningKind::ADD
                                                 : vector::CombiningKind::MAXIMUMF;
  return make<vector::ReductionOp>(x.code(), kind, x.value(), arith::FastMathFlags::reassoc);
}

//===------------------------------------------------------------------------------------------===//
// Memory
//===------------------------------------------------------------------------------------------===//

Buffer::Buffer(Code& code, Value memref) : memref_(memref), base_(code.index(0)) {}

Type Buffer::elementType() const { return mlir::getElementTypeOrSelf(memref_); }

Value Buffer::positionOf(Term offset) const { return (base_ + offset).value(); }

Buffer Buffer::from(Term offset) const {
  Buffer rest = *this;
  rest.base_ = base_ + offset;
  return rest;
}

llvm::Align Buffer::alignmentOf(int64_t elements) const {
  return llvm::Align(elements * elementType().getIntOrFloatBitWidth() / 8);
}

Expr Buffer::load(Term offset, int64_t lanes, int64_t alignment) const {
  if (lanes == 1) return make<memref::LoadOp>(base_.code(), memref_, positionOf(offset));
  return make<vector::LoadOp>(base_.code(), mlir::VectorType::get({lanes}, elementType()), memref_,
                              positionOf(offset), /*nontemporal=*/false, alignmentOf(alignment));
}

Expr Buffer::gather(Expr offsets) const {
  Code& code = base_.code();
  Expr all = code.constant(1, code.ops().getI1Type(), offsets.lanes());
  Value unused = code.constant(0, elementType(), offsets.lanes()).value();
  return make<vector::GatherOp>(code, cast<mlir::VectorType>(unused.getType()), memref_,
                                base_.value(), offsets.value(), all.value(), unused);
}

void Buffer::store(Term offset, Expr value, int64_t alignment) const {
  if (value.lanes() == 1) {
    memref::StoreOp::create(base_.code().ops(), value.value(), memref_, positionOf(offset));
  } else {
    vector::StoreOp::create(base_.code().ops(), value.value(), memref_, positionOf(offset),
                            /*nontemporal=*/false, alignmentOf(alignment));
  }
}

void Buffer::prefetch(Term offset) const {
  constexpr uint32_t kIntoSecondLevel = 2;
  memref::PrefetchOp::create(base_.code().ops(), memref_, positionOf(offset), /*isWrite=*/false,
                             kIntoSecondLevel, /*isDataCache=*/true);
}

Expr Buffer::isAt(const Buffer& other) const {
  auto address = [&](Value memory) {
    return make<memref::ExtractAlignedPointerAsIndexOp>(base_.code(), memory);
  };
  return equal(address(memref_), address(other.memref_)) & equal(base_, other.base_);
}

//===------------------------------------------------------------------------------------------===//
// Control
//===------------------------------------------------------------------------------------------===//

Code::Code(mlir::Location location, mlir::Block* block)
    : ops_(mlir::ImplicitLocOpBuilder::atBlockEnd(location, block)) {}

Expr Code::constant(double value, Type element_type, int64_t lanes) {
  if (element_type.isBF16()) return roundToBf16(constant(value, f32(), lanes));
  mlir::TypedAttr attribute;
  if (isa<mlir::FloatType>(element_type)) {
    attribute = ops_.getFloatAttr(element_type, value);
  } else {
    attribute = ops_.getIntegerAttr(element_type, static_cast<int64_t>(value));
  }
  if (lanes > 1) {
    attribute = mlir::SplatElementsAttr::get(mlir::VectorType::get({lanes}, element_type),
                                             mlir::Attribute(attribute));
  }
  return {*this, arith::ConstantOp::create(ops_, attribute)};
}

Expr Code::ramp(Expr first, int64_t lanes) {
  if (lanes == 1) return first;
  auto steps = mlir::DenseIntElementsAttr::get(mlir::VectorType::get({lanes}, i32()),
                                               llvm::to_vector(llvm::seq<int32_t>(lanes)));
  return first + convert({*this, arith::ConstantOp::create(ops_, steps)}, first.elementType());
}

void Code::loop(Term begin, Term end, int64_t step, function_ref<void(Expr)> body) {
  loop(begin, end, step, {}, [&](Expr i, ArrayRef<Expr>) {
    body(i);
    return Exprs();
  });
}

Exprs Code::loop(Term begin, Term end, int64_t step, ArrayRef<Expr> initial,
                 function_ref<Exprs(Expr, ArrayRef<Expr>)> body) {
  if (!begin.expr && !end.expr && begin.number >= end.number) return Exprs(initial);
  // The body is written once the loop is in place, so that it can look at the blocks around it.
  auto op = scf::ForOp::create(ops_, index(begin).value(), index(end).value(), index(step).value(),
                               valuesOf(initial),
                               [](mlir::OpBuilder&, mlir::Location, Value, ValueRange) {});
  mlir::OpBuilder::InsertionGuard guard(ops_);
  ops_.setInsertionPointToEnd(op.getBody());
  Exprs next = body({*this, op.getInductionVar()}, exprsOf(*this, op.getRegionIterArgs()));
  scf::YieldOp::create(ops_, valuesOf(next));
  return exprsOf(*this, op.getResults());
}

void Code::when(Expr condition, function_ref<void()> then, function_ref<void()> otherwise) {
  auto op = scf::IfOp::create(ops_, condition.value(), static_cast<bool>(otherwise));
  mlir::OpBuilder::InsertionGuard guard(ops_);
  ops_.setInsertionPoint(op.thenYield());
  then();
  if (!otherwise) return;
  ops_.setInsertionPoint(op.elseYield());
  otherwise();
}

void Code::forEachVector(Term begin, Term end, int64_t extent, int64_t lanes,
                         function_ref<void(Expr, int64_t)> body) {
  int64_t whole = extent - extent % lanes;
  if (whole > 0) loop(begin, minimum(index(end), whole), lanes, [&](Expr i) { body(i, lanes); });
  if (whole < extent) when(equal(index(end), extent), [&] { body(index(whole), extent - whole); });
}

}  // namespace reprise::codegen
