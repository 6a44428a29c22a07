// BLAS's sgemm, done by oneDNN. train_step.py preloads this into PyTorch, whose own BLAS may leave
// much of a processor idle, as MKL does with AMD's.
#include <cstdlib>

#include "oneapi/dnnl/dnnl.h"

/// BLAS is column-major, so this asks oneDNN for the transposed product.
// NOLINTNEXTLINE(readability-identifier-naming): Fortran's name for it.
extern "C" void sgemm_(const char* transpose_a, const char* transpose_b, const int* m, const int* n,
                       const int* k, const float* alpha, const float* a, const int* a_stride,
                       const float* b, const int* b_stride, const float* beta, float* c,
                       const int* c_stride) {
  if (dnnl_sgemm(*transpose_b, *transpose_a, *n, *m, *k, *alpha, b, *b_stride, a, *a_stride, *beta,
                 c, *c_stride) != dnnl_success) {
    std::abort();
  }
}
