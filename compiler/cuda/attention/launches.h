// Attention on CUDA: which precompiled kernels to launch for a problem, and how. Free of MLIR.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

#include "runtime/format/program_generated.h"

namespace reprise::cuda {

/// A tensor of [batch, positions, heads, size] whose last axis is dense. Strides count elements.
struct HeadsTensor {
  schema::Argument argument;
  int64_t batch_stride = 0;
  int64_t position_stride = 0;
  int64_t head_stride = 0;
};

/// One `graph.attention`; composite_ops.td gives its meaning.
struct AttentionProblem {
  int64_t batch = 0;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t heads = 0;
  int64_t groups = 0;
  int64_t size = 0;
  /// Of every `HeadsTensor`: F32 or BF16.
  schema::ElementType element_type = schema::ElementType::F32;
  double scale = 1;
  bool causal = false;
  double dropout = 0;
  /// Whether every argument's address is a multiple of 16 bytes.
  bool is_aligned = true;

  HeadsTensor query;
  HeadsTensor key;
  HeadsTensor value;
  HeadsTensor output;
  /// Dense f32, [batch, heads, queries].
  schema::Argument logsumexp;
  /// Four i32; present if there is dropout.
  std::optional<schema::Argument> stream;
  /// Dense bytes, [batch, keys]; a key with 0 is hidden. A query that sees no key has an output of
  /// zeros and a logsumexp of plus infinity.
  std::optional<schema::Argument> key_mask;
  /// Dense i32, [batch, queries]; a query sees no key before its own entry.
  std::optional<schema::Argument> first_key;
};

struct AttentionGradients {
  HeadsTensor output;
  HeadsTensor query;
  HeadsTensor key;
  HeadsTensor value;
  /// The command's workspace.
  schema::Argument workspace;
};

struct AttentionLaunches {
  std::vector<schema::LaunchT> launches;
  int64_t workspace_bytes = 0;
};

/// These fail, with a message for users, only for sizes past a stated limit.
absl::StatusOr<AttentionLaunches> planAttention(const AttentionProblem& problem);
absl::StatusOr<AttentionLaunches> planAttentionGradient(const AttentionProblem& problem,
                                                        const AttentionGradients& gradients);

/// The text of a module that a launch names. It runs on sm_80 and later.
std::string_view attentionPtx(std::string_view module);

}  // namespace reprise::cuda
