#include "runtime/format/reserve.h"

#include <algorithm>

#include "support/byte_size.h"

namespace reprise::format {
namespace {

constexpr int64_t kProcessBytes = 11 * kMebibyte;
constexpr int64_t kCommandBytes = 512;
constexpr int64_t kVariableBytes = 1536;
constexpr int64_t kKernelBytes = 2 * 24 * kKibibyte;
constexpr int64_t kThreadBytes = 128 * kKibibyte;

}  // namespace

int64_t reserveBytes(const ReserveInputs& inputs) {
  return kProcessBytes + inputs.commands * kCommandBytes + inputs.variables * kVariableBytes +
         inputs.kernels * kKernelBytes + inputs.asset_bytes + inputs.max_threads * kThreadBytes;
}

int64_t tokenizingBytes(int64_t tokenizer_json_bytes) {
  return tokenizer_json_bytes == 0 ? 0 : 2 * kMebibyte + 6 * tokenizer_json_bytes;
}

int64_t peakBytes(int64_t arena_bytes, const ReserveInputs& inputs) {
  return reserveBytes(inputs) + std::max(arena_bytes, tokenizingBytes(inputs.tokenizer_json_bytes));
}

}  // namespace reprise::format
