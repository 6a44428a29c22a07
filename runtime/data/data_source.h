// Opening any kind of data for a program, with the right tokenizer if it is text.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/data/conventions.h"
#include "runtime/data/dataset.h"
#include "runtime/data/share.h"
#include "runtime/tokenizer/tokenizer.h"
#include "support/file.h"

namespace reprise::runtime {

/// The one that the program was compiled with.
absl::StatusOr<Tokenizer> readOwnTokenizer(const format::ProgramFile& program);

/// The budget lends the arena's room to the tokenizer. So open all data, encode all prompts and
/// take the decoder first, and call `releaseTokenizer` before the arena is touched.
class DataSource {
 public:
  /// Uses `tokenizer`, a tokenizer.json or its folder; else the program's own; else the one in
  /// `weights_folder`. Either path may be empty. The program must outlive the source.
  static absl::StatusOr<DataSource> create(const Program& program,
                                           const std::filesystem::path& tokenizer,
                                           const std::filesystem::path& weights_folder);

  /// Checks the whole file before it returns, but of token ids and tensors only the values of
  /// `checked`. The dataset needs neither the source nor the tokenizer afterwards.
  absl::StatusOr<std::unique_ptr<Dataset>> open(const std::filesystem::path& path,
                                                Share checked = {});

  /// Loads it, unless it is loaded.
  absl::StatusOr<const Tokenizer*> tokenizer();
  void releaseTokenizer() { tokenizer_.reset(); }
  /// Builds it once. It outlasts the tokenizer, and serves one text at a time.
  absl::StatusOr<Decoder*> decoder();

  /// The ids at which generating stops; empty if the model names none. Loads the tokenizer, if
  /// there is one.
  absl::StatusOr<std::vector<int32_t>> endOfTextIds();

  /// The tokenizer.json in use, or null if that is the program's own or there is none.
  const File* outsideTokenizer() const {
    return outside_tokenizer_ ? &*outside_tokenizer_ : nullptr;
  }

 private:
  explicit DataSource(const Program& program) : program_(&program) {}

  /// Loads the tokenizer if there is one. Its absence is an error if `needs_tokenizer`.
  absl::StatusOr<Conventions> conventions(bool needs_tokenizer);

  const Program* program_;
  std::optional<File> outside_tokenizer_;
  std::optional<Tokenizer> tokenizer_;
  std::optional<Decoder> decoder_;
};

}  // namespace reprise::runtime
