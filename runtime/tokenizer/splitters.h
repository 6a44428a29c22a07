// The steps that act on the matches of a pattern.
#pragma once

#include <string>

#include "runtime/tokenizer/pattern.h"
#include "runtime/tokenizer/stage.h"

namespace reprise::runtime {

/// What becomes of the delimiters at which a piece is split.
enum class Delimiters { kRemoved, kIsolated, kMergedWithPrevious, kMergedWithNext, kContiguous };

/// The delimiters are the matches, or with `inverts` what lies between them.
Step splitStep(Pattern pattern, Delimiters delimiters, bool inverts = false);

Step replaceStep(Pattern pattern, std::string replacement);

}  // namespace reprise::runtime
