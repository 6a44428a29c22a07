// The simulated cuBLASLt: its arithmetic, and what it refuses.

#include <cublasLt.h>

#include <array>
#include <functional>

#include "tests/cuda/simulator/tests/harness.h"

namespace reprise::simulator {
namespace {

constexpr int kM = 5;
constexpr int kN = 3;
constexpr int kK = 7;
constexpr int kBatch = 2;
constexpr int kLeading = 8;
constexpr int kStride = 64;
constexpr int kElements = kBatch * kStride;

/// A valid call of D = 2 op(A) op(B) + C / 2 + bias, for tests to vary.
struct Call {
  cublasStatus_t run(CUstream stream = nullptr) const;

  cublasLtHandle_t handle = nullptr;
  std::array<cudaDataType, 4> types = {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F};
  std::array<CUdeviceptr, 4> matrices{};
  cublasOperation_t transpose_a = CUBLAS_OP_N;
  cublasOperation_t transpose_b = CUBLAS_OP_N;
  int32_t order = CUBLASLT_ORDER_COL;
  int64_t leading_dimension = kLeading;
  CUdeviceptr bias = 0;
  int32_t bias_type = -1;
  CUdeviceptr workspace = 0;
  size_t workspace_bytes = 256;
  uint32_t a_alignment_bytes = 256;
  uint32_t reduction_schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
};

template <typename Setter, typename Handle, typename Attribute, typename Value>
void set(Setter setter, Handle handle, Attribute attribute, Value value) {
  ASSERT_EQ(setter(handle, attribute, &value, sizeof(value)), CUBLAS_STATUS_SUCCESS);
}

cublasStatus_t Call::run(CUstream stream) const {
  cublasLtMatmulDesc_t operation = nullptr;
  cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  const auto describe = cublasLtMatmulDescSetAttribute;
  set(describe, operation, CUBLASLT_MATMUL_DESC_TRANSA, transpose_a);
  set(describe, operation, CUBLASLT_MATMUL_DESC_TRANSB, transpose_b);
  set(describe, operation, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  set(describe, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  set(describe, operation, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, bias_type);

  int shapes[4][2] = {{kM, kK}, {kK, kN}, {kM, kN}, {kM, kN}};
  if (transpose_a == CUBLAS_OP_T) std::swap(shapes[0][0], shapes[0][1]);
  if (transpose_b == CUBLAS_OP_T) std::swap(shapes[1][0], shapes[1][1]);
  cublasLtMatrixLayout_t layouts[4] = {};
  for (int i = 0; i < 4; ++i) {
    cublasLtMatrixLayoutCreate(&layouts[i], types[i], shapes[i][0], shapes[i][1],
                               leading_dimension);
    const auto lay_out = cublasLtMatrixLayoutSetAttribute;
    set(lay_out, layouts[i], CUBLASLT_MATRIX_LAYOUT_ORDER, order);
    set(lay_out, layouts[i], CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, kBatch);
    set(lay_out, layouts[i], CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t{kStride});
  }

  cublasLtMatmulPreference_t preference = nullptr;
  cublasLtMatmulPreferenceCreate(&preference);
  const auto prefer = cublasLtMatmulPreferenceSetAttribute;
  set(prefer, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{256});
  set(prefer, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, a_alignment_bytes);
  set(prefer, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, reduction_schemes);

  cublasLtMatmulHeuristicResult_t choice{};
  int found = 0;
  cublasStatus_t status =
      cublasLtMatmulAlgoGetHeuristic(handle, operation, layouts[0], layouts[1], layouts[2],
                                     layouts[3], preference, 1, &choice, &found);
  if (status == CUBLAS_STATUS_SUCCESS) {
    const float alpha = 2;
    const float beta = 0.5;
    const auto at = [](CUdeviceptr address) { return reinterpret_cast<void*>(address); };
    status = cublasLtMatmul(handle, operation, &alpha, at(matrices[0]), layouts[0], at(matrices[1]),
                            layouts[1], &beta, at(matrices[2]), layouts[2], at(matrices[3]),
                            layouts[3], &choice.algo, at(workspace), workspace_bytes, stream);
  }
  cublasLtMatmulPreferenceDestroy(preference);
  for (cublasLtMatrixLayout_t layout : layouts) cublasLtMatrixLayoutDestroy(layout);
  cublasLtMatmulDescDestroy(operation);
  return status;
}

class CublasLtTest : public SimulatorTest {
 protected:
  /// A, B, C and the bias hold `smallNumbers` with seeds 0 to 3. D is C.
  static Call prepare(cudaDataType operand_type, cudaDataType result_type) {
    const auto fill = [](cudaDataType type, uint32_t seed) {
      const std::vector<float> values = smallNumbers(2 * kElements, seed);
      return type == CUDA_R_32F ? upload(values) : upload(toBf16(values));
    };
    Call call{.types = {operand_type, operand_type, result_type, result_type}};
    EXPECT_EQ(cublasLtCreate(&call.handle), CUBLAS_STATUS_SUCCESS);
    for (int i = 0; i < 3; ++i) call.matrices[i] = fill(call.types[i], i);
    call.matrices[3] = call.matrices[2];
    call.bias = fill(result_type, 3);
    call.workspace = allocate(512);
    return call;
  }

  /// All of C's memory, with the result in place.
  static std::vector<float> expected(const Call& call) {
    const std::vector<float> a = smallNumbers(kElements, 0);
    const std::vector<float> b = smallNumbers(kElements, 1);
    const std::vector<float> bias = smallNumbers(kM, 3);
    std::vector<float> d = smallNumbers(kElements, 2);
    for (int i = 0; i < kBatch * kN * kM; ++i) {
      const int m = i % kM;
      const int n = i / kM % kN;
      const auto at = [&](int row, int column, cublasOperation_t transpose) {
        if (transpose == CUBLAS_OP_T) std::swap(row, column);
        return i / (kM * kN) * kStride + column * kLeading + row;
      };
      float sum = 0;
      for (int k = 0; k < kK; ++k)
        sum += a[at(m, k, call.transpose_a)] * b[at(k, n, call.transpose_b)];
      float& element = d[at(m, n, CUBLAS_OP_N)];
      element = 2 * sum + element / 2 + bias[m];
    }
    return d;
  }
};

TEST_F(CublasLtTest, MultipliesInEveryTypeAndTransposition) {
  for (int variant = 0; variant < 12; ++variant) {
    const bool yields_bf16 = variant >= 8;
    Call call =
        prepare(variant >= 4 ? CUDA_R_16BF : CUDA_R_32F, yields_bf16 ? CUDA_R_16BF : CUDA_R_32F);
    call.transpose_a = variant & 1 ? CUBLAS_OP_T : CUBLAS_OP_N;
    call.transpose_b = variant & 2 ? CUBLAS_OP_T : CUBLAS_OP_N;
    ASSERT_EQ(call.run(), CUBLAS_STATUS_SUCCESS);
    if (yields_bf16) {
      EXPECT_EQ(download<uint16_t>(call.matrices[3], kElements), toBf16(expected(call))) << variant;
    } else {
      EXPECT_EQ(download<float>(call.matrices[3], kElements), expected(call)) << variant;
    }
  }
}

TEST_F(CublasLtTest, IsCapturedWithItsScalarsAndLeavesASeparateAddendAlone) {
  Call call = prepare(CUDA_R_32F, CUDA_R_32F);
  call.matrices[3] = upload(smallNumbers(kElements, 2));
  CUstream stream = newStream();
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  must(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  ASSERT_EQ(call.run(stream), CUBLAS_STATUS_SUCCESS);
  must(cuStreamEndCapture(stream, &graph));
  must(cuGraphInstantiateWithFlags(&executable, graph, 0));
  for (int i = 0; i < 2; ++i) must(cuGraphLaunch(executable, stream));
  must(cuStreamSynchronize(stream));
  EXPECT_EQ(download<float>(call.matrices[3], kElements), expected(call));
  EXPECT_EQ(counters().at("cublasLtMatmul").launches, 2);
}

TEST_F(CublasLtTest, RefusesEachMistake) {
  struct Mistake {
    void (*make)(Call&);
    cublasStatus_t status;
    const char* cause;
  };
  constexpr cublasStatus_t kInvalid = CUBLAS_STATUS_INVALID_VALUE;
  constexpr cublasStatus_t kUnsupported = CUBLAS_STATUS_NOT_SUPPORTED;
  constexpr Mistake kMistakes[] = {
      {[](Call& call) { call.types[0] = CUDA_R_32F; }, kUnsupported, "types"},
      {[](Call& call) { call.types[2] = CUDA_R_32F; }, kUnsupported, "types"},
      {[](Call& call) { call.types[0] = call.types[1] = CUDA_R_32F; }, kUnsupported, "types"},
      {[](Call& call) { call.bias_type = CUDA_R_32F; }, kUnsupported, "type of D"},
      {[](Call& call) { call.order = CUBLASLT_ORDER_ROW; }, kUnsupported, "row order"},
      {[](Call& call) { call.reduction_schemes = 7; }, kUnsupported, "split-K"},
      {[](Call& call) { call.leading_dimension = kK - 1; }, kInvalid, "leading dimension of B"},
      {[](Call& call) { call.workspace += 128; }, kInvalid, "misaligned"},
      {[](Call& call) { call.workspace_bytes = 0; }, kInvalid, "256 bytes of workspace"},
      {[](Call& call) { call.workspace = call.matrices[0]; }, kInvalid, "A overlaps the workspace"},
      {[](Call& call) { call.matrices[0] += 16; }, kInvalid, "misaligned"},
      {[](Call& call) { call.matrices[1] += 512; }, kInvalid, "B is out-of-bounds"},
      {[](Call& call) { call.matrices[3] = call.matrices[0]; }, kInvalid, "A overlaps D"},
  };
  Call valid = prepare(CUDA_R_16BF, CUDA_R_16BF);
  for (const auto& [make, status, cause] : kMistakes) {
    Call call = valid;
    make(call);
    EXPECT_TRUE(faults(call.run(), status, cause));
  }

  valid.matrices[0] = allocate(512) + 16;
  valid.a_alignment_bytes = 16;
  EXPECT_EQ(valid.run(), CUBLAS_STATUS_SUCCESS);
  EXPECT_TRUE(faults(cuCtxSynchronize(), CUDA_ERROR_LAUNCH_FAILED, "A: read of unwritten"));
}

}  // namespace
}  // namespace reprise::simulator
