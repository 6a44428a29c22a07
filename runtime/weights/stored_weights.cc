#include "runtime/weights/stored_weights.h"

#include <algorithm>
#include <cmath>

#include "runtime/weights/stored_variable.h"
#include "support/status.h"

namespace reprise::runtime {

using enum schema::VariableKind;

absl::StatusOr<StoredWeights> StoredWeights::find(const Program& program,
                                                  const std::filesystem::path& folder) {
  StoredWeights weights;
  weights.variables_ = program.variablesOfKind({Parameter, Buffer});
  std::vector<ExpectedTensor> expected;
  expected.reserve(weights.variables_.size());
  for (const auto* variable : weights.variables_) expected.push_back(expectedTensor(*variable));
  ASSIGN_OR_RETURN(weights.tensors_, findWeights(folder, expected));
  return weights;
}

absl::Status StoredWeights::loadInto(Instance& instance) const {
  for (size_t index = 0; index < variables_.size(); ++index) {
    const schema::Variable& variable = *variables_[index];
    RETURN_IF_ERROR(
        readElements(tensors_[index], 0, variable.element_type(), instance.bytes(variable)));
  }
  return absl::OkStatus();
}

const schema::Variable* findNonFiniteParameter(const Instance& instance) {
  for (const schema::Variable* variable : instance.program().variablesOfKind({Parameter})) {
    if (variable->element_type() != schema::ElementType::F32) continue;
    const std::span<float> values = viewAs<float>(instance.bytes(*variable));
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
      return variable;
    }
  }
  return nullptr;
}

}  // namespace reprise::runtime
