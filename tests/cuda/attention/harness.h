// Runs attention and its gradient through the driver API.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/cuda/attention/launches.h"
#include "tests/cuda/attention/reference.h"

namespace reprise::cuda::test {

enum class Mask {
  kNone,
  /// Row 0 of the batch keeps its first third, and other rows keep all.
  kRightPadding,
  /// Row 0 keeps its last third, and other rows keep nothing.
  kLeftPadding,
  kScattered,
};

enum class FirstKeys {
  kNone,
  /// A query sees itself and the 40 keys before.
  kWindow,
  /// Documents of 45 positions in row 0 of the batch, and of 150 in other rows.
  kDocuments,
  /// In no order, some before the first key and some past the last.
  kRandom,
};

enum class Layout {
  /// Each tensor is dense, in an allocation of its own.
  kDense,
  /// Queries, keys and values lie side by side in the rows of one tensor, as do their gradients.
  kPacked,
  /// [batch, heads, positions, size], with gaps after the rows that differ from tensor to tensor.
  kHeadsFirst,
  /// Dense, but for one element after each row.
  kOddStrides,
  /// Dense, one element into its allocation.
  kOddAddresses,
  /// Along every axis, offsets pass 2^31 elements.
  kFarApart,
};

struct Case {
  std::string name;
  /// What the names of the modules must end with.
  std::string variant;
  schema::ElementType element_type = schema::ElementType::BF16;
  int64_t batch = 1;
  int64_t queries = 1;
  int64_t keys = queries;
  int64_t heads = 1;
  int64_t groups = heads;
  int64_t size = 64;
  /// By default, one over the root of the size.
  std::optional<double> scale;
  bool causal = false;
  double dropout = 0;
  Mask mask = Mask::kNone;
  FirstKeys first_keys = FirstKeys::kNone;
  Layout layout = Layout::kDense;
};

struct Arguments {
  AttentionProblem problem;
  AttentionGradients gradients;
};

Arguments argumentsOf(const Case& test_case);

/// Seeded, and exact in the case's element type.
Inputs inputsOf(const Case& test_case);

struct Order {
  int simulator_seed = 0;
  /// Overrides the plan, which gives a problem this small a single cohort.
  std::optional<uint32_t> cohort_sequences;
};

struct Run {
  Results results;
  std::vector<std::string> modules;
};

/// On a fresh simulator, whose counters it leaves for the caller. It fails the test if a kernel
/// changes an operand or writes between the rows of a result.
Run runOnSimulator(const Arguments& arguments, const Inputs& inputs, const Order& order = {});

}  // namespace reprise::cuda::test
