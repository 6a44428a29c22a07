// A plan, spelled for people. The compiler and `inspect` print the same text.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/format/program_generated.h"

namespace reprise::format {

/// The whole plan: its size, where memory goes, what is recomputed, and the predicted time.
/// `budget_bytes` is 0 if there is no budget. Each line ends in a line feed.
std::string formatSummary(const schema::SummaryT& summary, int64_t peak_bytes,
                          int64_t budget_bytes);

/// The indented table of memory alone.
std::string formatMemory(const schema::SummaryT& summary);

}  // namespace reprise::format
