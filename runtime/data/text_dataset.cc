#include "runtime/data/text_dataset.h"

#include <algorithm>
#include <utility>

#include "runtime/data/token_file.h"
#include "runtime/execution/instance.h"
#include "runtime/weights/stored_variable.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

class TextDataset final : public Dataset {
 public:
  TextDataset(BatchLayout layout, TokenFile file, int64_t row_tokens)
      : Dataset(std::move(layout), {}), file_(std::move(file)), row_tokens_(row_tokens) {}

  int64_t rows() const override { return (file_.tokens() - 1) / row_tokens_ + 1; }

  std::string describe() const override {
    return absl::StrFormat("%s, in %s of %s", formatCount(file_.tokens(), "token"),
                           formatCount(rows(), "row"), formatCount(row_tokens_));
  }

  absl::Status readRow(const RowRequest& request, size_t /*input*/,
                       std::span<std::byte> bytes) const override {
    const auto first = static_cast<int64_t>(__int128{request.row} * row_tokens_ % file_.tokens());
    return file_.read(first, viewAs<int32_t>(bytes));
  }

 private:
  TokenFile file_;
  int64_t row_tokens_;
};

}  // namespace

absl::Status checkTakesText(const BatchLayout& layout, const std::filesystem::path& path) {
  for (const schema::Variable* input : layout.inputs) {
    const ExpectedTensor expected = expectedTensor(*input);
    const bool takes_tokens =
        expected.name == kTokenInput || std::ranges::count(expected.aliases, kTokenInput) > 0;
    if (!takes_tokens || input->element_type() != schema::ElementType::I32 ||
        expected.shape.size() != 2 ||
        !std::ranges::equal(expected.shape, format::shapeOf(*layout.inputs.front()))) {
      return badInput(
          "%s: text cannot supply the program's input %s; give a .safetensors file of its inputs, "
          "which `reprise inspect` lists",
          path.string(), quote(expected.name));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Dataset>> openTextDataset(const std::filesystem::path& path,
                                                         const Tokenizer& tokenizer,
                                                         const BatchLayout& layout) {
  RETURN_IF_ERROR(checkTakesText(layout, path));
  ASSIGN_OR_RETURN(TokenFile file, TokenFile::fromText(path, tokenizer));
  if (file.tokens() == 0) return badInput("%s is empty: it has no text to train on", path.string());
  for (const schema::Variable* input : layout.inputs) {
    if (input->index_limit() > 0 && file.largestId() >= input->index_limit()) {
      return badInput(
          "%s: the tokenizer gives the id %d, but the model's vocabulary has %s; name the model's "
          "own tokenizer with --tokenizer",
          path.string(), file.largestId(), formatCount(input->index_limit(), "token"));
    }
  }
  return std::make_unique<TextDataset>(layout, std::move(file),
                                       layout.inputs.front()->shape()->Get(1));
}

}  // namespace reprise::runtime
