#include "tests/cuda/attention/harness.h"

#include <cuda.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <map>
#include <random>
#include <span>
#include <stdexcept>
#include <utility>

#include "compiler/cuda/attention/kernel_abi.h"
#include "tests/cuda/simulator/simulator.h"
#include "tests/support/testing.h"

namespace reprise::cuda::test {
namespace {

using reprise::test::must;

enum Slice {
  kQuery,
  kKey,
  kValue,
  kOutput,
  kQueryGrad,
  kKeyGrad,
  kValueGrad,
  kOutputGrad,
  kLogsumexp,
  kStream,
  kKeyMask,
  kFirstKeys,
  kWorkspace,
};

/// Fills all that is not an input. It makes a NaN of either type, so that it shows if it is used.
constexpr uint8_t kFiller = 0xFF;

int64_t elementBytes(schema::ElementType type) { return type == schema::ElementType::BF16 ? 2 : 4; }

HeadsTensor tensorOf(const Case& c, Slice slice) {
  // The slices of the eight tensors repeat query, key, value, output.
  int role = slice % 4;
  bool is_like_key = role == kKey || role == kValue;
  int64_t positions = is_like_key ? c.keys : c.queries;
  int64_t heads = is_like_key ? c.groups : c.heads;
  int64_t bytes = elementBytes(c.element_type);

  if (c.layout == Layout::kPacked && role != kOutput) {
    int64_t width = (c.heads + 2 * c.groups) * c.size;
    int64_t first_head = is_like_key ? c.heads + (role - kKey) * c.groups : 0;
    return {schema::Argument(slice - role, first_head * c.size * bytes),
            std::max(c.queries, c.keys) * width, width, c.size};
  }
  if (c.layout == Layout::kHeadsFirst) {
    int64_t pitch = c.size + 8 * slice;
    return {schema::Argument(slice, 0), heads * positions * pitch, pitch, positions * pitch};
  }
  if (c.layout == Layout::kFarApart) {
    // All tensors interleave in one slice, which takes little but address space.
    constexpr int64_t kFar = int64_t{1} << 31;
    return {schema::Argument(kQuery, slice * c.size * bytes), kFar + 8 * heads * c.size, kFar / 32,
            kFar + 8 * c.size};
  }
  int64_t pitch = c.size + (c.layout == Layout::kOddStrides ? 1 : 0);
  return {schema::Argument(slice, c.layout == Layout::kOddAddresses ? bytes : 0),
          positions * heads * pitch, heads * pitch, pitch};
}

void check(CUresult result) {
  if (result != CUDA_SUCCESS) {
    throw std::runtime_error("CUDA error " + std::to_string(result) + ": " +
                             simulator::lastFault());
  }
}

/// Where the elements of a tensor lie in its slice, in row-major order.
struct Placement {
  int64_t slice = 0;
  int64_t element_bytes = 0;
  std::vector<int64_t> offsets;
};

Placement placementOf(const HeadsTensor& tensor, const std::array<int64_t, 4>& shape,
                      schema::ElementType type) {
  auto [batch, positions, heads, size] = shape;
  Placement placement = {tensor.argument.slice(), elementBytes(type)};
  for (int64_t row = 0; row < batch * positions * heads; ++row) {
    int64_t first = row / heads / positions * tensor.batch_stride +
                    row / heads % positions * tensor.position_stride +
                    row % heads * tensor.head_stride;
    for (int64_t i = first; i < first + size; ++i) {
      placement.offsets.push_back(tensor.argument.offset() + i * placement.element_bytes);
    }
  }
  return placement;
}

/// The host's copy of the pages that are in use. A slice ends with its last element.
class Memory {
 public:
  uint8_t& at(int64_t slice, int64_t offset) {
    slice_bytes_[slice] = std::max(slice_bytes_[slice], offset + 1);
    auto page = pages_.try_emplace({slice, offset / kPageBytes * kPageBytes}, kPageBytes, kFiller);
    return page.first->second[offset % kPageBytes];
  }

  /// Returns the elements, and overwrites them with `others`, or with filler if there are none.
  Elements exchange(const Placement& placement, const Elements& others = {}) {
    Elements elements(placement.offsets.size());
    for (size_t i = 0; i < elements.size(); ++i) {
      std::array<uint8_t, 4> given = {kFiller, kFiller, kFiller, kFiller};
      if (!others.empty()) given = std::bit_cast<decltype(given)>(static_cast<float>(others[i]));
      // A bf16 is the upper half of an f32.
      std::array<uint8_t, 4> taken{};
      for (int64_t byte = 0, first = 4 - placement.element_bytes; first + byte < 4; ++byte) {
        taken[first + byte] =
            std::exchange(at(placement.slice, placement.offsets[i] + byte), given[first + byte]);
      }
      elements[i] = std::bit_cast<float>(taken);
    }
    return elements;
  }

