#include <span>

#include "llvm/ADT/SetVector.h"
#include "mlir/IR/IRMapping.h"

#include "dialects/graph/builder.h"
#include "passes/parallel/layout.h"
#include "passes/passes.h"

namespace reprise {

#define GEN_PASS_DEF_CHUNKROWSPASS
#include "passes/passes.h.inc"

namespace {

using namespace graph;
using parallel::Layout;

/// Every chunk is ops of its own, for the planner to order.
constexpr int64_t kMaxChunks = 16;

/// The operands that an op reads by rows, if each row of its results follows from the same row of
/// those and from the whole of the others. Ranks could divide such an op in the same way.
std::optional<SmallVector<unsigned>> rowOperands(Operation* op) {
  if (op->getNumResults() == 0 || isa<LoadOp>(op)) return std::nullopt;
  ArrayRef<int64_t> shape = shapeOf(op->getResult(0));
  if (shape.empty() || shape.size() > 2) return std::nullopt;
  // To these, a vector is one row.
  if (shape.size() == 1 && isa<DropoutOp, NormalizeOp>(op)) return std::nullopt;
  if (isa<ConstantOp>(op)) return SmallVector<unsigned>();
  auto signature = parallel::signatureWith(op, op->getNumOperands(), Layout::cut(0), /*ranks=*/1);
  if (!signature) return std::nullopt;

  SmallVector<unsigned> operands;
  for (auto [port, layout] : llvm::enumerate(*signature)) {
    if (!layout.isCut()) continue;
    if (layout != Layout::cut(0) || shapeOf(parallel::valueAt(op, port))[0] != shape[0]) {
      return std::nullopt;
    }
    if (port < op->getNumOperands()) operands.push_back(port);
  }
  return operands;
}

/// Whether all the rows of an op's result are alike, as those of a constant or a bias are.
bool repeatsOneRow(Operation* op) {
  auto operands = rowOperands(op);
  return operands && operands->empty();
}

/// Row-wise ops in their order. No other op between the first and the last uses their results.
class Stretch {
 public:
  bool feeds(Operation* op) const {
    return llvm::any_of(op->getOperands(), [&](Value x) { return makes(x); });
  }

  /// Whether a row-wise op can come next.
  bool admits(Operation* op, ArrayRef<unsigned> row_operands) const {
    auto needs_all_rows = [&](mlir::OpOperand& operand) {
      return makes(operand.get()) && !llvm::is_contained(row_operands, operand.getOperandNumber());
    };
    return !empty() && shapeOf(op->getResult(0))[0] == rows() &&
           tagOf(op).getLayer() == tagOf(ops_.front()).getLayer() &&
           llvm::none_of(op->getOpOperands(), needs_all_rows);
  }

  void append(Operation* op) { ops_.insert(op); }

  bool empty() const { return ops_.empty(); }
  int64_t rows() const { return shapeOf(ops_.front()->getResult(0))[0]; }

  /// Chunks gain nothing by being smaller than what exists whole in any case: the stretch's
  /// outputs, and the sum of a weight's gradient.
  int64_t usefulChunks(int64_t max_bytes) const {
    int64_t output_bytes = 0;
    for (Value output : outputs()) output_bytes += sizeBytes(output.getType());
    int64_t chunks = 1;
    for (Operation* op : llvm::make_filter_range(ops_, llvm::IsaPred<MatmulOp>)) {
      auto product = cast<MatmulOp>(op);
      int64_t bytes = std::max({max_bytes, output_bytes, sizeBytes(product.getRhs().getType())});
      chunks = std::max(chunks, llvm::divideCeilSigned(sizeBytes(product.getType()), bytes));
    }
    return std::min(chunks, kMaxChunks);
  }

