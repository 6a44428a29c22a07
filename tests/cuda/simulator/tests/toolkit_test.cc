// Holds the simulator to code that NVIDIA wrote and compiled.

#include <cmath>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <numeric>

#include "tests/cuda/simulator/tests/harness.h"

namespace reprise::simulator {
namespace {

class ToolkitTest : public SimulatorTest {
 protected:
  template <typename Element, typename... More>
  static std::vector<float> apply(const char* kernel, Shape shape,
                                  const std::vector<Element>& input, size_t results, More... more) {
    std::string ptx;
    std::getline(std::ifstream(REPRISE_TOOLKIT_KERNELS), ptx, '\0');
    const CUdeviceptr output = allocate(results * sizeof(float));
    must(launch(load(ptx, kernel), shape, upload(input), output, more...));
    const std::clock_t start = std::clock();
    must(cuCtxSynchronize());
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    std::printf("%s: %.0f M lane-instructions/s\n", kernel,
                static_cast<double>(counters().at(kernel).lane_instructions) / seconds / 1e6);
    return download<float>(output, results);
  }
};

TEST_F(ToolkitTest, CubReduces) {
  const std::vector<float> input = smallNumbers(600, 1);
  std::vector<float> sums(3);
  for (int i = 0; i < 600; ++i) sums[i / 200] += input[i];
  for (const char* kernel : {"reduceByWarps", "reduceByRaking"}) {
    EXPECT_EQ(apply(kernel, {.threads = 200, .blocks = 3}, input, 3), sums) << kernel;
  }
}

TEST_F(ToolkitTest, CubScans) {
  const std::vector<float> input = smallNumbers(256, 2);
  std::vector<float> sums(256);
  std::partial_sum(input.begin(), input.end(), sums.begin());
  for (const char* kernel : {"scanByWarps", "scanByRaking"}) {
    EXPECT_EQ(apply(kernel, {.threads = 256}, input, 256), sums) << kernel;
  }
}

TEST_F(ToolkitTest, TheMathLibraryAgreesWithTheHosts) {
  const std::vector<float> input = smallNumbers(96 * 256, 3);
  const std::vector<float> results =
      apply("mathLibrary", {.threads = 96, .blocks = 256}, input, 8 * input.size());
  for (size_t thread = 0; thread < input.size(); ++thread) {
    const double x = input[thread];
    const double expected[] = {std::exp(x), std::log(x + 3),    std::tanh(x),
                               std::erf(x), std::pow(x + 3, x), std::sin(x * 1048576),
                               std::exp(x), std::fmod(x, 0.3F)};
    for (int i = 0; i < 8; ++i) {
      ASSERT_NEAR(results[8 * thread + i], expected[i], 3e-7 * std::fabs(expected[i]))
          << "function " << i << " of " << x;
    }
  }
}

TEST_F(ToolkitTest, ATiledMatmulIsExact) {
  constexpr int kSize = 160;
  const std::vector<float> input = smallNumbers(kSize * kSize, 5);
  std::vector<float> expected(input.size());
  for (size_t i = 0; i < input.size(); ++i) {
    for (int k = 0; k < kSize; ++k) {
      expected[i] += input[i - i % kSize + k] * input[k * kSize + i % kSize];
    }
  }
  const Shape shape{.threads = 256, .blocks = kSize * kSize / 256};
  EXPECT_EQ(apply("square", shape, input, input.size(), kSize), expected);
}

TEST_F(ToolkitTest, IntrinsicsAndStructParametersWork) {
  struct Affine {
    char unused = 0;
    double scale = 3;
    float offsets[4] = {1, 2, 3, 4};
  };
  const std::vector<float> input = smallNumbers(256, 4);
  std::vector<float> expected(256);
  for (int i = 0; i < 256; ++i) {
    const float x = input[2 * (127 - i / 2) + i % 2];
    expected[i] = x * x * 3 + Affine().offsets[i / 2 % 4];
  }
  EXPECT_EQ(apply("reverseAndSquare", {.threads = 128, .shared_bytes = 512}, toBf16(input), 256,
                  Affine()),
            expected);
}

}  // namespace
}  // namespace reprise::simulator
