#include "compiler/codegen/links.h"
#include "compiler/codegen/workload.h"
#include "compiler/cpu/emitter.h"
#include "compiler/cpu/pairs.h"
#include "compiler/cpu/passes.h"
#include "dialects/graph/collectives.h"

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
/// Nothing tells where a launcher will put the ranks, so they are taken to share a machine.
constexpr Interconnect kSharedMemory = {
    .ranks_per_machine = format::kMaxRanks,
    .within_machine = {.latency_seconds = 2e-6, .bytes_per_second = 4e9}};

double secondsOnOneThread(KernelOp kernel, const Target& target) {
  codegen::Workload load = codegen::workloadOf(kernel);
  double flops_per_op = target.has("fma") || target.has("neon") ? 2 : 1;
  for (MatmulOp product : kernel.getOps<MatmulOp>()) {
    if (isMultipliedInPairs(product, target)) flops_per_op *= 2;
  }
  double flops =
      load.matmul_flops / kMatmulEfficiency + load.attention_flops / kAttentionEfficiency;
  return (flops / flops_per_op + load.instructions) /
             (kVectorOpsPerSecond * static_cast<double>(target.lanes)) +
         load.bytes / kBytesPerSecond;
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
    if (CollectiveOp collective = collectiveOf(kernel)) {
      kernel.setSeconds(llvm::APFloat(codegen::collectiveSeconds(collective, kSharedMemory)));
      continue;
    }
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
