// A seeded order of rows that takes no memory.
#pragma once

#include <cstdint>

namespace reprise::runtime {

/// The row to read at `position` of an endless series of passes over `rows` rows. Each pass is a
/// different permutation of its own rows: pass p yields [p * rows, (p + 1) * rows). Since this is a
/// pure function, a count of rows read is all that a resumed run needs.
int64_t shuffledRow(int64_t position, int64_t rows, uint64_t seed);

}  // namespace reprise::runtime
