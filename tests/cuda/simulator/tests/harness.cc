#include "tests/cuda/simulator/tests/harness.h"

#include <cstdlib>
#include <stdexcept>

#include "tests/cuda/simulator/ptx/numbers.h"

namespace reprise::simulator {

void must(CUresult result) {
  if (result != CUDA_SUCCESS) throw std::runtime_error(std::to_string(result) + ": " + lastFault());
}

testing::AssertionResult faults(int result, int expected, std::string_view cause) {
  if (result == expected && lastFault().find(cause) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "got " << result << " and '" << lastFault() << "', not "
                                     << expected << " and '" << cause << "'";
}

std::string moduleWith(std::string_view body) {
  return R"(.version 8.3
    .target sm_90
    .address_size 64
    .extern .shared .align 16 .b8 dynamic[];
    .visible .entry test(.param .u64 parameter) {
    .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<16>, %t, %tile; .reg .b64 %d<4>, %buffer, %word;
    .shared .align 16 .b8 tile[4096];
    ld.param.u64 %buffer, [parameter];
    mov.u32 %t, %tid.x;
    mad.wide.u32 %word, %t, 4, %buffer;
    mov.u32 %tile, tile;

    )" + std::string(body) +
         "\n}";
}

void SimulatorTest::TearDown() {
  for (const char* variable : variables_) unsetenv(variable);
  reset();
}

void SimulatorTest::restart(const char* variable, const std::string& value) {
  if (variable != nullptr) setenv(variables_.emplace_back(variable), value.c_str(), 1);
  reset();
  CUcontext context = nullptr;
  must(cuInit(0));
  must(cuDevicePrimaryCtxRetain(&context, 0));
  must(cuCtxSetCurrent(context));
}

CUdeviceptr SimulatorTest::allocate(size_t bytes) {
  CUdeviceptr address = 0;
  must(cuMemAlloc(&address, bytes));
  return address;
}

CUstream SimulatorTest::newStream() {
  CUstream stream = nullptr;
  must(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

CUfunction SimulatorTest::load(const std::string& ptx, const char* name) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  must(cuModuleLoadData(&module, ptx.c_str()));
  must(cuModuleGetFunction(&function, module, name));
  return function;
}

CUresult SimulatorTest::run(std::string_view body, CUdeviceptr buffer, Shape shape) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CUresult result = cuModuleLoadData(&module, moduleWith(body).c_str());
  if (result == CUDA_SUCCESS) result = cuModuleGetFunction(&function, module, "test");
  if (result == CUDA_SUCCESS) result = launch(function, shape, buffer);
  return result == CUDA_SUCCESS ? cuCtxSynchronize() : result;
}

std::vector<float> smallNumbers(size_t count, uint32_t seed) {
  std::vector<float> values(count);
  for (float& value : values) {
    seed = seed * 1664525 + 1013904223;
    value = static_cast<float>((seed >> 16) % 33) / 8 - 2;
  }
  return values;
}

std::vector<uint16_t> toBf16(const std::vector<float>& values) {
  std::vector<uint16_t> bits;
  bits.reserve(values.size());
  for (const float value : values) bits.push_back(floatToBf16(value));
  return bits;
}

}  // namespace reprise::simulator
