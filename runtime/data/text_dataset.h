// Plain text as training data.
#pragma once

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "runtime/data/dataset.h"
#include "runtime/tokenizer/tokenizer.h"

namespace reprise::runtime {

/// Fails unless tokens can supply every input: each must be `input_ids` or fall back to it.
absl::Status checkTakesText(const BatchLayout& layout, const std::filesystem::path& path);

/// Tokenizes the whole file now; the tokenizer is not needed afterwards. Rows are consecutive runs
/// of a stream of tokens that repeats without end, so no row is padded and no token is dropped.
absl::StatusOr<std::unique_ptr<Dataset>> openTextDataset(const std::filesystem::path& path,
                                                         const Tokenizer& tokenizer,
                                                         const BatchLayout& layout);

}  // namespace reprise::runtime
