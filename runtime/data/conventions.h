// What a model's files say about feeding it text.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/format/program_file.h"
#include "runtime/tokenizer/tokenizer.h"
#include "support/file.h"

namespace reprise::runtime {

struct Conventions {
  /// Null if there is none.
  const Tokenizer* tokenizer = nullptr;
  /// Any of these ends a generated text. The first is the one that ends a document.
  std::vector<int32_t> end_ids;
  std::optional<int32_t> mask_id;
  /// A classifier's classes, by name.
  std::map<std::string, int32_t, std::less<>> class_ids;
};

/// Reads the program's config.json and generation_config.json, and the tokenizer's settings: the
/// program's, or those beside `outside_tokenizer` unless that is null.
absl::StatusOr<Conventions> readConventions(const format::ProgramFile& program,
                                            const Tokenizer* tokenizer,
                                            const File* outside_tokenizer);

}  // namespace reprise::runtime
