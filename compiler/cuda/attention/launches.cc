#include "compiler/cuda/attention/launches.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <span>
#include <string>

#include "absl/strings/str_cat.h"

#include "compiler/cuda/attention/kernel_abi.h"
#include "compiler/cuda/attention/modules.h"
#include "dialects/graph/philox.h"
#include "support/status.h"

namespace reprise::cuda {
namespace {

using attention::Constants;
using attention::Kernel;
using attention::Tiling;

/// The head sizes that the plain kernels are compiled for. A smaller one is padded with zeros.
constexpr std::array kPlainSizes = {64, 128, 256};

/// Kernels count positions in 32 bits, and look a few tiles past the end.
constexpr int64_t kMaxPositions = int64_t{1} << 30;
constexpr int64_t kMaxBlocks = std::numeric_limits<int32_t>::max();

/// Leaves room for the blocks' own rows in the L2 cache of an A100 (40 MB) or of a later card.
constexpr int64_t kCohortBytes = int64_t{16} << 20;

int64_t divideUp(int64_t dividend, int64_t divisor) { return (dividend + divisor - 1) / divisor; }
int64_t roundUp(int64_t count, int64_t multiple) { return divideUp(count, multiple) * multiple; }

/// Which instantiation of the kernels serves a problem.
struct Variant {
  bool uses_tensor_cores = false;
  int padded_size = 0;
  bool has_dropout = false;

  Tiling tiling(Kernel kernel) const {
    return uses_tensor_cores ? tensorCoreTiling(kernel, padded_size)
                             : plainTiling(kernel, padded_size);
  }

