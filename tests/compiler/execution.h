// Runs compiled programs through the real runtime, and compares what they store.
#pragma once

#include <memory>

#include "gtest/gtest.h"

#include "runtime/execution/instance.h"
#include "tests/compiler/harness.h"

namespace reprise::test {

cpu::Target hostTarget();

/// Seeded values for every variable that a graph loads. Floats are exact in their type and lie in
/// [least, most); integers lie in [0, limit).
struct Ranges {
  double least = -1;
  double most = 1;
  int limit = 2;
};
Tensors randomVariables(const Graph& graph, uint32_t seed, Ranges ranges = {});

absl::StatusOr<std::unique_ptr<runtime::Instance>> instantiate(const schema::ProgramT& program,
                                                               int threads);

/// Runs one step and returns every variable. Before each command on a CPU, all memory that no later
/// command reads is filled with NaN, so a kernel that relies on anything unplanned gives itself
/// away.
Tensors runPoisoned(const schema::ProgramT& program, const Tensors& variables, int threads = 1);

/// Whether `actual` has every tensor of `expected`, within `tolerance` of its largest magnitude.
::testing::AssertionResult areClose(const Tensors& actual, const Tensors& expected,
                                    double tolerance);

}  // namespace reprise::test
