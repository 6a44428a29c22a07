#include "compiler/cpu/pairs.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace reprise::cpu {
namespace {

/// The same bits, as a vector of wider or narrower lanes.
Expr regroup(Expr vector, Type element_type, int64_t lanes) {
  auto type = mlir::VectorType::get({lanes}, element_type);
  return {vector.code(),
          mlir::vector::BitCastOp::create(vector.code().ops(), type, vector.value())};
}

}  // namespace

bool isMultipliedInPairs(graph::MatmulOp op, const Target& target) {
  int64_t last = std::ssize(graph::shapeOf(op)) - 1;
  auto is_plain = [&](Value operand) {
    return graph::isBf16(graph::throughViews(operand)) &&
           (codegen::isContiguousAlong(operand, last) ||
            codegen::isContiguousAlong(operand, last - 1));
  };
  // One row only streams the weight.
  ArrayRef<int64_t> lhs = graph::shapeOf(op.getLhs());
  return target.multiplies_pairs && lhs[last - 1] > 1 && lhs[last] > 1 && is_plain(op.getLhs()) &&
         is_plain(op.getRhs());
}

Expr pairNeighbours(Expr elements) {
  Code& code = elements.code();
  Expr pairs = regroup(elements, code.f32(), elements.lanes() / 2);
  if (elements.lanes() > 2) return pairs;
  return {code, mlir::vector::ExtractOp::create(code.ops(), pairs.value(), 0)};
}

Expr pairLanes(Expr first, Expr second) {
  auto widened = [](Expr x) { return reinterpret(convert(x, x.code().f32()), x.code().i32()); };
  return reinterpret((widened(first) >> 16) | widened(second), first.code().f32());
}

Expr multiplyAddPairs(Expr a, Expr b, Expr sums, const Target& target) {
  Code& code = sums.code();
  if (!target.has("avx512bf16")) {
    // The instruction's meaning, for any processor.
    auto bits = [&](Expr pairs) { return reinterpret(pairs, code.i32()); };
    auto first = [&](Expr pairs) { return reinterpret(bits(pairs) << 16, code.f32()); };
    auto second = [&](Expr pairs) { return reinterpret(bits(pairs) >> 16 << 16, code.f32()); };
    return multiplyAdd(first(a), first(b), multiplyAdd(second(a), second(b), sums));
  }
  auto halves = [&](Expr pairs) {
    return regroup(pairs, code.ops().getBF16Type(), 2 * sums.lanes()).value();
  };
  auto call = mlir::LLVM::CallIntrinsicOp::create(
      code.ops(), sums.value().getType(),
      code.ops().getStringAttr("llvm.x86.avx512bf16.dpbf16ps.512"),
      ValueRange{sums.value(), halves(a), halves(b)});
  return {code, call.getResult(0)};
}

void registerPairDialects(mlir::DialectRegistry& registry) {
  registry.insert<mlir::LLVM::LLVMDialect>();
}

}  // namespace reprise::cpu
