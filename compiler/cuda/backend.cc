#include "compiler/cuda/backend.h"

#include <bit>

#include "compiler/cuda/attention/launches.h"
#include "compiler/cuda/describe_kernel.h"
#include "compiler/cuda/passes.h"
#include "compiler/cuda/ptx.h"
#include "runtime/format/kernel_abi.h"
#include "runtime/format/program_file.h"
#include "support/byte_size.h"
#include "support/status.h"

namespace reprise::cuda {
namespace {

/// A context takes 300 MB or more, and cuBLASLt loads its kernels on top of that.
constexpr int64_t kOneRankReserveBytes = kGibibyte;

/// Users of NCCL report 0.5 to 1.6 GB, by the number of GPUs and the kind of their links.
constexpr int64_t kCommunicatorBytes = kGibibyte;

constexpr int64_t kMaxReserveBytes = 1024 * kGibibyte;

/// Allows a communicator for every kind of group that the mesh has.
int64_t defaultReserveBytes(const format::Mesh& mesh) {
  const int groups = (1 << std::popcount(mesh.spread(format::kAllAxes))) - 1;
  return kOneRankReserveBytes + groups * kCommunicatorBytes;
}

class CudaBackend : public Backend {
 public:
  CudaBackend(Target target, const CompileOptions& options)
      : target_(std::move(target)),
        reserve_bytes_(options.reserve_bytes.value_or(defaultReserveBytes(options.mesh))),
        is_device_named_(!options.device.empty()) {}

  Traits traits() const override {
    // A GPU needs thousands of rows to be busy, and rows of whole cache lines to be fast.
    return {.rows_chunk_bytes = 2 * kGibibyte,
            .logits_chunk_bytes = kGibibyte,
            .class_multiple = 64,
            .library_calls = true,
            .window_chunk_bytes = 256 * kMebibyte,
            .alignment_bytes = format::kCudaArenaAlignmentBytes,
            .memory_bytes = is_device_named_ ? std::optional(target_.device.usable_memory_bytes)
                                             : std::nullopt};
  }

  int64_t reserveBytes(const format::ReserveInputs& /*inputs*/) const override {
    return reserve_bytes_;
  }

  int64_t peakBytes(int64_t arena_bytes, const format::ReserveInputs& /*inputs*/) const override {
    return arena_bytes + reserve_bytes_;
  }

  LogicalResult estimateKernels(ModuleOp module) const override {
    return cuda::estimateKernels(module, target_);
  }

  void describeTarget(schema::ProgramT& program) const override {
    program.target = std::make_unique<schema::TargetT>();
    program.target->architecture = format::kCudaArchitecture;
    program.target->name = target_.name();
    schema::CardT& card = *(program.target->card = std::make_unique<schema::CardT>());
    card.name = target_.device.name;
    card.bytes_per_second = target_.device.bytes_per_second;
    card.f32_flops = target_.device.f32_flops;
    card.bf16_flops = target_.device.bf16_flops;
  }

  // Estimating has already reported any kernel that has no description.
  schema::KernelT describeKernel(graph::KernelOp kernel) const override {
    return *cuda::describeKernel(kernel, target_);
  }

  void emitKernels(ModuleOp module) const override { cuda::emitKernels(module); }

  absl::StatusOr<Listings> generateCode(ModuleOp module, schema::ProgramT& program,
                                        bool /*keeps_listings*/) const override {
    ASSIGN_OR_RETURN(auto modules, generatePtx(module, target_));
    for (const auto& kernel : program.kernels) {
      for (const auto& launch : kernel->launches) {
        if (!modules.contains(launch->module_))
          modules[launch->module_] = attentionPtx(launch->module_);
      }
    }
    Listings listings;
    for (const auto& [name, ptx] : modules) {
      schema::ModuleT& added = *program.modules.emplace_back(std::make_unique<schema::ModuleT>());
      added.name = name;
      added.ptx = listings[name + ".ptx"] = ptx;
    }
    return listings;
  }

 private:
  Target target_;
  int64_t reserve_bytes_;
  bool is_device_named_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> createBackend(const CompileOptions& options) {
  ASSIGN_OR_RETURN(Target target, Target::parse(options.target, options.device));
  if (!options.device.empty() && options.budget_bytes > target.device.memory_bytes) {
    return badInput("--budget is more than the %s of --device %s; lower it, or leave it out",
                    formatBytes(target.device.memory_bytes), options.device);
  }
  if (options.reserve_bytes > kMaxReserveBytes) {
    return badInput("--reserve may be at most %s", formatBytes(kMaxReserveBytes));
  }
  return std::make_unique<CudaBackend>(std::move(target), options);
}

}  // namespace reprise::cuda
