// Training data, as rows for a program's inputs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/execution/program.h"
#include "runtime/format/settings.h"

namespace reprise::runtime {

using format::kTokenInput;

/// What a program takes in each step.
struct BatchLayout {
  static absl::StatusOr<BatchLayout> of(const Program& program);

  std::vector<const schema::Variable*> inputs;
  /// The first extent of every input.
  int64_t rows = 0;
};

/// Rows are numbered on through later passes, without end.
struct RowRequest {
  int64_t row = 0;
  /// Keys, with `row`, whatever is random in it.
  uint64_t seed = 0;
  /// Whether the data ends after one pass. Labels beyond that are then ignored.
  bool is_single_pass = false;
};

/// For one thread at a time. The program must outlive it.
class Dataset {
 public:
  virtual ~Dataset() = default;

  const BatchLayout& layout() const { return layout_; }

  /// What the user may not expect, such as how many examples were truncated.
  std::span<const std::string> notes() const { return notes_; }

  /// In one pass; at least 1.
  virtual int64_t rows() const = 0;

  /// For people: "1,234 tokens, in 10 rows of 128".
  virtual std::string describe() const = 0;

  /// Writes one row of the layout's input number `input`. Allocates nothing.
  virtual absl::Status readRow(const RowRequest& request, size_t input,
                               std::span<std::byte> bytes) const = 0;

 protected:
  Dataset(BatchLayout layout, std::vector<std::string> notes)
      : layout_(std::move(layout)), notes_(std::move(notes)) {}

 private:
  BatchLayout layout_;
  std::vector<std::string> notes_;
};

/// Whether the input has a default, and its values lie within the input's range.
bool hasDefault(const schema::Variable& input);
void writeDefaultRow(const schema::Variable& input, std::span<std::byte> row);

/// Sets an element of a row to a whole number, whatever the input's type.
void setElement(const schema::Variable& input, std::span<std::byte> row, size_t index,
                int32_t value);

}  // namespace reprise::runtime
