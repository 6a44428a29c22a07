#include "compiler/cpu/backend.h"

#include "compiler/cpu/emitter.h"
#include "compiler/cpu/native_code.h"
#include "compiler/cpu/passes.h"
#include "runtime/format/kernel_abi.h"
#include "support/byte_size.h"
#include "support/status.h"

namespace reprise::cpu {
namespace {

class CpuBackend : public Backend {
 public:
  CpuBackend(Target target, const CompileOptions& options)
      : target_(std::move(target)),
        threads_(options.threads),
        max_threads_(options.max_threads),
        cache_folder_(options.kernel_cache) {}

  Traits traits() const override {
    // Either is hundreds of rows, enough to pay for packing the weight once for each chunk.
    return {.rows_chunk_bytes = 32 * kMebibyte,
            .logits_chunk_bytes = 64 * kMebibyte,
            .min_attention_groups = 8,
            .alignment_bytes = format::kArenaAlignmentBytes};
  }

  int64_t reserveBytes(const format::ReserveInputs& inputs) const override {
    return format::reserveBytes(inputs);
  }

  int64_t peakBytes(int64_t arena_bytes, const format::ReserveInputs& inputs) const override {
    return format::peakBytes(arena_bytes, inputs);
  }

  LogicalResult estimateKernels(ModuleOp module) const override {
    cpu::estimateKernels(module, target_, threads_, max_threads_);
    return success();
  }

  void describeTarget(schema::ProgramT& program) const override {
    program.max_threads = max_threads_;
    program.target = std::make_unique<schema::TargetT>();
    program.target->architecture = target_.architecture;
    program.target->name = target_.name;
    program.target->features = target_.features;
  }

  schema::KernelT describeKernel(graph::KernelOp op) const override {
    Work work = Emitter::create(op, target_)->work();
    schema::KernelT kernel;
    kernel.symbol = op.getSymName();
    kernel.units = work.units;
    kernel.grain = work.grain;
    kernel.scratch_bytes = work.scratchBytes();
    return kernel;
  }

  void emitKernels(ModuleOp module) const override { cpu::emitKernels(module, target_); }

  absl::StatusOr<Listings> generateCode(ModuleOp module, schema::ProgramT& program,
                                        bool keeps_listings) const override {
    ASSIGN_OR_RETURN(ObjectCache cache,
                     cache_folder_.empty() ? ObjectCache() : ObjectCache::open(cache_folder_));
    ASSIGN_OR_RETURN(NativeCode code, generateNativeCode(module, target_, cache, keeps_listings));
    program.code.assign(code.shared_object.begin(), code.shared_object.end());
    return Listings{{"kernels.ll", code.llvm_ir}, {"kernels.s", code.assembly}};
  }

 private:
  Target target_;
  int threads_;
  int max_threads_;
  std::string cache_folder_;
};

}  // namespace

std::unique_ptr<Backend> createBackend(Target target, const CompileOptions& options) {
  return std::make_unique<CpuBackend>(std::move(target), options);
}

}  // namespace reprise::cpu
