#include "runtime/cuda/blas.h"

#include <dlfcn.h>

#include <array>
#include <string>
#include <utility>

#include "runtime/cuda/driver.h"
#include "support/status.h"

namespace reprise::runtime::cuda {
namespace {

absl::StatusOr<Blas> openBlas() {
  // A library of a later major release than the driver's opens, but then fails to start.
  std::array<const char*, 2> names = {"libcublasLt.so.13", "libcublasLt.so.12"};
  if (driver().version < 13000) std::swap(names[0], names[1]);

  std::string first_error;
  for (const char* name : names) {
    // Never closed: it registers kernels with the driver.
    void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
      if (first_error.empty()) first_error = dlerror();
      continue;
    }
    Blas table{.find = SymbolFinder([library](const char* each) { return dlsym(library, each); })};
    if (const char* missing = table.find.missing()) {
      return unfitMachine("%s has no function %s; install cuBLAS again", name, missing);
    }
    return table;
  }
  return unfitMachine(
      "matmuls need cuBLASLt, which cannot be opened (%s); install cuBLAS of CUDA 12 or 13, or add "
      "its folder to LD_LIBRARY_PATH",
      first_error);
}

const absl::StatusOr<Blas>& openedBlas() {
  // Never destroyed, since a device may outlive `main`.
  static const auto* const opened = new absl::StatusOr<Blas>(openBlas());
  return *opened;
}

const char* explain(cublasStatus_t code) {
  switch (code) {
    case CUBLAS_STATUS_NOT_INITIALIZED:
      return "cuBLASLt could not start; check that its CUDA release is no newer than the driver's";
    case CUBLAS_STATUS_ARCH_MISMATCH:
      return "cuBLASLt does not know this GPU; upgrade cuBLAS";
    case CUBLAS_STATUS_NOT_SUPPORTED:
      return "cuBLASLt does not support this product";
    case CUBLAS_STATUS_INVALID_VALUE:
      return "cuBLASLt refused a parameter";
    default:
      return "set CUBLASLT_LOG_LEVEL=1 to see why";
  }
}

}  // namespace

template <>
absl::Status statusOfCall(const char* function, cublasStatus_t code) {
  if (code == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  if (code != CUBLAS_STATUS_ALLOC_FAILED) {
    return runFailure("%s failed with status %d: %s", function, code, explain(code));
  }
  return absl::ResourceExhaustedError(absl::StrFormat(
      "%s ran out of memory; stop other processes on the GPU, or compile with a smaller --budget",
      function));
}

absl::Status loadBlas() { return openedBlas().status(); }

const Blas& blas() { return *openedBlas(); }

}  // namespace reprise::runtime::cuda
