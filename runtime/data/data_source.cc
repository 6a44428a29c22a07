#include "runtime/data/data_source.h"

#include <algorithm>

#include "runtime/data/tensor_dataset.h"
#include "runtime/data/text_dataset.h"
#include "runtime/format/reserve.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

namespace fs = std::filesystem;

/// The compiler made room for the program's own tokenizer, but knew nothing of this one.
absl::Status checkFitsBudget(const Program& program, const File& file, int64_t json_bytes) {
  const schema::Program& description = program.description();
  // The budget of a program for a GPU does not bind the host.
  if (format::isForCuda(description)) return absl::OkStatus();
  const schema::Asset* own = program.file().findAsset(kTokenizerFileName);
  const int64_t planned_bytes =
      std::max<int64_t>(description.arena_bytes(),
                        format::tokenizingBytes(own != nullptr ? own->contents()->size() : 0));
  const int64_t needed_bytes = static_cast<int64_t>(description.peak_bytes()) - planned_bytes +
                               json_bytes + format::tokenizingBytes(json_bytes);
  const auto budget_bytes = static_cast<int64_t>(description.budget_bytes());
  if (budget_bytes == 0 || needed_bytes <= budget_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "tokenizing with %s would pass the program's budget of %s; compile it with --budget %s",
      file.name(), formatBytes(budget_bytes), formatBudget(needed_bytes)));
}

}  // namespace

absl::StatusOr<DataSource> DataSource::create(const Program& program, const fs::path& tokenizer,
                                              const fs::path& weights_folder) {
  DataSource source(program);
  fs::path path = weights_folder / kTokenizerFileName;
  if (!tokenizer.empty()) {
    ASSIGN_OR_RETURN(path, findTokenizerFile(tokenizer));
  } else if (program.file().findAsset(kTokenizerFileName) != nullptr || weights_folder.empty() ||
             !entryExists(path)) {
    return source;
  }
  ASSIGN_OR_RETURN(source.outside_tokenizer_, File::openForReading(path));
  RETURN_IF_ERROR(source.outside_tokenizer_->sizeBytes().status());
  return source;
}

absl::StatusOr<const Tokenizer*> DataSource::tokenizer() {
  if (tokenizer_) return &*tokenizer_;
  if (outside_tokenizer_) {
    const File& file = *outside_tokenizer_;
    ASSIGN_OR_RETURN(const int64_t bytes, file.sizeBytes());
    if (bytes <= kMaxTokenizerBytes) RETURN_IF_ERROR(checkFitsBudget(*program_, file, bytes));
    ASSIGN_OR_RETURN(const std::string json, readFile(file.name(), kMaxTokenizerBytes));
    ASSIGN_OR_RETURN(tokenizer_, parseTokenizer(json, file.name()));
  } else if (const schema::Asset* own = program_->file().findAsset(kTokenizerFileName)) {
    ASSIGN_OR_RETURN(tokenizer_, parseTokenizer(format::view(own->contents()),
                                                absl::StrFormat("the %s in %s", kTokenizerFileName,
                                                                program_->file().name())));
  } else {
    return badInput(
        "text needs a tokenizer, and neither %s nor its weights came with a %s; name one with "
        "--tokenizer",
        program_->file().name(), kTokenizerFileName);
  }
  return &*tokenizer_;
}

absl::StatusOr<std::vector<int32_t>> DataSource::endOfTextIds() { return std::vector<int32_t>(); }

absl::StatusOr<std::unique_ptr<Dataset>> DataSource::open(const fs::path& path) {
  ASSIGN_OR_RETURN(const BatchLayout layout, BatchLayout::of(*program_));
  ASSIGN_OR_RETURN(const DataFormat data_format, dataFormatOf(path));
  std::vector<std::string> unused;
  if (data_format == DataFormat::kSafetensors) return openTensorDataset(path, layout, unused);
  if (!entryExists(path)) return File::openForReading(path).status();
  RETURN_IF_ERROR(checkTakesText(layout, path));
  ASSIGN_OR_RETURN(const Tokenizer* loaded, tokenizer());
  return openTextDataset(path, *loaded, layout);
}

}  // namespace reprise::runtime
