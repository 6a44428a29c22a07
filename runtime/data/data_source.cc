#include "runtime/data/data_source.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "runtime/data/example_dataset.h"
#include "runtime/data/stream_dataset.h"
#include "runtime/data/tensor_dataset.h"
#include "runtime/data/token_file.h"
#include "runtime/format/reserve.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

namespace fs = std::filesystem;

enum class Format { kText, kRecords, kTokens, kTensors, kOther, kUnknown };

struct Extension {
  std::string_view name;
  Format format;
  /// For a format that is not supported.
  std::string_view advice;
};

constexpr std::string_view kExport = "export it as JSON Lines, as with `Dataset.to_json`";
constexpr std::string_view kSaveTensors = "save its tensors as a .safetensors file";
constexpr std::string_view kDecompress = "decompress it, or pipe it to --data /dev/stdin";

constexpr auto kExtensions = std::to_array<Extension>({
    {".txt", Format::kText},
    {".jsonl", Format::kRecords},
    {".ndjson", Format::kRecords},
    {".json", Format::kRecords},
    {".npy", Format::kTokens},
    {".bin", Format::kTokens},
    {".u16", Format::kTokens},
    {".u32", Format::kTokens},
    {".uint16", Format::kTokens},
    {".uint32", Format::kTokens},
    {".safetensors", Format::kTensors},
    {".parquet", Format::kOther, kExport},
    {".arrow", Format::kOther, kExport},
    {".npz", Format::kOther, kSaveTensors},
    {".pt", Format::kOther, kSaveTensors},
    {".pdf", Format::kOther, "extract its text, as with pdftotext"},
    {".gz", Format::kOther, kDecompress},
    {".xz", Format::kOther, kDecompress},
    {".zip", Format::kOther, kDecompress},
    {".zst", Format::kOther, kDecompress},
});

/// A format that is not supported is refused, not mistaken for text.
absl::StatusOr<Format> formatOf(const fs::path& path) {
  const std::string name = absl::AsciiStrToLower(path.extension().string());
  const auto* extension = std::ranges::find(kExtensions, name, &Extension::name);
  if (extension == kExtensions.end()) return Format::kUnknown;
  if (extension->format != Format::kOther) return extension->format;
  return absl::UnimplementedError(absl::StrFormat("%s: %s files are not supported; %s",
                                                  path.string(), name, extension->advice));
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

}  // namespace

absl::StatusOr<Tokenizer> readOwnTokenizer(const format::ProgramFile& program) {
  const schema::Asset* asset = program.findAsset(kTokenizerFileName);
  if (asset == nullptr) {
    return badInput("%s was compiled without a %s; open one by its path", program.name(),
                    kTokenizerFileName);
  }
  return parseTokenizer(format::view(asset->contents()),
                        absl::StrFormat("the %s in %s", kTokenizerFileName, program.name()));
}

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
    ASSIGN_OR_RETURN(tokenizer_, readTokenizer(file.name()));
  } else if (program_->file().findAsset(kTokenizerFileName) != nullptr) {
    ASSIGN_OR_RETURN(tokenizer_, readOwnTokenizer(program_->file()));
  } else {
    return badInput(
        "text needs a tokenizer, and neither %s nor its weights came with a %s; name one with "
        "--tokenizer",
        program_->file().name(), kTokenizerFileName);
  }
  return &*tokenizer_;
}

absl::StatusOr<Decoder*> DataSource::decoder() {
  if (!decoder_) {
    ASSIGN_OR_RETURN(const Tokenizer* tables, tokenizer());
    ASSIGN_OR_RETURN(decoder_, tables->decoder());
  }
  return &*decoder_;
}

absl::StatusOr<Conventions> DataSource::conventions(bool needs_tokenizer) {
  const Tokenizer* loaded = nullptr;
  if (needs_tokenizer || outside_tokenizer_ ||
      program_->file().findAsset(kTokenizerFileName) != nullptr) {
    ASSIGN_OR_RETURN(loaded, tokenizer());
  }
  return readConventions(program_->file(), loaded, outsideTokenizer());
}

absl::StatusOr<std::vector<int32_t>> DataSource::endOfTextIds() {
  ASSIGN_OR_RETURN(Conventions found, conventions(/*needs_tokenizer=*/false));
  return std::move(found.end_ids);
}

absl::StatusOr<std::unique_ptr<Dataset>> DataSource::open(const fs::path& path, Share checked) {
  ASSIGN_OR_RETURN(BatchLayout batch, BatchLayout::of(*program_));
  ASSIGN_OR_RETURN(const Format data_format, formatOf(path));
  if (data_format == Format::kTensors) return openTensorDataset(path, batch, checked);

  ASSIGN_OR_RETURN(File file, File::openForReading(path));
  ASSIGN_OR_RETURN(TokenLayout layout,
                   TokenLayout::of(std::move(batch), program_->description().objective(), path));
  // An imported graph may take positions, and still let a token see all that came before it.
  if (!format::itemsOf(program_->description().model_files()).empty()) layout.packs = false;
  const bool masks = layout.objective == schema::Objective::MaskedToken;
  if (data_format == Format::kTokens) {
    ASSIGN_OR_RETURN(StoredTensor ids, openTokenFile(std::move(file), layout.id_limit));
    Conventions found;
    if (masks || layout.packs) {
      ASSIGN_OR_RETURN(found, conventions(/*needs_tokenizer=*/masks));
    }
    return openTokenDataset(std::move(ids), std::move(layout), found, checked);
  }

  ASSIGN_OR_RETURN(const Conventions found, conventions(/*needs_tokenizer=*/true));
  TextReader reader(std::move(file));
  ASSIGN_OR_RETURN(const std::string_view start, reader.peek());
  // A pipe has no extension to go by.
  if (data_format == Format::kRecords ||
      (data_format == Format::kUnknown && start.starts_with("{\""))) {
    return openExampleDataset(reader, std::move(layout), found);
  }
  return openTextDataset(reader, std::move(layout), found);
}

}  // namespace reprise::runtime
