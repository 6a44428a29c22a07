// Training data, as rows for a program's inputs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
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

class Dataset {
 public:
  virtual ~Dataset() = default;

  /// In one pass; at least 1.
  virtual int64_t rows() const = 0;

  /// For people: "1,234 tokens, in 10 rows of 128".
  virtual std::string describe() const = 0;

  /// Writes one row of the layout's input number `input`. Rows are numbered on through later
  /// passes, without end. Allocates nothing.
  virtual absl::Status readRow(int64_t row, size_t input, std::span<std::byte> bytes) const = 0;
};

enum class DataFormat { kText, kSafetensors };

/// Goes by the extension. A format that is not supported is refused, not mistaken for text.
absl::StatusOr<DataFormat> dataFormatOf(const std::filesystem::path& path);

}  // namespace reprise::runtime
