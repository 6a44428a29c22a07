#include "runtime/data/dataset.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

struct OtherFormat {
  std::string_view extension;
  std::string_view name;
};

constexpr auto kOtherFormats = std::to_array<OtherFormat>({
    {".jsonl", "JSON Lines"},
    {".ndjson", "JSON Lines"},
    {".json", "JSON"},
    {".npy", "NumPy"},
    {".npz", "NumPy"},
    {".parquet", "Parquet"},
    {".arrow", "Arrow"},
    {".pt", "PyTorch"},
    {".bin", "raw binary"},
    {".pdf", "PDF"},
    {".gz", "compressed"},
    {".xz", "compressed"},
    {".zip", "compressed"},
    {".zst", "compressed"},
});

}  // namespace

absl::StatusOr<BatchLayout> BatchLayout::of(const Program& program) {
  BatchLayout layout{.inputs = program.variablesOfKind({schema::VariableKind::Input})};
  if (layout.inputs.empty()) {
    return badInput("%s has no inputs, so it cannot train on data", program.file().name());
  }
  for (const schema::Variable* input : layout.inputs) {
    const std::span<const int64_t> shape = format::shapeOf(*input);
    if (shape.empty() || std::ranges::count(shape, 0) > 0 ||
        (layout.rows > 0 && shape.front() != layout.rows)) {
      return badInput(
          "%s: input %s has shape %s, but the first axis of every input must be the batch, and no "
          "input may be empty",
          program.file().name(), quote(format::view(input->name())), formatShape(shape));
    }
    layout.rows = shape.front();
  }
  return layout;
}

absl::StatusOr<DataFormat> dataFormatOf(const std::filesystem::path& path) {
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  if (extension == ".safetensors") return DataFormat::kSafetensors;
  const auto* other = std::ranges::find(kOtherFormats, extension, &OtherFormat::extension);
  if (other == kOtherFormats.end()) return DataFormat::kText;
  return absl::UnimplementedError(absl::StrFormat(
      "%s: %s data is not supported yet; give plain UTF-8 text or a .safetensors file of inputs, "
      "or rename it to .txt to train on its characters as they are",
      path.string(), other->name));
}

}  // namespace reprise::runtime
