#include "tests/cuda/device/regression_program.h"

#include <array>
#include <bit>

#include "runtime/format/kernel_abi.h"
#include "runtime/format/settings.h"

namespace reprise::test {
namespace {

using enum schema::VariableKind;

constexpr float kBias = 0.5;
constexpr float kFirstWeight = 0.25;

/// One thread a row. It takes a null pointer and constants, and sums through shared memory that
/// lies past the 48 KiB which need no opt-in.
constexpr std::string_view kErrorsPtx = R"(// A comment may come first.
.version 8.6
.target sm_80
.address_size 64

.extern .shared .align 16 .b8 squares[];

.visible .entry errors(.param .u64 predicted, .param .u64 wanted, .param .u64 rate,
                       .param .u64 corrections, .param .u64 loss, .param .u64 absent,
                       .param .align 4 .b8 constants[8]) {
  .reg .pred %p<2>;
  .reg .b32 %r<4>;
  .reg .f32 %f<10>;
  .reg .b64 %rd<8>;
  ld.param.u64 %rd6, [absent];
  setp.ne.u64 %p0, %rd6, 0;
  @%p0 bra DONE;
  ld.param.u64 %rd1, [predicted];
  ld.param.u64 %rd2, [wanted];
  ld.param.u64 %rd3, [rate];
  ld.param.u64 %rd4, [corrections];
  ld.param.u64 %rd5, [loss];
  ld.param.f32 %f0, [constants];
  ld.param.f32 %f1, [constants+4];
  mov.u32 %r0, %tid.x;
  mul.wide.u32 %rd0, %r0, 4;
  add.s64 %rd1, %rd1, %rd0;
  add.s64 %rd2, %rd2, %rd0;
  add.s64 %rd4, %rd4, %rd0;
  ld.global.f32 %f2, [%rd1];
  ld.global.f32 %f3, [%rd2];
  ld.global.f32 %f4, [%rd3];
  sub.f32 %f2, %f2, %f3;
  mul.f32 %f4, %f4, %f1;
  mul.f32 %f4, %f4, %f2;
  st.global.f32 [%rd4], %f4;
  mul.f32 %f2, %f2, %f2;
  mov.u32 %r1, squares;
  mad.lo.s32 %r2, %r0, 4, %r1;
  st.shared.f32 [%r2+65536], %f2;
  bar.sync 0;
  setp.ne.u32 %p1, %r0, 0;
  @%p1 bra DONE;
  ld.shared.v4.f32 {%f5, %f6, %f7, %f8}, [%r1+65536];
  add.f32 %f9, %f5, %f6;
  add.f32 %f9, %f9, %f7;
  add.f32 %f9, %f9, %f8;
  mul.f32 %f9, %f9, %f0;
  st.global.f32 [%rd5], %f9;
DONE:
  ret;
}
)";

template <typename Table>
Table& append(std::vector<std::unique_ptr<Table>>& tables) {
  return *tables.emplace_back(std::make_unique<Table>());
}

schema::Slice allocate(schema::ProgramT& program, uint64_t bytes) {
  constexpr uint64_t kAlignment = format::kCudaArenaAlignmentBytes;
  const uint64_t offset = (program.arena_bytes + kAlignment - 1) / kAlignment * kAlignment;
  program.arena_bytes = offset + bytes;
  return {offset, bytes};
}

void describeErrors(schema::KernelT& kernel) {
  schema::LaunchT& launch = append(kernel.launches);
  launch.module_ = "regression";
  launch.symbol = "errors";
  launch.grid = {1, 1, 1};
  launch.threads = kRows;
  launch.dynamic_shared_bytes = 65536 + 4 * kRows;
  for (const int64_t slice : {0, 1, 2, 3, 4, -1}) launch.arguments.emplace_back(slice, 0);
  // What the sum of squares is scaled by, and each error.
  const auto constants =
      std::bit_cast<std::array<uint8_t, 8>>(std::array{1.0F / kRows, -2.0F / kRows});
  launch.constants.assign(constants.begin(), constants.end());
}

float featureAt(int64_t row, int64_t column) {
  return static_cast<float>((row * 5 + column * 3) % 7 - 3) / 4;
}

float targetAt(int64_t row) { return featureAt(row, 0) - 2 * featureAt(row, 2) + kBias; }

}  // namespace

schema::ProgramT emptyCudaProgram() {
  schema::ProgramT program;
  program.target = std::make_unique<schema::TargetT>();
  program.target->architecture = format::kCudaArchitecture;
  program.target->name = "sm_80";
  append(program.entries).name = format::kTrainEntry;
  return program;
}

void finish(schema::ProgramT& program) { program.peak_bytes = program.arena_bytes + kMebibyte; }

