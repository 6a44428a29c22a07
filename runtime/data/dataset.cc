#include "runtime/data/dataset.h"

#include <algorithm>

#include "runtime/execution/instance.h"
#include "support/dtype.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {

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

bool hasDefault(const schema::Variable& input) {
  using enum schema::InputDefault;
  const int64_t largest = input.input_default() == Positions ? format::shapeOf(input).back() - 1
                          : input.input_default() == Ones    ? 1
                                                             : 0;
  return input.input_default() != None &&
         (input.index_limit() <= 0 || largest < input.index_limit());
}

void writeDefaultRow(const schema::Variable& input, std::span<std::byte> row) {
  using enum schema::InputDefault;
  const size_t length = format::shapeOf(input).back();
  for (size_t i = 0; i < row.size() / format::elementBytes(input.element_type()); ++i) {
    setElement(input, row, i,
               input.input_default() == Positions ? i % length : input.input_default() == Ones);
  }
}

void setElement(const schema::Variable& input, std::span<std::byte> row, size_t index,
                int32_t value) {
  switch (input.element_type()) {
    case schema::ElementType::I32:
      viewAs<int32_t>(row)[index] = value;
      break;
    case schema::ElementType::F32:
      viewAs<float>(row)[index] = static_cast<float>(value);
      break;
    case schema::ElementType::BF16:
      viewAs<uint16_t>(row)[index] = narrowToBF16(static_cast<float>(value));
      break;
    case schema::ElementType::Bool:
      viewAs<bool>(row)[index] = value != 0;
      break;
  }
}

}  // namespace reprise::runtime