  std::string moduleName(Kernel kernel) const {
    const char* job = kernel == Kernel::kForward     ? "forward"
                      : kernel == Kernel::kQueryGrad ? "query_grad"
                                                     : "key_value_grad";
    if (!uses_tensor_cores) return absl::StrCat("attention_", job, "_plain", padded_size);
    return absl::StrCat("attention_", job, "_mma", padded_size, has_dropout ? "_dropout" : "");
  }
};

absl::Status checkLimits(const AttentionProblem& problem) {
  if (problem.size > kPlainSizes.back()) {
    return badInput("attention on CUDA takes a head size of at most %d, not %d", kPlainSizes.back(),
                    problem.size);
  }
  int64_t positions = std::max(problem.queries, problem.keys);
  if (positions > kMaxPositions) {
    return badInput("attention on CUDA takes sequences of at most %d positions, not %d",
                    kMaxPositions, positions);
  }
  // No block owns fewer rows than this.
  int64_t blocks = divideUp(positions, attention::plainTileQueries(kPlainSizes.back()));
  if (problem.batch > kMaxBlocks / blocks / problem.heads) {
    return badInput(
        "attention over a batch of %d, with %d heads and %d positions, is too large for one CUDA "
        "launch; use a smaller batch",
        problem.batch, problem.heads, positions);
  }
  return absl::OkStatus();
}

/// Whether every row starts on a multiple of 16 bytes. An axis of one never uses its stride.
bool hasAlignedRows(const HeadsTensor& tensor, int64_t batch, int64_t positions, int64_t heads) {
  auto is_aligned = [](int64_t stride, int64_t extent) {
    return extent == 1 || stride % attention::kChunkElements == 0;
  };
  return is_aligned(tensor.batch_stride, batch) && is_aligned(tensor.position_stride, positions) &&
         is_aligned(tensor.head_stride, heads);
}

using Tensors = std::initializer_list<const HeadsTensor*>;

Variant chooseVariant(const AttentionProblem& problem, Tensors like_query, Tensors like_key) {
  auto are_aligned = [&](Tensors tensors, int64_t positions, int64_t heads) {
    return std::ranges::all_of(tensors, [&](const HeadsTensor* tensor) {
      return hasAlignedRows(*tensor, problem.batch, positions, heads);
    });
  };
  // The tensor-core kernels mask and compare scores before they scale them.
  bool has_positive_scale = static_cast<float>(problem.scale) > 0;
  bool uses_tensor_cores = problem.element_type == schema::ElementType::BF16 &&
                           problem.size % attention::kChunkElements == 0 &&
                           problem.size <= attention::kMaxTensorCoreSize && has_positive_scale &&
                           problem.is_aligned &&
                           are_aligned(like_query, problem.queries, problem.heads) &&
                           are_aligned(like_key, problem.keys, problem.groups);
  return {.uses_tensor_cores = uses_tensor_cores,
          .padded_size = uses_tensor_cores ? static_cast<int>(roundUp(
                                                 problem.size, attention::kTensorCoreSizeStep))
                                           : *std::ranges::lower_bound(kPlainSizes, problem.size),
          .has_dropout = static_cast<float>(problem.dropout) > 0};
}

/// Turns `uniform >= float(rate)` into a comparison of the raw word. The rate is above zero.
uint32_t lastDroppedWord(double rate) {
  auto first_kept =
      static_cast<uint64_t>(std::ceil(std::ldexp(static_cast<float>(rate), graph::kUniformBits)));
  return static_cast<uint32_t>((first_kept << (32 - graph::kUniformBits)) - 1);
}

attention::Strides stridesOf(const HeadsTensor& tensor) {
  return {tensor.batch_stride, tensor.position_stride, tensor.head_stride};
}

Constants constantsOf(const AttentionProblem& problem, const Variant& variant) {
  return {.query = stridesOf(problem.query),
          .key = stridesOf(problem.key),
          .value = stridesOf(problem.value),
          .output = stridesOf(problem.output),
          .queries = static_cast<int32_t>(problem.queries),
          .keys = static_cast<int32_t>(problem.keys),
          .heads = static_cast<int32_t>(problem.heads),
          .groups = static_cast<int32_t>(problem.groups),
          .size = static_cast<int32_t>(problem.size),
          .scale = static_cast<float>(problem.scale),
          .keep_scale = static_cast<float>(1 / (1 - problem.dropout)),
          .last_dropped_word = variant.has_dropout ? lastDroppedWord(problem.dropout) : 0,
          .is_causal = problem.causal,
          .is_bf16 = problem.element_type == schema::ElementType::BF16};
}

attention::Schedule scheduleOf(const AttentionProblem& problem, Kernel kernel, Tiling tiling) {
  bool owns_keys = kernel == Kernel::kKeyValueGrad;
  int64_t sequences = problem.batch * (owns_keys ? problem.groups : problem.heads);
  int64_t blocks = divideUp(owns_keys ? problem.keys : problem.queries, tiling.block_rows);

  // Every block of a sequence steps through the same two tensors. Heads of a group share them.
  int64_t element_bytes = problem.element_type == schema::ElementType::BF16 ? 2 : 4;
  int64_t bytes = 2 * (owns_keys ? problem.queries : problem.keys) * problem.size * element_bytes;
  int64_t most_sequences = std::max<int64_t>(1, kCohortBytes / bytes);
  if (!owns_keys) most_sequences *= problem.heads / problem.groups;
  // Equal cohorts, because a small last one would leave most of the card idle.
  int64_t cohort_sequences = divideUp(sequences, divideUp(sequences, most_sequences));
  return {static_cast<uint32_t>(sequences), static_cast<uint32_t>(blocks),
          static_cast<uint32_t>(cohort_sequences)};
}

/// Every kernel takes query, key, value, key mask, first keys and stream, and then
/// `further_arguments`.
schema::LaunchT launchOf(const AttentionProblem& problem, const Variant& variant, Kernel kernel,
                         Constants constants,
                         std::initializer_list<schema::Argument> further_arguments) {
  assert(problem.stream || !variant.has_dropout);
  Tiling tiling = variant.tiling(kernel);
  constants.schedule = scheduleOf(problem, kernel, tiling);
  auto bytes = std::bit_cast<std::array<uint8_t, sizeof(Constants)>>(constants);
  const schema::Argument null(-1, 0);

  schema::LaunchT launch;
  launch.module_ = launch.symbol = variant.moduleName(kernel);
  launch.grid = {constants.schedule.sequences * constants.schedule.blocks_per_sequence, 1, 1};
  launch.threads = attention::kBlockThreads;
  launch.dynamic_shared_bytes = tiling.shared_bytes;
  launch.arguments = {
      problem.query.argument,           problem.key.argument,
      problem.value.argument,           problem.key_mask.value_or(null),
      problem.first_key.value_or(null), variant.has_dropout ? *problem.stream : null};
  launch.arguments.insert(launch.arguments.end(), further_arguments);
  launch.constants.assign(bytes.begin(), bytes.end());
  return launch;
}

}  // namespace

absl::StatusOr<AttentionLaunches> planAttention(const AttentionProblem& problem) {
  RETURN_IF_ERROR(checkLimits(problem));
  Variant variant =
      chooseVariant(problem, {&problem.query, &problem.output}, {&problem.key, &problem.value});
  return AttentionLaunches{
      .launches = {launchOf(problem, variant, Kernel::kForward, constantsOf(problem, variant),
                            {problem.output.argument, problem.logsumexp})}};
}

absl::StatusOr<AttentionLaunches> planAttentionGradient(const AttentionProblem& problem,
                                                        const AttentionGradients& gradients) {
  RETURN_IF_ERROR(checkLimits(problem));
  Variant variant =
      chooseVariant(problem, {&problem.query, &problem.output, &gradients.query, &gradients.output},
                    {&problem.key, &problem.value, &gradients.key, &gradients.value});
  int64_t padded_queries = roundUp(problem.queries, variant.tiling(Kernel::kQueryGrad).block_rows);

  Constants constants = constantsOf(problem, variant);
  constants.query_grad = stridesOf(gradients.query);
  constants.key_grad = stridesOf(gradients.key);
  constants.value_grad = stridesOf(gradients.value);
  constants.output_grad = stridesOf(gradients.output);
  constants.padded_queries = static_cast<int32_t>(padded_queries);
  return AttentionLaunches{
      .launches = {launchOf(problem, variant, Kernel::kQueryGrad, constants,
                            {problem.output.argument, problem.logsumexp, gradients.output.argument,
                             gradients.workspace, gradients.query.argument}),
                   launchOf(problem, variant, Kernel::kKeyValueGrad, constants,
                            {gradients.output.argument, gradients.workspace, gradients.key.argument,
                             gradients.value.argument})},
      .workspace_bytes = problem.batch * problem.heads * padded_queries *
                         static_cast<int64_t>(sizeof(attention::QueryTerms))};
}

std::string_view attentionPtx(std::string_view module) {
  std::span<const attention::Module> modules = attention::modules();
  auto found = std::ranges::find(modules, module, &attention::Module::name);
  return found == modules.end() ? std::string_view() : found->ptx;
}

}  // namespace reprise::cuda
