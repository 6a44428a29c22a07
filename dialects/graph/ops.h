// The graph dialect: a training step as pure operations on tensors. The ops are documented in the
// .td files beside this one.
#pragma once

#include <cstdint>
#include <optional>

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace reprise {

// The vocabulary that nearly every line of the compiler uses.
using llvm::ArrayRef;
using llvm::cast;
using llvm::DenseMap;
using llvm::dyn_cast;
using llvm::failed;
using llvm::failure;
using llvm::function_ref;
using llvm::isa;
using llvm::LogicalResult;
using llvm::SmallVector;
using llvm::StringRef;
using llvm::success;
using mlir::AffineExpr;
using mlir::ModuleOp;
using mlir::Operation;
using mlir::RankedTensorType;
using mlir::Type;
using mlir::Value;
using mlir::ValueRange;

}  // namespace reprise

namespace reprise::graph {

class Backward;
class Builder;

using Shape = SmallVector<int64_t, 4>;

/// The limit keeps every size in bytes, and sums of millions of them, within 63 bits.
inline constexpr int64_t kMaxElements = int64_t{1} << 40;

/// Whether every extent is positive and their product is at most `kMaxElements`.
bool isValidShape(ArrayRef<int64_t> shape);
bool hasValidShape(Type tensor);
bool hasShape(Type tensor, ArrayRef<int64_t> shape);
Type maskTypeOf(Type tensor);

inline RankedTensorType typeOf(Value tensor) { return cast<RankedTensorType>(tensor.getType()); }
inline ArrayRef<int64_t> shapeOf(Value tensor) { return typeOf(tensor).getShape(); }

inline bool isF32(Value tensor) { return typeOf(tensor).getElementType().isF32(); }
inline bool isBf16(Value tensor) { return typeOf(tensor).getElementType().isBF16(); }

/// Sizes in memory, where an i1 takes a byte.
int64_t elementBytes(Type tensor);
int64_t sizeBytes(Type tensor);

template <typename ConcreteOp>
class Elementwise : public mlir::OpTrait::TraitBase<ConcreteOp, Elementwise> {
  Elementwise() = default;
  template <typename, template <typename> class...>
  friend class mlir::Op;
};

inline bool isElementwise(Operation* op) { return op->hasTrait<Elementwise>(); }

}  // namespace reprise::graph

// Generated code, in the order that it depends on itself.
// clang-format off
#include "dialects/graph/dialect.h.inc"
#include "dialects/graph/enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/graph/attributes.h.inc"
#include "dialects/graph/interfaces.h.inc"
#define GET_OP_CLASSES
#include "dialects/graph/ops.h.inc"
// clang-format on

namespace reprise::graph {

/// Whether each element of the result follows from the same element of the float operands.
inline bool isPointwise(Operation* op) {
  return isElementwise(op) || isa<GeluOp, SwishOp, DropoutOp, DetachOp, IfTrainingOp>(op);
}

inline constexpr llvm::StringLiteral kTagAttribute = "graph.tag";

/// The op's tag. An op without one counts as forward, with no role and in no layer.
TagAttr tagOf(Operation* op);
TagAttr withPhase(TagAttr tag, Phase phase);

}  // namespace reprise::graph
