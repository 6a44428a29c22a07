#include "runtime/data/shuffle.h"

#include <bit>
#include <utility>

#include "support/mix.h"

namespace reprise::runtime {
namespace {

/// A Feistel network: a keyed permutation of the numbers of `2 * half_bits` bits.
uint64_t permuteBits(uint64_t value, int half_bits, uint64_t key) {
  // Four rounds suffice for wide halves; halves of a bit or two need more to look uniform.
  constexpr int kRounds = 12;
  const uint64_t mask = (uint64_t{1} << half_bits) - 1;
  uint64_t left = value >> half_bits;
  uint64_t right = value & mask;
  for (int round = 0; round < kRounds; ++round) {
    left = std::exchange(right, left ^ (mixBits(key, right * kRounds + round) & mask));
  }
  return left << half_bits | right;
}

}  // namespace

int64_t shuffledRow(int64_t position, int64_t rows, uint64_t seed) {
  const int64_t pass = position / rows;
  const uint64_t key = mixBits(mixBits(seed, 0), pass);
  const int half_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(rows)) + 1) / 2;
  // Following a cycle until it comes back into range restricts the permutation to that range. At
  // least a quarter of all values are in range, so the walk is short.
  uint64_t row = position % rows;
  do {
    row = permuteBits(row, half_bits, key);
  } while (std::cmp_greater_equal(row, rows));
  return pass * rows + static_cast<int64_t>(row);
}

}  // namespace reprise::runtime
