#include "compiler/cuda/describe_kernel.h"

#include <limits>

#include "compiler/cuda/attention/launches.h"
#include "compiler/cuda/emitter.h"
#include "dialects/graph/kernels.h"
#include "dialects/graph/library_calls.h"
#include "runtime/format/kernel_abi.h"
#include "support/byte_size.h"
#include "support/status.h"

namespace reprise::cuda {
namespace {

using namespace graph;

/// Of a grid's blocks, and of cuBLASLt's extents.
constexpr int64_t kMaxExtent = std::numeric_limits<int32_t>::max();

schema::ElementType elementTypeOf(Value tensor) {
  return isBf16(tensor) ? schema::ElementType::BF16 : schema::ElementType::F32;
}

schema::Argument inputArgument(Value input, int64_t offset = 0) {
  return {cast<mlir::BlockArgument>(input).getArgNumber(),
          static_cast<uint64_t>(offset * elementBytes(input.getType()))};
}

/// The workspace counts as one more output.
schema::Argument outputArgument(KernelOp kernel, size_t output) {
  return {static_cast<int64_t>(kernel.getInputs().size() + output), 0};
}

absl::Status describeGenerated(KernelOp op, schema::KernelT& kernel) {
  // A launch carries 4 KiB of parameters, and one pointer is the workspace's.
  constexpr size_t kMaxTensors = 511;
  if (op.getInputs().size() + op.getOutputs().size() > kMaxTensors) {
    return badInput("a GPU's kernel takes at most %d tensors; concatenate in smaller groups",
                    kMaxTensors);
  }
  std::unique_ptr<Emitter> emitter = Emitter::create(op);
  kernel.scratch_bytes = emitter->workspaceElements() * sizeof(float);
  for (auto [number, grid] : llvm::enumerate(emitter->grids())) {
    if (grid.blocks > kMaxExtent) {
      return badInput("a kernel needs more than 2^31 blocks; use a smaller --batch or --seq");
    }
    schema::LaunchT& launch = *kernel.launches.emplace_back(std::make_unique<schema::LaunchT>());
    launch.module_ = moduleNameOf(indexBitsOf(op));
    launch.symbol = symbolOf(op, number);
    launch.grid = {static_cast<uint32_t>(grid.blocks), 1, 1};
    launch.threads = grid.threads;
    for (size_t i = 0; i <= op.getInputs().size() + op.getOutputs().size(); ++i) {
      launch.arguments.emplace_back(i, 0);
    }
    if (kernel.scratch_bytes == 0) launch.arguments.back() = {-1, 0};
  }
  return absl::OkStatus();
}

std::unique_ptr<schema::MatrixOperandT> describeMatrix(const schema::Argument& argument,
                                                       const MatrixLayout& layout) {
  auto matrix = std::make_unique<schema::MatrixOperandT>();
  matrix->argument = std::make_unique<schema::Argument>(argument);
  matrix->element_type = elementTypeOf(layout.source);
  matrix->transposed = layout.is_transposed;
  matrix->row_stride = layout.leading_stride;
  matrix->batch_stride = layout.batch_stride;
  return matrix;
}

absl::Status describeMatmul(KernelOp op, MatmulOp product, const Target& target,
                            schema::KernelT& kernel) {
  std::optional<Epilogue> epilogue = findEpilogue(product, op.getOutputs().front());
  if (!epilogue || op.getOutputs().size() > 1) {
    return runFailure("cuBLASLt has no such epilogue; fuse with library-calls");
  }
  schema::MatmulT& matmul = *(kernel.matmul = std::make_unique<schema::MatmulT>());
  matmul.batch = llvm::product_of(shapeOf(product).drop_back(2));
  matmul.m = shapeOf(product).end()[-2];
  matmul.n = shapeOf(product).back();
  matmul.k = shapeOf(product.getLhs()).back();
  if (std::max({matmul.batch, matmul.m, matmul.n, matmul.k}) > kMaxExtent) {
    return badInput("a matmul has an extent past 2^31; use a smaller --batch or --seq");
  }

  auto operand = [](Value tensor) {
    MatrixLayout layout = *matrixLayoutOf(tensor);
    return describeMatrix(inputArgument(layout.source, layout.offset), layout);
  };
  auto term = [](Value input) {
    return input ? std::make_unique<schema::Argument>(inputArgument(input)) : nullptr;
  };
  matmul.lhs = operand(product.getLhs());
  matmul.rhs = operand(product.getRhs());
  matmul.result = describeMatrix(outputArgument(op, 0), {.source = op.getOutputs().front(),
                                                         .leading_stride = matmul.n,
                                                         .batch_stride = matmul.m * matmul.n});
  matmul.bias = term(epilogue->bias);
  matmul.addend = term(epilogue->addend);
  // What cuBLASLt recommends, from Hopper on and before it.
  kernel.scratch_bytes = (target.device.architecture >= 90 ? 32 : 4) * kMebibyte;
  return absl::OkStatus();
}

schema::Argument denseInput(Value operand) {
  StridedView view = *stridedViewOf(operand);
  return inputArgument(view.source, view.offset);
}

HeadsTensor headsInput(Value operand) {
  Shape strides = stridedViewOf(operand)->strides;
  return {denseInput(operand), strides[0], strides[1], strides[2]};
}

HeadsTensor headsOutput(KernelOp kernel, size_t output) {
  ArrayRef<int64_t> shape = shapeOf(kernel.getOutputs()[output]);
  return {outputArgument(kernel, output), shape[1] * shape[2] * shape[3], shape[2] * shape[3],
          shape[3]};
}

/// All but the output and the logsumexp, which one direction writes and the other reads.
template <typename Op>
AttentionProblem problemOf(Op op) {
  ArrayRef<int64_t> query = shapeOf(op.getQuery());
  auto optional = [](Value x) { return x ? std::optional(denseInput(x)) : std::nullopt; };
  auto is_aligned = [](Value x) {
    return shapeOf(x).size() < 4 || denseInput(x).offset() % kArgumentAlignmentBytes == 0;
  };
  return {.batch = query[0],
          .queries = query[1],
          .keys = shapeOf(op.getKey())[1],
          .heads = query[2],
          .groups = shapeOf(op.getKey())[2],
          .size = query[3],
          .element_type = elementTypeOf(throughViews(op.getQuery())),
          .scale = op.getScale().convertToDouble(),
          .causal = op.getCausal(),
          .dropout = op.getDropout().convertToDouble(),
          .is_aligned = llvm::all_of(op->getOperands(), is_aligned),
          .query = headsInput(op.getQuery()),
          .key = headsInput(op.getKey()),
          .value = headsInput(op.getValue()),
          .stream = optional(op.getStream()),
          .key_mask = optional(op.getKeyMask()),
          .first_key = optional(op.getFirstKey())};
}

absl::StatusOr<AttentionLaunches> plan(KernelOp kernel, AttentionOp op) {
  AttentionProblem problem = problemOf(op);
  problem.output = headsOutput(kernel, 0);
  problem.logsumexp = outputArgument(kernel, 1);
  return planAttention(problem);
}

absl::StatusOr<AttentionLaunches> plan(KernelOp kernel, AttentionGradOp op) {
  AttentionProblem problem = problemOf(op);
  problem.output = headsInput(op.getOutput());
  problem.logsumexp = denseInput(op.getLogsumexp());
  return planAttentionGradient(problem, {.output = headsInput(op.getOutputGrad()),
                                         .query = headsOutput(kernel, 0),
                                         .key = headsOutput(kernel, 1),
                                         .value = headsOutput(kernel, 2),
                                         .workspace = outputArgument(kernel, 3)});
}

absl::Status describeLibraryCall(KernelOp op, Operation* anchor, const Target& target,
                                 schema::KernelT& kernel) {
  if (!llvm::all_of(anchor->getOpOperands(), isLibraryOperand)) {
    return runFailure("a library cannot read this operand; fuse with library-calls");
  }
  if (auto matmul = dyn_cast<MatmulOp>(anchor)) return describeMatmul(op, matmul, target, kernel);
  auto forward = dyn_cast<AttentionOp>(anchor);
  ASSIGN_OR_RETURN(AttentionLaunches planned,
                   forward ? plan(op, forward) : plan(op, cast<AttentionGradOp>(anchor)));
  kernel.scratch_bytes = planned.workspace_bytes;
  for (schema::LaunchT& launch : planned.launches) {
    kernel.launches.push_back(std::make_unique<schema::LaunchT>(std::move(launch)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<schema::KernelT> describeKernel(KernelOp kernel, const Target& target) {
  schema::KernelT description;
  description.symbol = kernel.getSymName();
  description.units = 1;
  RETURN_IF_ERROR(isGenerated(kernel)
                      ? describeGenerated(kernel, description)
                      : describeLibraryCall(kernel, anchorOf(kernel).op, target, description));
  description.scratch_bytes =
      llvm::alignTo(description.scratch_bytes, format::kCudaArenaAlignmentBytes);
  return description;
}

}  // namespace reprise::cuda
