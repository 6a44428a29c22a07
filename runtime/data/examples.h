// Making one record into the tokens of an example that fits a row.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/data/record_reader.h"
#include "runtime/data/token_dataset.h"
#include "runtime/tokenizer/encoder.h"

namespace reprise::runtime {

struct Example {
  /// Empty if the record has nothing to learn from.
  std::vector<RowToken> tokens;
  int32_t class_id = 0;
  bool is_truncated = false;
};

class ExampleMaker {
 public:
  /// Both must outlive it, and a row must have room inside the tokenizer's frame.
  ExampleMaker(const TokenLayout& layout, const Conventions& conventions)
      : layout_(layout), conventions_(conventions), encoder_(*conventions.tokenizer, encoded_) {}

  /// Messages name neither the file nor the line.
  absl::StatusOr<Example> make(const Record& record);

 private:
  /// With the frame's start, but not its end. May stop once the ids overflow a row.
  absl::StatusOr<std::vector<int32_t>> encode(std::string_view first, std::string_view second = {});
  absl::StatusOr<int32_t> readClass(const Record& record) const;

  const TokenLayout& layout_;
  const Conventions& conventions_;
  std::vector<int32_t> encoded_;
  Encoder encoder_;
};

}  // namespace reprise::runtime