schema::Slice addBuffer(schema::ProgramT& program, std::string name, schema::VariableKind kind,
                        std::vector<int64_t> shape, schema::ElementType type) {
  allocate(program, 0);
  return *addVariable(program, std::move(name), kind, std::move(shape), type).slice;
}

schema::KernelT& addKernel(schema::ProgramT& program, const std::string& symbol,
                           std::vector<schema::Slice> reads, std::vector<schema::Slice> writes) {
  schema::CommandT& command = append(program.entries.front()->commands);
  command.kernel = program.kernels.size();
  command.reads = std::move(reads);
  command.writes = std::move(writes);
  command.workspace = std::make_unique<schema::Slice>(allocate(program, 1024));
  command.label = "layer 0 " + symbol;
  schema::KernelT& kernel = append(program.kernels);
  kernel.symbol = symbol;
  kernel.units = 1;
  kernel.scratch_bytes = 1024;
  return kernel;
}

std::unique_ptr<schema::Argument> argument(int64_t slice, uint64_t offset_bytes) {
  return std::make_unique<schema::Argument>(slice, offset_bytes);
}

std::unique_ptr<schema::MatrixOperandT> matrix(int64_t slice, int64_t row_stride, bool transposed) {
  auto made = std::make_unique<schema::MatrixOperandT>();
  made->argument = argument(slice);
  made->row_stride = row_stride;
  made->transposed = transposed;
  return made;
}

schema::ProgramT regressionProgram(uint64_t padding_bytes) {
  schema::ProgramT program = emptyCudaProgram();
  schema::ModuleT& module = append(program.modules);
  module.name = "regression";
  module.ptx = kErrorsPtx;

  allocate(program, padding_bytes);
  const schema::Slice weight = addBuffer(program, "weight", Parameter, {kFeatures, 1});
  program.variables.back()->initializer_value = kFirstWeight;
  const schema::Slice bias = addBuffer(program, "bias", Buffer, {1});
  program.variables.back()->initializer_value = kBias;
  const schema::Slice x = addBuffer(program, "x", Input, {kRows, kFeatures});
  const schema::Slice y = addBuffer(program, "y", Input, {kRows, 1});
  const schema::Slice rate = addBuffer(program, std::string(format::kLearningRate), Setting, {1});
  const schema::Slice loss = addBuffer(program, std::string(format::kLoss), Output, {1});
  const schema::Slice predicted = allocate(program, kRows * sizeof(float));
  const schema::Slice corrections = allocate(program, kRows * sizeof(float));

  auto predict = std::make_unique<schema::MatmulT>();
  std::tie(predict->m, predict->n, predict->k) = std::tuple(kRows, 1, kFeatures);
  predict->lhs = matrix(0, kFeatures);
  predict->rhs = matrix(1, 1);
  predict->bias = argument(2);
  predict->result = matrix(3, 1);
  addKernel(program, "predict", {x, weight, bias}, {predicted}).matmul = std::move(predict);

  describeErrors(addKernel(program, "errors", {predicted, y, rate}, {corrections, loss}));

  auto update = std::make_unique<schema::MatmulT>();
  std::tie(update->m, update->n, update->k) = std::tuple(kFeatures, 1, kRows);
  update->lhs = matrix(0, kFeatures, /*transposed=*/true);
  update->rhs = matrix(1, 1);
  update->addend = argument(2);
  update->result = matrix(3, 1);
  addKernel(program, "update", {x, corrections, weight}, {weight}).matmul = std::move(update);
  finish(program);
  return program;
}

std::string regressionRows() {
  std::vector<float> x;
  std::vector<float> y;
  for (int64_t row = 0; row < 2 * kRows; ++row) {
    for (int64_t column = 0; column < kFeatures; ++column) x.push_back(featureAt(row, column));
    y.push_back(targetAt(row));
  }
  return safetensorsBytes(
      {{"x", DType::kF32, {2 * kRows, kFeatures}, x}, {"y", DType::kF32, {2 * kRows, 1}, y}});
}

std::vector<double> regressionLosses(int steps, double learning_rate) {
  std::vector<double> losses(steps);
  std::vector<double> weight(kFeatures, kFirstWeight);
  for (int step = 0; step < steps; ++step) {
    std::vector<double> updated = weight;
    for (int64_t slot = 0; slot < kRows; ++slot) {
      const int64_t row = step % 2 * kRows + slot;
      double error = kBias - targetAt(row);
      for (int64_t i = 0; i < kFeatures; ++i) error += featureAt(row, i) * weight[i];
      losses[step] += error * error / kRows;
      for (int64_t i = 0; i < kFeatures; ++i) {
        updated[i] -= learning_rate * 2 * error * featureAt(row, i) / kRows;
      }
    }
    weight = updated;
  }
  return losses;
}

}  // namespace reprise::test
