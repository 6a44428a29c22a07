#include "runtime/weights/stored_weights.h"

#include <algorithm>
#include <cmath>

#include "runtime/weights/initializers.h"
#include "runtime/weights/stored_variable.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

using enum schema::VariableKind;

bool areFinite(std::span<const std::byte> elements, schema::ElementType type) {
  if (type == schema::ElementType::BF16) {
    return std::ranges::all_of(viewAs<uint16_t>(elements),
                               [](uint16_t bits) { return std::isfinite(widenBF16(bits)); });
  }
  return std::ranges::all_of(viewAs<float>(elements),
                             [](float value) { return std::isfinite(value); });
}

}  // namespace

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

std::vector<const schema::Variable*> StoredWeights::missing() const {
  std::vector<const schema::Variable*> variables;
  for (size_t index = 0; index < variables_.size(); ++index) {
    if (!tensors_[index]) variables.push_back(variables_[index]);
  }
  return variables;
}

absl::Status StoredWeights::loadInto(Instance& instance, uint64_t seed) const {
  for (size_t index = 0; index < variables_.size(); ++index) {
    const std::optional<StoredTensor>& tensor = tensors_[index];
    RETURN_IF_ERROR(tensor ? loadVariable(*tensor, *variables_[index], instance)
                           : initializeVariable(instance, *variables_[index], seed));
  }
  return absl::OkStatus();
}

absl::StatusOr<const schema::Variable*> findNonFiniteParameter(const Instance& instance) {
  for (const schema::Variable* variable : instance.program().variablesOfKind({Parameter})) {
    if (!format::isFloatingPoint(variable->element_type())) continue;
    bool is_finite = true;
    RETURN_IF_ERROR(instance.scan(*variable, [&](int64_t, std::span<const std::byte> piece) {
      is_finite = is_finite && areFinite(piece, variable->element_type());
      return absl::OkStatus();
    }));
    if (!is_finite) return variable;
  }
  return nullptr;
}

}  // namespace reprise::runtime
