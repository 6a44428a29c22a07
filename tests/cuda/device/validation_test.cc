// What the loader refuses in a program for CUDA.
#include <functional>

#include "tests/cuda/device/regression_program.h"

namespace reprise::test {
namespace {

using schema::ProgramT;

void expectRefusal(std::string_view cause, const std::function<void(ProgramT&)>& spoil) {
  ProgramT program = regressionProgram();
  spoil(program);
  EXPECT_TRUE(isBadInput(toFile(program), {"toy.rpx", cause}));
}

schema::MatmulT& matmul(ProgramT& program) { return *program.kernels[0]->matmul; }
schema::LaunchT& launch(ProgramT& program) { return *program.kernels[1]->launches[0]; }

TEST(CudaValidation, ChecksTheProgram) {
  expectRefusal("not like 'sm_90'", [](ProgramT& p) { p.target->name = "sm_90a"; });
  expectRefusal("exceeds its peak", [](ProgramT& p) { p.peak_bytes = 0; });
  expectRefusal("no PTX version", [](ProgramT& p) { p.modules[0]->ptx = "/* .version 8.0"; });
  expectRefusal("plain file name", [](ProgramT& p) { p.modules[0]->name = "../a"; });
  expectRefusal("used twice", [](ProgramT& p) {
    p.modules.push_back(std::make_unique<schema::ModuleT>(*p.modules[0]));
  });
  expectRefusal("one unit", [](ProgramT& p) { p.kernels[0]->units = 0; });
  expectRefusal("misaligned workspace",
                [](ProgramT& p) { *p.entries[0]->commands[0]->workspace = {64, 1024}; });
}

TEST(CudaValidation, ChecksLaunches) {
  expectRefusal("module that does not exist", [](ProgramT& p) { launch(p).module_ = "other"; });
  expectRefusal("three axes", [](ProgramT& p) { launch(p).grid = {1}; });
  expectRefusal("too large a grid", [](ProgramT& p) { launch(p).grid = {1, 65536, 1}; });
  expectRefusal("count of threads", [](ProgramT& p) { launch(p).threads = 1025; });
  expectRefusal("does not have", [](ProgramT& p) { launch(p).arguments[0] = {6, 0}; });
  expectRefusal("does not have", [](ProgramT& p) { launch(p).arguments[0] = {-2, 0}; });
  expectRefusal("exceeds its slice", [](ProgramT& p) { launch(p).arguments[0] = {0, UINT64_MAX}; });
  expectRefusal("both launches and a matmul",
                [](ProgramT& p) { p.kernels[0]->launches.swap(p.kernels[1]->launches); });
}

TEST(CudaValidation, ChecksMatmuls) {
  expectRefusal("bad size", [](ProgramT& p) { matmul(p).k = 0; });
  expectRefusal("types",
                [](ProgramT& p) { matmul(p).rhs->element_type = schema::ElementType::BF16; });
  expectRefusal("transposed result", [](ProgramT& p) { matmul(p).result->transposed = true; });
  expectRefusal("bad stride", [](ProgramT& p) { matmul(p).lhs->row_stride = kFeatures - 1; });
  expectRefusal("overlap", [](ProgramT& p) { matmul(p).batch = 2; });
  expectRefusal("exceeds its slice", [](ProgramT& p) { matmul(p).lhs->row_stride = INT64_MAX; });
  expectRefusal("exceeds its slice", [](ProgramT& p) { matmul(p).bias = argument(2, 4); });
  expectRefusal("exceeds its slice", [](ProgramT& p) { matmul(p).addend = argument(2); });
  expectRefusal("misaligned argument", [](ProgramT& p) { matmul(p).bias = argument(0, 2); });
  expectRefusal("does not have", [](ProgramT& p) { matmul(p).rhs->argument = argument(-1); });
  expectRefusal("may only read", [](ProgramT& p) { matmul(p).result->argument = argument(0); });
}

}  // namespace
}  // namespace reprise::test
