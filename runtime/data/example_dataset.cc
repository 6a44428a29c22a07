#include "runtime/data/example_dataset.h"

#include <algorithm>
#include <utility>

#include "runtime/data/examples.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

// Of a string, only as much is read as could fit in a row. Real text has 4 to 6 bytes to a token.
constexpr int64_t kLeastStringBytes = 128 * kKibibyte;
constexpr int64_t kStringBytesPerToken = 16;

/// Rows of tokens, with their index, on disk.
class RowStore {
 public:
  struct Row {
    int64_t first_token;
    int32_t tokens;
    int32_t class_id;
  };

  static absl::StatusOr<RowStore> create() {
    ASSIGN_OR_RETURN(File tokens, File::createTemporary());
    ASSIGN_OR_RETURN(File index, File::createTemporary());
    return RowStore(std::move(tokens), std::move(index));
  }

  int64_t rows() const { return rows_; }
  int64_t tokens() const { return open_.first_token + open_.tokens; }
  int64_t openRowTokens() const { return open_.tokens; }

  absl::Status addToRow(const Example& example) {
    open_.tokens += static_cast<int32_t>(example.tokens.size());
    open_.class_id = example.class_id;
    return tokens_.write(std::as_bytes(std::span(example.tokens)));
  }

  absl::Status endRow() {
    if (open_.tokens == 0) return absl::OkStatus();
    ++rows_;
    const Row row = std::exchange(open_, {.first_token = tokens()});
    return index_.write(std::as_bytes(std::span(&row, 1)));
  }

  absl::StatusOr<Row> read(int64_t number, std::span<RowToken> tokens) const {
    Row row{};
    RETURN_IF_ERROR(
        index_.readAt(number * sizeof(Row), std::as_writable_bytes(std::span(&row, 1))));
    RETURN_IF_ERROR(tokens_.readAt(row.first_token * sizeof(RowToken),
                                   std::as_writable_bytes(tokens.first(row.tokens))));
    return row;
  }

 private:
  RowStore(File tokens, File index) : tokens_(std::move(tokens)), index_(std::move(index)) {}

  File tokens_;
  File index_;
  int64_t rows_ = 0;
  Row open_{};
};

class ExampleDataset final : public TokenDataset {
 public:
  ExampleDataset(TokenLayout layout, std::optional<Masking> masking, std::vector<std::string> notes,
                 RowStore store, int64_t examples)
      : TokenDataset(std::move(layout), std::move(masking), std::move(notes)),
        store_(std::move(store)),
        examples_(examples) {}

  int64_t rows() const override { return store_.rows(); }

  std::string describe() const override {
    const int64_t row_tokens = tokenLayout().row_tokens;
    return absl::StrFormat("%s of %s, %sin %s of %s (%d%% padding)",
                           formatCount(examples_, "example"), formatCount(store_.tokens(), "token"),
                           tokenLayout().packs ? "packed " : "", formatCount(rows(), "row"),
                           formatCount(row_tokens),
                           100 * (rows() * row_tokens - store_.tokens()) / (rows() * row_tokens));
  }

 private:
  absl::StatusOr<Filled> readTokens(const RowRequest& request,
                                    std::span<RowToken> tokens) const override {
    ASSIGN_OR_RETURN(const RowStore::Row row, store_.read(request.row % rows(), tokens));
    return Filled{static_cast<size_t>(row.tokens), row.class_id};
  }

  RowStore store_;
  int64_t examples_;
};

/// How many records had some fate, and where the first of them is.
struct Tally {
  void add(int64_t line) {
    if (count++ == 0) first_line = line;
  }

  int64_t count = 0;
  int64_t first_line = 0;
};

struct Census {
  std::vector<std::string> notes(const std::string& name, int64_t row_tokens) const {
    std::vector<std::string> result;
    const auto note = [&](const Tally& tally, const std::string& fate, std::string_view advice) {
      if (tally.count == 0) return;
      result.push_back(absl::StrFormat("%s: %s of %s %s %s, first in line %d%s", name,
                                       formatCount(tally.count), formatCount(records, "example"),
                                       tally.count == 1 ? "was" : "were", fate, tally.first_line,
                                       advice));
    };
    constexpr std::string_view kAdvice = "; to keep more, compile the model with a larger --seq";
    const std::string row = formatCount(row_tokens, "token");
    note(truncated, "truncated to " + row, kAdvice);
    note(all_prompt, "left out, since truncated to " + row + " only the prompt remains", kAdvice);
    note(empty, "left out, having no text to learn from", "");
    return result;
  }

  int64_t records = 0;
  Tally truncated;
  Tally all_prompt;
  Tally empty;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Dataset>> openExampleDataset(TextReader& reader, TokenLayout layout,
                                                            const Conventions& conventions) {
  const std::string& name = reader.name();
  if (!layout.ignores_labels) {
    return badInput(
        "%s: examples need padding, but the program's loss ignores no label; give plain "
        "text or a .safetensors file",
        name);
  }
  RETURN_IF_ERROR(layout.roomInside(conventions.tokenizer->frame).status());
  ASSIGN_OR_RETURN(std::optional<Masking> masking, Masking::of(layout, conventions));
  ASSIGN_OR_RETURN(RowStore store, RowStore::create());
  RecordReader records(reader,
                       std::max(kLeastStringBytes, kStringBytesPerToken * layout.row_tokens));
  ExampleMaker maker(layout, conventions);
  Census census;
  while (true) {
    ASSIGN_OR_RETURN(const Record* record, records.next());
    if (record == nullptr) break;
    ++census.records;
    const absl::StatusOr<Example> example = maker.make(*record);
    RETURN_IF_ERROR(withContext(example.status(), "%s: line %d", name, record->line));
    if (example->tokens.empty()) {
      (example->is_truncated ? census.all_prompt : census.empty).add(record->line);
      continue;
    }
    if (example->is_truncated) census.truncated.add(record->line);
    if (!layout.packs || store.openRowTokens() + std::ssize(example->tokens) > layout.row_tokens) {
      RETURN_IF_ERROR(store.endRow());
    }
    RETURN_IF_ERROR(store.addToRow(*example));
  }
  RETURN_IF_ERROR(store.endRow());

  if (census.records == 0) return badInput("%s is empty: it has no examples to train on", name);
  std::vector<std::string> notes = census.notes(name, layout.row_tokens);
  if (store.rows() == 0) return badInput("no example is left to train on: %s", notes.front());
  if (layout.objective == schema::Objective::NextToken && conventions.end_ids.empty()) {
    notes.emplace_back("the model names no eos_token_id, so nothing marks where an example ends");
  }
  const int64_t examples = census.records - census.all_prompt.count - census.empty.count;
  return std::make_unique<ExampleDataset>(std::move(layout), std::move(masking), std::move(notes),
                                          std::move(store), examples);
}

}  // namespace reprise::runtime
