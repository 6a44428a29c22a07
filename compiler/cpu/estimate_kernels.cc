#include "llvm/ADT/TypeSwitch.h"

#include "compiler/cpu/emitter.h"
#include "compiler/cpu/passes.h"

namespace reprise::cpu {

#define GEN_PASS_DEF_ESTIMATEKERNELSPASS
#include "compiler/cpu/passes.h.inc"

namespace {

using namespace graph;

// A typical server core. The planner needs only the ratios between kernels to be right.
constexpr double kVectorOpsPerSecond = 2 * 3e9;
constexpr double kBytesPerSecond = 12e9;
constexpr double kMatmulEfficiency = 0.88;
constexpr double kAttentionEfficiency = 0.65;
constexpr double kLaunchSeconds = 1e-6;

/// The vector instructions that one vector of an op's result takes, about.
double instructionsOf(Operation* op) {
  return llvm::TypeSwitch<Operation*, double>(op)
      .Case([](RandomOp) { return 30; })
      .Case<ExpOp, LogOp, TanhOp, ErfOp>([](auto) { return 15; })
      .Case<DivOp, SqrtOp>([](auto) { return 8; })
      .Default([](Operation* other) { return isElementwise(other) ? 1 : 0; });
}

double arithmeticSeconds(Operation* op, const Target& target) {
  double elements_per_second = kVectorOpsPerSecond * static_cast<double>(target.lanes);
  if (auto contraction = dyn_cast<ContractionOp>(op)) {
    double flops_per_op = target.has("fma") || target.has("neon") ? 2 : 1;
    double efficiency = isa<MatmulOp>(op) ? kMatmulEfficiency : kAttentionEfficiency;
    return contraction.flops() / (elements_per_second * flops_per_op * efficiency);
  }
  auto elements = static_cast<double>(typeOf(op->getResult(0)).getNumElements());
  return instructionsOf(op) * elements / elements_per_second;
}

double secondsOnOneThread(KernelOp kernel, const Target& target) {
  double seconds = 0;
  for (Operation& op : kernel.getBody()->without_terminator()) {
    seconds += arithmeticSeconds(&op, target);
  }
  for (Value tensor : llvm::concat<Value>(ValueRange(kernel.getInputs()), kernel.getOutputs())) {
    // Only a few rows of a table are touched.
    if (llvm::any_of(tensor.getUsers(), llvm::IsaPred<GatherOp>)) continue;
    seconds += static_cast<double>(sizeBytes(tensor.getType())) / kBytesPerSecond;
  }
  return seconds;
}

struct EstimateKernels : impl::EstimateKernelsPassBase<EstimateKernels> {
  using Base::Base;

  void runOnOperation() override {
    llvm::FailureOr<Target> parsed = parseTarget(getOperation(), target);
    if (failed(parsed)) {
      signalPassFailure();
      return;
    }
    estimateKernels(getOperation(), *parsed, threads, max_threads);
  }
};

}  // namespace

void estimateKernels(ModuleOp module, const Target& target, int64_t threads, int64_t max_threads) {
  for (KernelOp kernel : module.getOps<KernelOp>()) {
    Work work = Emitter::create(kernel, target)->work();
    auto busy_threads = static_cast<double>(std::min(threads, ceilDiv(work.units, work.grain)));
    kernel.setSeconds(
        llvm::APFloat(kLaunchSeconds + secondsOnOneThread(kernel, target) / busy_threads));
    kernel.setWorkspaceBytes(work.scratchBytes() * std::min(max_threads, work.units));
  }
}

llvm::FailureOr<Target> parseTarget(ModuleOp module, const std::string& text) {
  absl::StatusOr<Target> target = Target::parse(text);
  if (target.ok()) return *target;
  return module.emitError(std::string(target.status().message()));
}

}  // namespace reprise::cpu
