#include "dialects/graph/builder.h"

namespace reprise::graph {
namespace {

SmallVector<int64_t> axisRange(int64_t begin, int64_t end) {
  return llvm::to_vector(llvm::seq(begin, end));
}

/// Brings both operands to the shape of the one with more axes.
std::pair<Tensor, Tensor> unify(Operand lhs, Operand rhs) {
  bool lhs_leads = lhs.tensor && (!rhs.tensor || lhs.tensor.rank() >= rhs.tensor.rank());
  Tensor like = lhs_leads ? lhs.tensor : rhs.tensor;
  auto expand = [&](Operand operand) {
    Tensor x = operand.tensor;
    if (!x) return like.builder().constant(like.type(), operand.number);
    return broadcast(x, like.shape(), axisRange(like.rank() - x.rank(), like.rank()));
  };
  return {expand(lhs), expand(rhs)};
}

template <typename Op>
Tensor binary(Operand lhs, Operand rhs) {
  auto [x, y] = unify(lhs, rhs);
  return x.builder().template make<Op>(x, y);
}

}  // namespace

Builder::Builder(Operation* op) : ops_(op), location_(op->getLoc()), tag_(tagOf(op)) {}

void Builder::deriveFrom(Operation* op, Phase phase) {
  location_ = op->getLoc();
  tag_ = withPhase(tagOf(op), phase);
}

void Builder::setTag(Phase phase, StringRef role, std::optional<int64_t> layer) {
  tag_ = TagAttr::get(ops_.getContext(), phase, role, layer);
}

RankedTensorType Builder::floats(ArrayRef<int64_t> shape) {
  return RankedTensorType::get(shape, ops_.getF32Type());
}

RankedTensorType Builder::integers(ArrayRef<int64_t> shape) {
  return RankedTensorType::get(shape, ops_.getI32Type());
}

Tensor Builder::constant(Type type, double value) {
  return {*this, ConstantOp::create(ops_, location_, type, number(value))};
}

Tensor Builder::iota(ArrayRef<int64_t> shape, int64_t axis) {
  return make<IotaOp>(integers(shape), axis);
}

VariableOp Builder::declare(VariableKind kind, StringRef name, RankedTensorType type) {
  mlir::OpBuilder module_level(ops_.getBlock()->getParentOp());
  return VariableOp::create(module_level, location_, kind, name, type);
}

Tensor Builder::load(VariableOp variable) {
  return make<LoadOp>(variable.getType(), variable.getSymName());
}

void Builder::store(VariableOp variable, Tensor value) {
  create<StoreOp>(variable.getSymName(), value);
}

Tensor operator+(Operand lhs, Operand rhs) { return binary<AddOp>(lhs, rhs); }
Tensor operator-(Operand lhs, Operand rhs) { return binary<SubOp>(lhs, rhs); }
Tensor operator*(Operand lhs, Operand rhs) { return binary<MulOp>(lhs, rhs); }
Tensor operator/(Operand lhs, Operand rhs) { return binary<DivOp>(lhs, rhs); }
Tensor maximum(Operand lhs, Operand rhs) { return binary<MaxOp>(lhs, rhs); }
Tensor minimum(Operand lhs, Operand rhs) { return binary<MinOp>(lhs, rhs); }

Tensor compare(Comparison comparison, Operand lhs, Operand rhs) {
  auto [x, y] = unify(lhs, rhs);
  return x.builder().make<CompareOp>(maskTypeOf(x.type()), comparison, x, y);
}

Tensor select(Tensor condition, Operand on_true, Operand on_false) {
  auto [x, y] = unify(on_true, on_false);
  return x.builder().make<SelectOp>(condition, x, y);
}

Tensor operator-(Tensor x) { return x.builder().make<NegOp>(x); }
Tensor exp(Tensor x) { return x.builder().make<ExpOp>(x); }
Tensor log(Tensor x) { return x.builder().make<LogOp>(x); }
Tensor sqrt(Tensor x) { return x.builder().make<SqrtOp>(x); }
Tensor tanh(Tensor x) { return x.builder().make<TanhOp>(x); }
Tensor sin(Tensor x) { return x.builder().make<SinOp>(x); }
Tensor cos(Tensor x) { return x.builder().make<CosOp>(x); }
Tensor erf(Tensor x) { return x.builder().make<ErfOp>(x); }

Tensor toFloats(Tensor x) { return x.builder().make<ConvertOp>(x.builder().floats(x.shape()), x); }

Tensor broadcast(Tensor x, ArrayRef<int64_t> shape, ArrayRef<int64_t> axes) {
  if (x.shape() == shape) return x;
  return x.builder().make<BroadcastOp>(x.type().clone(shape), x, axes);
}

Tensor alongRows(Tensor x, Tensor like) {
  return broadcast(x, like.shape(), axisRange(0, x.rank()));
}

Tensor reshape(Tensor x, ArrayRef<int64_t> shape) {
  if (x.shape() == shape) return x;
  return x.builder().make<ReshapeOp>(x.type().clone(shape), x);
}

Tensor transpose(Tensor x, ArrayRef<int64_t> axes) {
  Shape shape;
  for (int64_t axis : axes) shape.push_back(x.shape()[axis]);
  return x.builder().make<TransposeOp>(x.type().clone(shape), x, axes);
}

Tensor transpose(Tensor x) {
  SmallVector<int64_t> axes = axisRange(0, x.rank());
  std::swap(axes.end()[-2], axes.back());
  return transpose(x, axes);
}

Tensor slice(Tensor x, int64_t axis, int64_t start, int64_t length) {
  if (length == x.shape()[axis]) return x;
  Shape shape(x.shape());
  shape[axis] = length;
  return x.builder().make<SliceOp>(x.type().clone(shape), x, axis, start);
}

Tensor reverse(Tensor x, int64_t axis) { return x.builder().make<ReverseOp>(x.type(), x, axis); }

Tensor concat(ArrayRef<Tensor> parts, int64_t axis) {
  Tensor first = parts.front();
  if (parts.size() == 1) return first;
  Shape shape(first.shape());
  for (Tensor part : parts.drop_front()) shape[axis] += part.shape()[axis];
  return first.builder().make<ConcatOp>(first.type().clone(shape), llvm::to_vector_of<Value>(parts),
                                        axis);
}

SmallVector<Tensor> split(Tensor x, int64_t axis, ArrayRef<int64_t> lengths) {
  SmallVector<Type> types;
  Shape shape(x.shape());
  for (int64_t length : lengths) {
    shape[axis] = length;
    types.push_back(x.type().clone(shape));
  }
  SmallVector<Tensor> parts;
  for (Value part : x.builder().create<SplitOp>(types, x, axis).getParts()) {
    parts.emplace_back(x.builder(), part);
  }
  return parts;
}

Tensor reduce(Reduction reduction, Tensor x, ArrayRef<int64_t> axes) {
  if (axes.empty()) return x;
  Shape shape;
  for (int64_t axis : otherAxes(x.rank(), axes)) shape.push_back(x.shape()[axis]);
  return x.builder().make<ReduceOp>(x.type().clone(shape), reduction, x, axes);
}

Tensor sumAll(Tensor x) { return reduce(Reduction::Sum, x, axisRange(0, x.rank())); }
Tensor rowSum(Tensor x) { return reduce(Reduction::Sum, x, {x.rank() - 1}); }
Tensor rowMean(Tensor x) { return rowSum(x) / static_cast<double>(x.shape().back()); }
Tensor columnSum(Tensor x) { return reduce(Reduction::Sum, x, axisRange(0, x.rank() - 1)); }

Tensor rowLogSumExp(Tensor x) {
  Tensor largest = reduce(Reduction::Max, x, {x.rank() - 1});
  return log(rowSum(exp(x - alongRows(largest, x)))) + largest;
}

Tensor gather(Tensor table, Tensor indexes) {
  Shape shape(indexes.shape());
  llvm::append_range(shape, table.shape().drop_front());
  return table.builder().make<GatherOp>(table.type().clone(shape), table, indexes,
                                        /*padding_row=*/nullptr);
}

Tensor scatterAdd(Tensor table, Tensor indexes, Tensor updates) {
  return table.builder().make<ScatterAddOp>(table, indexes, updates);
}

Tensor matmul(Tensor lhs, Tensor rhs) {
  Shape shape(lhs.shape());
  shape.back() = rhs.shape().back();
  return lhs.builder().make<MatmulOp>(lhs.type().clone(shape), lhs, rhs);
}

SmallVector<int64_t> otherAxes(int64_t rank, ArrayRef<int64_t> axes) {
  return llvm::filter_to_vector(axisRange(0, rank),
                                [&](int64_t axis) { return !llvm::is_contained(axes, axis); });
}

}  // namespace reprise::graph
