// JSON Lines as data: one example to a row, or as many whole ones as fit if the program packs.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "runtime/data/text_reader.h"
#include "runtime/data/token_dataset.h"

namespace reprise::runtime {

/// Checks and tokenizes the whole file now, into nameless temporary files that also hold the index
/// of rows. The tokenizer is not needed afterwards.
absl::StatusOr<std::unique_ptr<Dataset>> openExampleDataset(TextReader& reader, TokenLayout layout,
                                                            const Conventions& conventions);

}  // namespace reprise::runtime
