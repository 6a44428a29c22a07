// A model of one weight per token, which learns to predict label / kVocabulary. It uses a little of
// everything that a real step does: random numbers, optimizer state, settings and scratch.
#include "tests/runtime/toy_kernels.h"

namespace reprise::test {
namespace {

float* floats(void* argument) { return static_cast<float*>(argument); }
int32_t* integers(void* argument) { return static_cast<int32_t*>(argument); }

}  // namespace

extern "C" {

/// (input_ids, labels, table, random_key) -> errors. A unit is a token.
void forward(void* const* arguments, void* scratch, int64_t begin, int64_t end) {
  const auto* key = static_cast<const uint32_t*>(arguments[3]);
  volatile float* target = floats(scratch);
  for (int64_t token = begin; token < end; ++token) {
    const float noise = static_cast<float>((key[0] + key[1] + key[2] * 7 + token) % 11) / 1000;
    *target = static_cast<float>(integers(arguments[1])[token]) / kVocabulary + noise;
    floats(arguments[4])[token] = floats(arguments[2])[integers(arguments[0])[token]] - *target;
  }
}

/// (errors) -> loss. One unit.
void meanSquare(void* const* arguments, void*, int64_t, int64_t) {
  float sum = 0;
  for (int64_t i = 0; i < kTokens; ++i) sum += floats(arguments[0])[i] * floats(arguments[0])[i];
  *floats(arguments[1]) = sum / kTokens;
}

/// (input_ids, errors, learning_rate, beta1) -> (momentum, table). A unit is a weight.
void update(void* const* arguments, void*, int64_t begin, int64_t end) {
  for (int64_t id = begin; id < end; ++id) {
    float gradient = 0;
    for (int64_t token = 0; token < kTokens; ++token) {
      if (integers(arguments[0])[token] == id) gradient += floats(arguments[1])[token] / kTokens;
    }
    float& momentum = floats(arguments[4])[id];
    momentum = *floats(arguments[3]) * momentum + gradient;
    floats(arguments[5])[id] -= *floats(arguments[2]) * momentum;
  }
}

/// Touches as much of the stack as a kernel may.
void useStack(void* const*, void*, int64_t, int64_t) {
  [[maybe_unused]] volatile char bytes[60 * 1024];
  for (volatile char& byte : bytes) byte = 1;
}

}  // extern "C"

}  // namespace reprise::test
