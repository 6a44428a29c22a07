// Every form of matmul, through the simulated cuBLASLt.
#include <algorithm>
#include <tuple>

#include "tests/cuda/device/regression_program.h"

namespace reprise::test {
namespace {

using enum schema::ElementType;

// All differ, so that no mix-up of extents can pass.
constexpr int64_t kBatches = 2;
constexpr int64_t kM = 3;
constexpr int64_t kN = 5;
constexpr int64_t kK = 4;
constexpr int64_t kRowStride = 7;
constexpr int64_t kBatchStride = 41;
constexpr int64_t kElements = 1 + kBatches * kBatchStride;

/// Small whole numbers, whose sums here bf16 holds exactly.
std::vector<float> numbers(int seed) {
  std::vector<float> values(kElements);
  for (int64_t i = 0; i < kElements; ++i)
    values[i] = static_cast<float>((i * i + seed * i) % 7 - 3);
  return values;
}

void writeNumbers(runtime::Instance& instance, std::string_view name, schema::ElementType type,
                  const std::vector<float>& values) {
  if (type == F32) {
    writeVariable(instance, name, values);
    return;
  }
  std::vector<uint16_t> narrow(values.size());
  std::ranges::transform(values, narrow.begin(), narrowToBF16);
  writeVariable(instance, name, narrow);
}

std::vector<float> readNumbers(const runtime::Instance& instance, std::string_view name,
                               schema::ElementType type) {
  if (type == F32) return readVariable(instance, name);
  std::vector<float> values(kElements);
  std::ranges::transform(readVariable<uint16_t>(instance, name), values.begin(), widenBF16);
  return values;
}

/// Every matrix starts one element into its buffer, so it has only its element's alignment.
int64_t indexOf(int64_t batch, int64_t row, int64_t column, bool transposed = false) {
  if (transposed) std::swap(row, column);
  return 1 + batch * kBatchStride + row * kRowStride + column;
}

std::unique_ptr<schema::MatrixOperandT> operand(int64_t slice, schema::ElementType type,
                                                bool transposed) {
  auto made = matrix(slice, kRowStride, transposed);
  made->argument = argument(slice, format::elementBytes(type));
  made->element_type = type;
  made->batch_stride = kBatchStride;
  return made;
}

using Types = std::pair<schema::ElementType, schema::ElementType>;
class CudaMatmul : public testing::TestWithParam<std::tuple<Types, bool, bool, bool, bool>> {};

TEST_P(CudaMatmul, ComputesTheProductAndLeavesTheGapsAlone) {
  const auto [types, lhs_transposed, rhs_transposed, has_bias, has_addend] = GetParam();
  const auto [type, result_type] = types;
  schema::ProgramT program = emptyCudaProgram();
  const auto add = [&](const char* name, schema::ElementType element_type) {
    return addBuffer(program, name, schema::VariableKind::Buffer, {kElements}, element_type);
  };
  auto matmul = std::make_unique<schema::MatmulT>();
  std::tie(matmul->batch, matmul->m, matmul->n, matmul->k) = std::tuple(kBatches, kM, kN, kK);
  matmul->lhs = operand(0, type, lhs_transposed);
  matmul->rhs = operand(1, type, rhs_transposed);
  if (has_bias) matmul->bias = argument(2);
  if (has_addend) matmul->addend = argument(3, format::elementBytes(result_type));
  matmul->result = operand(4, result_type, false);
  const std::vector reads = {add("lhs", type), add("rhs", type), add("bias", result_type),
                             add("addend", result_type)};
  addKernel(program, "product", reads, {add("result", result_type)}).matmul = std::move(matmul);
  finish(program);

  const std::vector<float> lhs = numbers(1);
  const std::vector<float> rhs = numbers(2);
  const std::vector<float> bias = numbers(3);
  const std::vector<float> addend = numbers(4);
  std::vector<float> expected = numbers(5);
  const auto instance = instantiate(program);
  writeNumbers(*instance, "lhs", type, lhs);
  writeNumbers(*instance, "rhs", type, rhs);
  writeNumbers(*instance, "bias", result_type, bias);
  writeNumbers(*instance, "addend", result_type, addend);
  writeNumbers(*instance, "result", result_type, expected);
  ASSERT_OK(instance->run("train"));

  for (int64_t at = 0; at < kBatches * kM * kN; ++at) {
    const int64_t batch = at / (kM * kN);
    const int64_t row = at / kN % kM;
    const int64_t column = at % kN;
    float& sum = expected[indexOf(batch, row, column)];
    sum = (has_bias ? bias[column] : 0) + (has_addend ? addend[indexOf(batch, row, column)] : 0);
    for (int64_t k = 0; k < kK; ++k) {
      sum += lhs[indexOf(batch, row, k, lhs_transposed)] *
             rhs[indexOf(batch, k, column, rhs_transposed)];
    }
  }
  EXPECT_EQ(readNumbers(*instance, "result", result_type), expected);
}

INSTANTIATE_TEST_SUITE_P(
    AllForms, CudaMatmul,
    testing::Combine(testing::Values(Types(F32, F32), Types(BF16, F32), Types(BF16, BF16)),
                     testing::Bool(), testing::Bool(), testing::Bool(), testing::Bool()));

TEST(CudaMatmulKernel, ServesCommandsOfDifferentAlignments) {
  schema::ProgramT program = emptyCudaProgram();
  const schema::Slice values = addBuffer(program, "values", schema::VariableKind::Buffer, {4});
  const auto element = [&](uint64_t index) {
    return schema::Slice(values.offset() + 4 * index, 4);
  };
  auto square = std::make_unique<schema::MatmulT>();
  square->m = square->n = square->k = 1;
  square->lhs = matrix(0, 0);
  square->rhs = matrix(0, 0);
  square->result = matrix(1, 0);
  addKernel(program, "square", {element(0)}, {element(2)}).matmul = std::move(square);
  addKernel(program, "unused", {element(1)}, {element(3)});
  program.entries[0]->commands[1]->kernel = 0;
  finish(program);

  const auto instance = instantiate(program);
  writeVariable(*instance, "values", std::vector<float>{2, 3});
  ASSERT_OK(instance->run("train"));
  EXPECT_EQ(readVariable(*instance, "values"), (std::vector<float>{2, 3, 4, 9}));
}

}  // namespace
}  // namespace reprise::test
