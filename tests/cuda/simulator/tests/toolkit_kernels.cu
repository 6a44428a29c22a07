// Kernels whose substance is NVIDIA's: CUB, the math library, the bf16 and pipeline intrinsics, and
// nvcc's own code generation.

#include <cuda_bf16.h>
#include <cuda_pipeline_primitives.h>

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

// Not a multiple of the warp's size, which takes CUB through its partial masks.
constexpr int kThreads = 200;

template <cub::BlockReduceAlgorithm kAlgorithm>
__device__ void reduce(const float* in, float* out) {
  using Reduce = cub::BlockReduce<float, kThreads, kAlgorithm>;
  __shared__ typename Reduce::TempStorage storage;
  const float sum = Reduce(storage).Sum(in[blockIdx.x * kThreads + threadIdx.x]);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

template <typename Element, cub::BlockScanAlgorithm kAlgorithm>
__device__ void scan(const float* in, float* out) {
  using Scan = cub::BlockScan<Element, 256, kAlgorithm>;
  __shared__ typename Scan::TempStorage storage;
  Element value = 8 * in[threadIdx.x];
  Scan(storage).InclusiveSum(value, value);
  out[threadIdx.x] = static_cast<float>(value) / 8;
}

struct Affine {
  char unused;
  double scale;
  float offsets[4];
};

extern "C" {

__global__ void reduceByWarps(const float* in, float* out) {
  reduce<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(in, out);
}
__global__ void reduceByRaking(const float* in, float* out) {
  reduce<cub::BLOCK_REDUCE_RAKING>(in, out);
}
__global__ void scanByWarps(const float* in, float* out) {
  scan<long long, cub::BLOCK_SCAN_WARP_SCANS>(in, out);
}
__global__ void scanByRaking(const float* in, float* out) {
  scan<float, cub::BLOCK_SCAN_RAKING>(in, out);
}

__global__ void mathLibrary(const float* in, float* out) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  const float x = in[index];
  const float results[] = {expf(x),
                           logf(x + 3),
                           tanhf(x),
                           erff(x),
                           powf(x + 3, x),
                           sinf(x * 1048576),
                           static_cast<float>(exp(static_cast<double>(x))),
                           fmodf(x, 0.3f)};
  for (int i = 0; i < 8; ++i) out[8 * index + i] = results[i];
}

// The square of a matrix, a tile of 16 x 16 for each block.
__global__ void square(const float* in, float* out, int size) {
  __shared__ float lhs[16][16];
  __shared__ float rhs[16][16];
  const int x = threadIdx.x % 16;
  const int y = threadIdx.x / 16;
  const int row = blockIdx.x / (size / 16) * 16 + y;
  const int column = blockIdx.x % (size / 16) * 16 + x;
  float sum = 0;
  for (int first = 0; first < size; first += 16) {
    lhs[y][x] = in[row * size + first + x];
    rhs[y][x] = in[(first + y) * size + column];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += lhs[y][k] * rhs[k][x];
    __syncthreads();
  }
  out[row * size + column] = sum;
}

// Reverses 128 pairs through shared memory, squares them in bf16, and applies `affine`.
__global__ void reverseAndSquare(const __nv_bfloat162* in, float2* out, Affine affine) {
  extern __shared__ __nv_bfloat162 staged[];
  __pipeline_memcpy_async(&staged[threadIdx.x], &in[threadIdx.x], sizeof(*in));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  const __nv_bfloat162 pair = staged[127 - threadIdx.x];
  const float2 squares = __bfloat1622float2(__hmul2(pair, pair));
  const float offset = affine.offsets[threadIdx.x % 4];
  out[threadIdx.x] =
      make_float2(squares.x * affine.scale + offset, squares.y * affine.scale + offset);
}
}
