// Whole training steps of random graphs, under every kind of plan.
#pragma once

#include "tests/compiler/execution.h"

namespace reprise::test {

/// Expects one step to match the interpreter, and to give the same bits under several budgets.
void expectEveryPlanToAgree(uint32_t seed, CompileOptions options);

}  // namespace reprise::test
