#include "runtime/tools/train_data.h"

#include <algorithm>
#include <string>
#include <vector>

#include "runtime/data/tensor_dataset.h"
#include "runtime/data/text_dataset.h"
#include "runtime/format/reserve.h"
#include "runtime/tokenizer/tokenizer.h"
#include "runtime/tools/console.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

namespace fs = std::filesystem;

/// --tokenizer, else the program's own (nothing), else the one beside the weights, else nothing.
absl::StatusOr<std::optional<File>> openOutsideTokenizer(const TrainOptions& options,
                                                         const Program& program,
                                                         const fs::path& weights_folder) {
  if (!options.tokenizer.empty()) {
    ASSIGN_OR_RETURN(const fs::path path, findTokenizerFile(options.tokenizer));
    return File::openForReading(path);
  }
  if (program.file().findAsset(kTokenizerFileName) == nullptr && !weights_folder.empty() &&
      entryExists(weights_folder / kTokenizerFileName)) {
    return File::openForReading(weights_folder / kTokenizerFileName);
  }
  return std::nullopt;
}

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

absl::StatusOr<Tokenizer> loadTokenizer(const Program& program,
                                        const std::optional<File>& outside) {
  if (outside) {
    ASSIGN_OR_RETURN(const int64_t bytes, outside->sizeBytes());
    if (bytes <= kMaxTokenizerBytes) RETURN_IF_ERROR(checkFitsBudget(program, *outside, bytes));
    ASSIGN_OR_RETURN(const std::string json, readFile(outside->name(), kMaxTokenizerBytes));
    return parseTokenizer(json, outside->name());
  }
  if (const schema::Asset* own = program.file().findAsset(kTokenizerFileName)) {
    return parseTokenizer(
        format::view(own->contents()),
        absl::StrFormat("the %s in %s", kTokenizerFileName, program.file().name()));
  }
  return badInput(
      "text needs a tokenizer, and neither %s nor its weights came with a %s; name one with "
      "--tokenizer",
      program.file().name(), kTokenizerFileName);
}

void noteUnusedTensors(const std::string& path, const std::vector<std::string>& names) {
  if (names.empty()) return;
  printNotice("%s: the program has no input for %s%s, so %s ignored", path, quote(names.front()),
              names.size() > 1 ? " or " + formatCount(std::ssize(names) - 1, "other tensor") : "",
              names.size() > 1 ? "they are" : "it is");
  if (std::ranges::count(names, "attention_mask") > 0) {
    printNotice("without attention_mask, pad rows on the right and label the padding -100");
  }
}

}  // namespace

absl::StatusOr<TrainData> openTrainData(const TrainOptions& options, const Program& program,
                                        const fs::path& weights_folder) {
  ASSIGN_OR_RETURN(const BatchLayout layout, BatchLayout::of(program));
  ASSIGN_OR_RETURN(const DataFormat data_format, dataFormatOf(options.data));
  TrainData data;
  ASSIGN_OR_RETURN(data.tokenizer, openOutsideTokenizer(options, program, weights_folder));
  if (data.tokenizer) RETURN_IF_ERROR(data.tokenizer->sizeBytes().status());

  if (data_format == DataFormat::kSafetensors) {
    std::vector<std::string> unused;
    ASSIGN_OR_RETURN(data.dataset, openTensorDataset(options.data, layout, unused));
    noteUnusedTensors(options.data, unused);
    return data;
  }
  if (!entryExists(options.data)) return File::openForReading(options.data).status();
  RETURN_IF_ERROR(checkTakesText(layout, options.data));
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, loadTokenizer(program, data.tokenizer));
  ASSIGN_OR_RETURN(data.dataset, openTextDataset(options.data, tokenizer, layout));
  return data;
}

}  // namespace reprise::runtime