  bool holdsOnlyFiller(int64_t slice) const {
    return std::ranges::all_of(pages_, [&](const auto& page) {
      return page.first.first != slice || std::ranges::count(page.second, kFiller) == kPageBytes;
    });
  }

  void upload() {
    for (auto [slice, bytes] : slice_bytes_) check(cuMemAlloc(&addresses_[slice], bytes));
    forEachPage(cuMemcpyHtoD);
  }

  void download() {
    check(cuCtxSynchronize());
    forEachPage([](CUdeviceptr device, void* host, size_t bytes) {
      return cuMemcpyDtoH(host, device, bytes);
    });
  }

  /// Left unwritten, so that the simulator refuses to read what no kernel has filled.
  void allocateWorkspace(int64_t bytes) { check(cuMemAlloc(&addresses_[kWorkspace], bytes)); }

  CUdeviceptr addressOf(const schema::Argument& argument) const {
    return argument.slice() < 0 ? 0 : addresses_.at(argument.slice()) + argument.offset();
  }

 private:
  static constexpr int64_t kPageBytes = 4096;

  void forEachPage(auto copy) {
    for (auto& [start, bytes] : pages_) {
      auto [slice, offset] = start;
      check(copy(addresses_[slice] + offset, bytes.data(),
                 std::min(kPageBytes, slice_bytes_[slice] - offset)));
    }
  }

  /// By slice and offset.
  std::map<std::pair<int64_t, int64_t>, std::vector<uint8_t>> pages_;
  std::map<int64_t, int64_t> slice_bytes_;
  std::map<int64_t, CUdeviceptr> addresses_;
};

/// An RTX 3090, which has the least shared memory of the cards that the kernels are for.
void startSimulator(int seed) {
  setenv("REPRISE_SIM_ARCH", "86", /*overwrite=*/1);
  setenv("REPRISE_SIM_SEED", std::to_string(seed).c_str(), /*overwrite=*/1);
  setenv("REPRISE_SIM_MEMORY_BYTES", std::to_string(int64_t{32} << 30).c_str(), /*overwrite=*/1);
  simulator::reset();
  CUdevice device = 0;
  CUcontext context = nullptr;
  check(cuInit(0));
  check(cuDeviceGet(&device, 0));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
}

void start(schema::LaunchT launch, const Memory& memory, const Order& order) {
  if (order.cohort_sequences) {
    std::memcpy(&launch.constants[offsetof(attention::Constants, schedule.cohort_sequences)],
                &*order.cohort_sequences, sizeof(uint32_t));
  }
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  check(cuModuleLoadData(&module, std::string(attentionPtx(launch.module_)).c_str()));
  check(cuModuleGetFunction(&function, module, launch.symbol.c_str()));
  check(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                           launch.dynamic_shared_bytes));
  std::vector<CUdeviceptr> addresses(launch.arguments.size());
  std::vector<void*> parameters;
  for (size_t i = 0; i < addresses.size(); ++i) {
    addresses[i] = memory.addressOf(launch.arguments[i]);
    parameters.push_back(&addresses[i]);
  }
  parameters.push_back(launch.constants.data());
  check(cuLaunchKernel(function, launch.grid[0], launch.grid[1], launch.grid[2], launch.threads, 1,
                       1, launch.dynamic_shared_bytes, nullptr, parameters.data(), nullptr));
}

}  // namespace

Arguments argumentsOf(const Case& c) {
  AttentionProblem problem = {.batch = c.batch,
                              .queries = c.queries,
                              .keys = c.keys,
                              .heads = c.heads,
                              .groups = c.groups,
                              .size = c.size,
                              .element_type = c.element_type,
                              .scale = c.scale.value_or(1 / std::sqrt(c.size)),
                              .causal = c.causal,
                              .dropout = c.dropout,
                              .is_aligned = c.layout != Layout::kOddAddresses,
                              .query = tensorOf(c, kQuery),
                              .key = tensorOf(c, kKey),
                              .value = tensorOf(c, kValue),
                              .output = tensorOf(c, kOutput),
                              .logsumexp = schema::Argument(kLogsumexp, 0)};
  if (c.dropout > 0) problem.stream = schema::Argument(kStream, 0);
  if (c.mask != Mask::kNone) problem.key_mask = schema::Argument(kKeyMask, 0);
  if (c.first_keys != FirstKeys::kNone) problem.first_key = schema::Argument(kFirstKeys, 0);
  return {problem,
          {.output = tensorOf(c, kOutputGrad),
           .query = tensorOf(c, kQueryGrad),
           .key = tensorOf(c, kKeyGrad),
           .value = tensorOf(c, kValueGrad),
           .workspace = schema::Argument(kWorkspace, 0)}};
}

