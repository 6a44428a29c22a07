// The sizes that the toy kernels are built for.
#pragma once

#include <cstdint>

namespace reprise::test {

inline constexpr int64_t kBatch = 2;
inline constexpr int64_t kSeq = 4;
inline constexpr int64_t kTokens = kBatch * kSeq;
inline constexpr int64_t kVocabulary = 300;

}  // namespace reprise::test