  /// Replaces the ops with one copy of them all for each chunk, where the last one stood.
  void expand(ArrayRef<int64_t> chunk_rows) {
    SmallVector<Value> wholes = outputs();
    Builder b(ops_.back());
    std::vector<mlir::IRMapping> chunks(chunk_rows.size());
    for (Operation* op : ops_) divideInputs(b, op, chunk_rows, chunks);

    int64_t first_row = 0;
    for (auto [rows, chunk] : llvm::zip(chunk_rows, chunks)) {
      for (Operation* op : ops_) {
        if (auto dropout = dyn_cast<DropoutOp>(copyFor(b, op, rows, chunk))) {
          dropout.setFirstRow(dropout.getFirstRow() + first_row);
        }
      }
      first_row += rows;
    }

    for (Value whole : wholes) {
      b.deriveFrom(whole.getDefiningOp(), Phase::Forward);
      auto part_of = [&](const mlir::IRMapping& chunk) { return b(chunk.lookup(whole)); };
      whole.replaceAllUsesWith(concat(llvm::map_to_vector(chunks, part_of), 0));
    }
    for (Operation* op : llvm::reverse(ops_)) op->erase();
  }

 private:
  bool makes(Value value) const { return ops_.contains(value.getDefiningOp()); }

  SmallVector<Value> outputs() const {
    auto is_outside = [&](Operation* user) { return !ops_.contains(user); };
    SmallVector<Value> values;
    for (Operation* op : ops_) {
      for (Value result : op->getResults()) {
        if (llvm::any_of(result.getUsers(), is_outside)) values.push_back(result);
      }
    }
    return values;
  }

  /// Gives each chunk its part of what an op reads from outside the stretch.
  void divideInputs(Builder& b, Operation* op, ArrayRef<int64_t> chunk_rows,
                    std::span<mlir::IRMapping> chunks) const {
    for (unsigned operand : rowOperands(op).value_or(SmallVector<unsigned>())) {
      Value whole = op->getOperand(operand);
      if (makes(whole) || chunks.front().contains(whole)) continue;
      if (repeatsOneRow(whole.getDefiningOp())) continue;
      b.deriveFrom(op, Phase::Forward);
      for (auto [chunk, part] : llvm::zip(chunks, split(b(whole), 0, chunk_rows))) {
        chunk.map(whole, Value(part));
      }
    }
  }

  /// A bias is repeated anew in each chunk, so that its gradient too is summed chunk by chunk.
  static Operation* copyFor(Builder& b, Operation* op, int64_t rows, mlir::IRMapping& chunk) {
    SmallVector<Value> operands(op->getOperands());
    for (unsigned operand : rowOperands(op).value_or(SmallVector<unsigned>())) {
      Value whole = operands[operand];
      if (!chunk.contains(whole)) copyFor(b, whole.getDefiningOp(), rows, chunk);
      operands[operand] = chunk.lookup(whole);
    }
    Operation* copy = b.ops().clone(*op);
    copy->setOperands(operands);
    for (Value result : copy->getResults()) {
      Shape shape(shapeOf(result));
      shape[0] = rows;
      result.setType(typeOf(result).clone(shape));
    }
    chunk.map(op->getResults(), copy->getResults());
    return copy;
  }

  llvm::SetVector<Operation*> ops_;
};

std::vector<Stretch> findStretches(EntryOp entry) {
  std::vector<Stretch> stretches(1);
  for (Operation& op : *entry.getBody()) {
    auto operands = rowOperands(&op);
    bool is_rowwise = operands && !operands->empty();
    if (is_rowwise ? !stretches.back().admits(&op, *operands) : stretches.back().feeds(&op)) {
      stretches.emplace_back();
    }
    if (is_rowwise) stretches.back().append(&op);
  }
  std::erase_if(stretches, [](const Stretch& stretch) { return stretch.empty(); });
  return stretches;
}

struct ChunkRows : impl::ChunkRowsPassBase<ChunkRows> {
  using Base::Base;

  void runOnOperation() override {
    for (EntryOp entry : getOperation().getOps<EntryOp>()) {
      for (Stretch& stretch : findStretches(entry)) {
        SmallVector<int64_t> chunk_rows = divide(stretch.rows(), stretch.usefulChunks(max_bytes));
        if (chunk_rows.size() > 1) stretch.expand(chunk_rows);
      }
    }
  }

  /// Equal chunks share their kernels.
  SmallVector<int64_t> divide(int64_t rows, int64_t count) const {
    int64_t each = llvm::divideCeilSigned(rows, count * row_multiple) * row_multiple;
    SmallVector<int64_t> chunk_rows(rows / each, each);
    if (rows % each != 0) chunk_rows.push_back(rows % each);
    return chunk_rows;
  }
};

}  // namespace
}  // namespace reprise
