// Weights for tests that start no session.
#pragma once

#include "runtime/weights/initializers.h"
#include "support/status.h"

namespace reprise::test {

/// Initializes every parameter and buffer.
inline absl::Status initializeWeights(runtime::Instance& instance, uint64_t seed) {
  using enum schema::VariableKind;
  for (const schema::Variable* variable : instance.program().variablesOfKind({Parameter, Buffer})) {
    RETURN_IF_ERROR(runtime::initializeVariable(instance, *variable, seed));
  }
  return absl::OkStatus();
}

}  // namespace reprise::test
