// cuBLASLt, opened at run time, and only for a program that has matmuls.
#pragma once

#include <cublasLt.h>

#include <memory>

#include "absl/status/status.h"
#include "runtime/cuda/symbols.h"

namespace reprise::runtime::cuda {

template <>
absl::Status statusOfCall(const char* function, cublasStatus_t code);

/// These functions are the same in CUDA 12 and 13.
struct Blas {
  SymbolFinder find;

  Function<decltype(&cublasLtCreate)> create{find("cublasLtCreate")};
  Function<decltype(&cublasLtDestroy)> destroy{find("cublasLtDestroy")};

  Function<decltype(&cublasLtMatmulDescCreate)> desc_create{find("cublasLtMatmulDescCreate")};
  Function<decltype(&cublasLtMatmulDescDestroy)> desc_destroy{find("cublasLtMatmulDescDestroy")};
  Function<decltype(&cublasLtMatmulDescSetAttribute)> desc_set_attribute{
      find("cublasLtMatmulDescSetAttribute")};
  Function<decltype(&cublasLtMatrixLayoutCreate)> layout_create{find("cublasLtMatrixLayoutCreate")};
  Function<decltype(&cublasLtMatrixLayoutDestroy)> layout_destroy{
      find("cublasLtMatrixLayoutDestroy")};
  Function<decltype(&cublasLtMatrixLayoutSetAttribute)> layout_set_attribute{
      find("cublasLtMatrixLayoutSetAttribute")};
  Function<decltype(&cublasLtMatmulPreferenceCreate)> preference_create{
      find("cublasLtMatmulPreferenceCreate")};
  Function<decltype(&cublasLtMatmulPreferenceDestroy)> preference_destroy{
      find("cublasLtMatmulPreferenceDestroy")};
  Function<decltype(&cublasLtMatmulPreferenceSetAttribute)> preference_set_attribute{
      find("cublasLtMatmulPreferenceSetAttribute")};

  Function<decltype(&cublasLtMatmulAlgoGetHeuristic)> algo_get_heuristic{
      find("cublasLtMatmulAlgoGetHeuristic")};
  Function<decltype(&cublasLtMatmul)> matmul{find("cublasLtMatmul")};
};

/// Opens the library, once for the process, after `loadDriver` has succeeded. The error gives the
/// cause and the remedy.
absl::Status loadBlas();

/// Only after `loadBlas` has succeeded.
const Blas& blas();

using OwnedBlasHandle = std::unique_ptr<cublasLtContext, Deleter<blas, &Blas::destroy>>;
using OwnedMatmulDesc =
    std::unique_ptr<cublasLtMatmulDescOpaque_t, Deleter<blas, &Blas::desc_destroy>>;
using OwnedLayout =
    std::unique_ptr<cublasLtMatrixLayoutOpaque_t, Deleter<blas, &Blas::layout_destroy>>;
using OwnedPreference =
    std::unique_ptr<cublasLtMatmulPreferenceOpaque_t, Deleter<blas, &Blas::preference_destroy>>;

}  // namespace reprise::runtime::cuda
