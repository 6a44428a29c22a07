// The cuBLASLt API: descriptors, the heuristic and the matmul.

#include <cstring>

#include "tests/cuda/simulator/cublaslt/matmul.h"
#include "tests/cuda/simulator/driver/driver.h"

using namespace reprise::simulator;

namespace {

struct Library {
  /// The device whose context was current when each was created.
  Handles<cublasLtHandle_t, CUdevice> handles{"cuBLASLt handle"};
  Handles<cublasLtMatmulDesc_t, Operation> operations{"matmul descriptor"};
  Handles<cublasLtMatrixLayout_t, Layout> layouts{"matrix layout"};
  Handles<cublasLtMatmulPreference_t, Preference> preferences{"preference"};
};

Library& library() {
  // Never destroyed, since a program's own static destructors may still call the API.
  static auto* const instance = new Library;
  return *instance;
}

/// An algorithm takes all that the heuristic was offered, and relies on all that it was promised.
struct Algorithm {
  static constexpr uint64_t kMark = 0x616c'676f'7269'7468;

  uint64_t mark = kMark;
  Preference preference;
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

cublasStatus_t statusOf(CUresult result) {
  switch (result) {
    case CUDA_SUCCESS:
      return CUBLAS_STATUS_SUCCESS;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
      return CUBLAS_STATUS_INVALID_VALUE;
    case CUDA_ERROR_NOT_SUPPORTED:
      return CUBLAS_STATUS_NOT_SUPPORTED;
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_INVALID_CONTEXT:
      return CUBLAS_STATUS_NOT_INITIALIZED;
    default:
      return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

cublasStatus_t callLibrary(const char* name, const std::function<void(Library&)>& body) {
  return statusOf(call(name, [&] { body(library()); }));
}

cublasStatus_t callWithHandle(const char* name, cublasLtHandle_t handle,
                              const std::function<void(Context&)>& body) {
  return statusOf(callInContext(name, [&](Context& context) {
    if (library().handles[handle] != context.ordinal) {
      fail(CUDA_ERROR_INVALID_VALUE, "the handle was created on another device");
    }
    body(context);
  }));
}

/// The caller's side of a call that sets an attribute.
struct Attribute {
  template <typename Value>
  void storeIn(Value& field) const {
    if (value == nullptr || bytes != sizeof(Value)) {
      fail(CUDA_ERROR_INVALID_VALUE, "the attribute takes ", sizeof(Value), " bytes, not ", bytes);
    }
    std::memcpy(&field, value, bytes);
  }

  const void* value;
  size_t bytes;
};

Problem problemOf(cublasLtMatmulDesc_t operation,
                  const std::array<cublasLtMatrixLayout_t, kMatrices>& layouts) {
  Problem problem{library().operations[operation]};
  for (int i = 0; i < kMatrices; ++i) problem.layouts[i] = library().layouts[layouts[i]];
  return problem;
}

uint64_t addressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace

size_t cublasLtGetVersion() { return CUBLAS_VERSION; }

const char* cublasLtGetStatusName(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_SUCCESS:
      return "CUBLAS_STATUS_SUCCESS";
    case CUBLAS_STATUS_NOT_INITIALIZED:
      return "CUBLAS_STATUS_NOT_INITIALIZED";
    case CUBLAS_STATUS_INVALID_VALUE:
      return "CUBLAS_STATUS_INVALID_VALUE";
    case CUBLAS_STATUS_NOT_SUPPORTED:
      return "CUBLAS_STATUS_NOT_SUPPORTED";
    case CUBLAS_STATUS_EXECUTION_FAILED:
      return "CUBLAS_STATUS_EXECUTION_FAILED";
    default:
      return "<unknown>";
  }
}

const char* cublasLtGetStatusString(cublasStatus_t status) { return cublasLtGetStatusName(status); }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return statusOf(callInContext(__func__, [&](Context& context) {
    context.streams.forbidDuringCapture("allocation");
    out(handle) = library().handles.add(context.ordinal);
  }));
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return callLibrary(__func__, [&](Library& all) { all.handles.remove(handle); });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation,
                                        cublasComputeType_t compute_type, cudaDataType scale_type) {
  return callLibrary(__func__, [&](Library& all) {
    if (compute_type != CUBLAS_COMPUTE_32F || scale_type != CUDA_R_32F) {
      fail(CUDA_ERROR_NOT_SUPPORTED, "only CUBLAS_COMPUTE_32F with f32 scales is simulated");
    }
    out(operation) = all.operations.add({});
  });
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return callLibrary(__func__, [&](Library& all) { all.operations.remove(operation); });
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t which,
                                              const void* value, size_t bytes) {
  return callLibrary(__func__, [&](Library& all) {
    Operation& operation = all.operations[handle];
    const Attribute attribute{value, bytes};
    switch (which) {
      case CUBLASLT_MATMUL_DESC_TRANSA:
        attribute.storeIn(operation.transpose_a);
        break;
      case CUBLASLT_MATMUL_DESC_TRANSB:
        attribute.storeIn(operation.transpose_b);
        break;
      case CUBLASLT_MATMUL_DESC_EPILOGUE:
        attribute.storeIn(operation.epilogue);
        break;
      case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
        attribute.storeIn(operation.bias);
        break;
      case CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE:
        attribute.storeIn(operation.bias_type);
        break;
      default:
        fail(CUDA_ERROR_NOT_SUPPORTED, "attribute ", which, " is not simulated");
    }
  });
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns,
                                          int64_t leading_dimension) {
  return callLibrary(__func__, [&](Library& all) {
    out(layout) = all.layouts.add({type, rows, columns, leading_dimension});
  });
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return callLibrary(__func__, [&](Library& all) { all.layouts.remove(layout); });
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                cublasLtMatrixLayoutAttribute_t which,
                                                const void* value, size_t bytes) {
  return callLibrary(__func__, [&](Library& all) {
    Layout& layout = all.layouts[handle];
    const Attribute attribute{value, bytes};
    switch (which) {
      case CUBLASLT_MATRIX_LAYOUT_ORDER:
        attribute.storeIn(layout.order);
        break;
      case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT:
        attribute.storeIn(layout.batch);
        break;
      case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET:
        attribute.storeIn(layout.batch_stride);
        break;
      default:
        fail(CUDA_ERROR_NOT_SUPPORTED, "attribute ", which, " is not simulated");
    }
  });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return callLibrary(__func__, [&](Library& all) { out(preference) = all.preferences.add({}); });
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return callLibrary(__func__, [&](Library& all) { all.preferences.remove(preference); });
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t which,
                                                    const void* value, size_t bytes) {
  return callLibrary(__func__, [&](Library& all) {
    Preference& preference = all.preferences[handle];
    const Attribute attribute{value, bytes};
    switch (which) {
      case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES:
        attribute.storeIn(preference.workspace_bytes);
        break;
      case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK:
        attribute.storeIn(preference.reduction_schemes);
        break;
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES:
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES:
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES:
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES:
        attribute.storeIn(
            preference.alignment_bytes[which - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES]);
        break;
      default:
        fail(CUDA_ERROR_NOT_SUPPORTED, "attribute ", which, " is not simulated");
    }
  });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* found) {
  return callWithHandle(__func__, handle, [&](Context&) {
    out(found) = 0;
    if (wanted < 1) fail(CUDA_ERROR_INVALID_VALUE, "no algorithm was asked for");
    const Algorithm algorithm{.preference = library().preferences[preference]};
    checkProblem(problemOf(operation, {a, b, c, d}), algorithm.preference);
    out(results) = {.workspaceSize = algorithm.preference.workspace_bytes, .wavesCount = 1};
    std::memcpy(&results->algo, &algorithm, sizeof(algorithm));
    *found = 1;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algo,
                              void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  return callWithHandle(__func__, handle, [&](Context& context) {
    // Without an algorithm, the library asks its heuristic with the default preferences.
    Algorithm algorithm;
    if (algo != nullptr) std::memcpy(static_cast<void*>(&algorithm), algo, sizeof(algorithm));
    if (algorithm.mark != Algorithm::kMark) {
      fail(CUDA_ERROR_INVALID_VALUE, "the algorithm is not from the heuristic");
    }
    const Matmul matmul{problemOf(operation, {a_layout, b_layout, c_layout, d_layout}),
                        out(static_cast<const float*>(alpha)),
                        out(static_cast<const float*>(beta)),
                        {addressOf(a), addressOf(b), addressOf(c), addressOf(d)},
                        addressOf(workspace),
                        workspace_bytes};
    checkProblem(matmul, algorithm.preference);
    checkOperands(matmul, algorithm.preference, context.memory);
    context.enqueue(stream, [matmul, &context] {
      ++driver().counters["cublasLtMatmul"].launches;
      execute(matmul, context.memory);
    });
  });
}
