// Token ids in a file, where their number does not count against the budget.
#pragma once

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "runtime/data/text_reader.h"
#include "runtime/tokenizer/tokenizer.h"
#include "support/file.h"
#include "support/safetensors.h"

namespace reprise::runtime {

enum class LineEnds { kKept, kCrLfAsLf };

/// Tokenizes all of a text, in bounded memory, into a nameless temporary file. The result has one
/// axis.
absl::StatusOr<StoredTensor> tokenizeToFile(TextReader& reader, const Tokenizer& tokenizer,
                                            LineEnds line_ends);

/// Opens a NumPy array of integers with one axis or two, or else bare uint16 or uint32. Unless the
/// extension tells those apart, they are uint32 if read so they lie below `id_limit`.
absl::StatusOr<StoredTensor> openTokenFile(File file, int64_t id_limit);

int64_t countIds(const StoredTensor& ids);

/// Reads `count` ids from number `first` on, and hands them over in pieces. Allocates nothing.
using IdVisitor = absl::FunctionRef<absl::Status(int64_t first, std::span<const int64_t>)>;
absl::Status visitIds(const StoredTensor& ids, int64_t first, int64_t count, IdVisitor visit);

}  // namespace reprise::runtime
