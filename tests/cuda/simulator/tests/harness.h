// A fresh simulated device for each test, and short ways to run PTX on it.
#pragma once

#include <cuda.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tests/cuda/simulator/simulator.h"

namespace reprise::simulator {

/// The test fails and ends unless the call succeeded.
void must(CUresult result);

/// Whether a call returned `expected`, and the last fault mentions `cause`.
testing::AssertionResult faults(int result, int expected, std::string_view cause);

/// A module whose kernel `test` runs `body`, which starts on line `kBodyLine`. It finds its one
/// parameter in %buffer, the thread's index in %t, and `%buffer + 4 * %t` in %word. It may use
/// %p<4>, %h<4>, %r<16>, %d<4>, and the 4096 bytes of `tile` at %tile.
std::string moduleWith(std::string_view body);
constexpr int kBodyLine = 13;

struct Shape {
  unsigned threads = 32;
  unsigned blocks = 1;
  unsigned shared_bytes = 0;
  CUstream stream = nullptr;
};

class SimulatorTest : public testing::Test {
 protected:
  void SetUp() override { restart(); }
  void TearDown() override;

  /// Starts anew, with one variable of the environment set until the test ends.
  void restart(const char* variable = nullptr, const std::string& value = "");

  static CUdeviceptr allocate(size_t bytes);
  static CUstream newStream();
  static CUfunction load(const std::string& ptx, const char* name = "test");

  template <typename Element>
  static CUdeviceptr upload(const std::vector<Element>& elements) {
    const CUdeviceptr address = allocate(elements.size() * sizeof(Element));
    must(cuMemcpyHtoD(address, elements.data(), elements.size() * sizeof(Element)));
    must(cuCtxSynchronize());
    return address;
  }

  template <typename Element = uint32_t>
  static std::vector<Element> download(CUdeviceptr address, size_t count) {
    std::vector<Element> elements(count);
    must(cuMemcpyDtoH(elements.data(), address, count * sizeof(Element)));
    return elements;
  }

  template <typename... Arguments>
  static CUresult launch(CUfunction function, Shape shape, Arguments... arguments) {
    void* pointers[] = {&arguments...};
    return cuLaunchKernel(function, shape.blocks, 1, 1, shape.threads, 1, 1, shape.shared_bytes,
                          shape.stream, pointers, nullptr);
  }

  /// Loads and launches `moduleWith(body)`, and waits. Returns the first error.
  static CUresult run(std::string_view body, CUdeviceptr buffer, Shape shape = {});

 private:
  std::vector<const char*> variables_;
};

/// Seeded multiples of 1/8 from -2 to 2, whose products and sums are exact, in bf16 too.
std::vector<float> smallNumbers(size_t count, uint32_t seed);
std::vector<uint16_t> toBf16(const std::vector<float>& values);

}  // namespace reprise::simulator