Inputs inputsOf(const Case& c) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests repeat.
  auto draw = [&](int64_t rows) {
    Elements elements(c.batch * rows * c.size);
    for (double& element : elements) {
      // Uniform in [-2, 2), with the 8 significant bits of bf16 or the 24 of f32.
      int bits = c.element_type == schema::ElementType::BF16 ? 8 : 24;
      element = std::ldexp(random() >> (32 - bits), 2 - bits) - 2;
    }
    return elements;
  };
  Inputs inputs = {.query = draw(c.queries * c.heads),
                   .key = draw(c.keys * c.groups),
                   .value = draw(c.keys * c.groups),
                   .output_grad = draw(c.queries * c.heads),
                   .stream = {0x9ABCDEF0, 0x12345678, 41, 7}};
  for (int64_t i = 0; c.first_keys != FirstKeys::kNone && i < c.batch * c.queries; ++i) {
    int64_t position = i % c.queries;
    int64_t length = i < c.queries ? 45 : 150;
    int64_t any = static_cast<int64_t>(random() % (c.keys + 20)) - 10;
    inputs.first_keys.push_back(c.first_keys == FirstKeys::kWindow      ? position - 40
                                : c.first_keys == FirstKeys::kDocuments ? position / length * length
                                                                        : any);
  }
  if (c.mask == Mask::kNone) return inputs;
  for (int64_t i = 0; i < c.batch * c.keys; ++i) {
    bool is_first_row = i < c.keys;
    inputs.key_mask.push_back(c.mask == Mask::kRightPadding  ? !is_first_row || i < c.keys / 3
                              : c.mask == Mask::kLeftPadding ? is_first_row && i >= 2 * c.keys / 3
                                                             : random() % 3 != 0);
  }
  return inputs;
}

Run runOnSimulator(const Arguments& arguments, const Inputs& inputs, const Order& order) {
  const AttentionProblem& p = arguments.problem;
  const AttentionGradients& gradients = arguments.gradients;
  auto like_query = [&](const HeadsTensor& tensor) {
    return placementOf(tensor, {p.batch, p.queries, p.heads, p.size}, p.element_type);
  };
  auto like_key = [&](const HeadsTensor& tensor) {
    return placementOf(tensor, {p.batch, p.keys, p.groups, p.size}, p.element_type);
  };
  const std::pair<Elements Results::*, Placement> results[] = {
      {&Results::output, like_query(p.output)},
      {&Results::logsumexp, placementOf({p.logsumexp}, {1, 1, 1, p.batch * p.heads * p.queries},
                                        schema::ElementType::F32)},
      {&Results::query_grad, like_query(gradients.query)},
      {&Results::key_grad, like_key(gradients.key)},
      {&Results::value_grad, like_key(gradients.value)}};

  const std::pair<Elements Inputs::*, Placement> operands[] = {
      {&Inputs::query, like_query(p.query)},
      {&Inputs::key, like_key(p.key)},
      {&Inputs::value, like_key(p.value)},
      {&Inputs::output_grad, like_query(gradients.output)}};

  Memory memory;
  for (const auto& [member, placement] : operands) memory.exchange(placement, inputs.*member);
  for (const auto& [member, placement] : results) memory.exchange(placement);
  auto fill = [&](Slice slice, const auto& elements) {
    auto bytes = std::as_bytes(std::span(elements));
    for (size_t i = 0; i < bytes.size(); ++i) memory.at(slice, i) = static_cast<uint8_t>(bytes[i]);
  };
  fill(kKeyMask, inputs.key_mask);
  fill(kFirstKeys, inputs.first_keys);
  fill(kStream, inputs.stream);

  AttentionLaunches forward = must(planAttention(p));
  AttentionLaunches backward = must(planAttentionGradient(p, gradients));
  startSimulator(order.simulator_seed);
  memory.upload();
  memory.allocateWorkspace(backward.workspace_bytes);
  Run run;
  for (const AttentionLaunches& plan : {forward, backward}) {
    for (const schema::LaunchT& launch : plan.launches) {
      start(launch, memory, order);
      run.modules.push_back(launch.module_);
    }
  }
  memory.download();

  for (const auto& [member, placement] : operands) {
    EXPECT_TRUE(memory.exchange(placement) == inputs.*member) << "slice " << placement.slice;
  }
  for (const auto& [member, placement] : results) run.results.*member = memory.exchange(placement);
  for (const auto& [member, placement] : results) {
    EXPECT_TRUE(memory.holdsOnlyFiller(placement.slice)) << "slice " << placement.slice;
  }
  return run;
}

}  // namespace reprise::cuda::test
