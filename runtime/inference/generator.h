// Continuing a text token by token, with a key-value cache.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "runtime/execution/instance.h"
#include "runtime/inference/sampler.h"

namespace reprise::runtime {

struct GenerationRequest {
  std::vector<int32_t> prompt;
  /// The most tokens to add.
  int64_t max_tokens = 0;
  /// Each of these ends the text, as its last token.
  std::vector<int32_t> end_tokens;
  Sampling sampling;
};

enum class StopReason { kEndOfText, kMaxTokens, kContextFull };

/// Changes nothing that training depends on, so it may run between steps.
class Generator {
 public:
  /// Neither may use the instance. An error ends the text, and is passed on.
  using LogitsHandler = absl::FunctionRef<absl::Status(std::span<const float>)>;
  using TokenHandler = absl::FunctionRef<absl::Status(int32_t)>;

  /// The instance must outlive the generator. Does not touch the arena.
  static absl::StatusOr<Generator> create(Instance& instance);

  int64_t vocabulary() const;

  /// What `generate` checks first, for callers that want to know before the weights are loaded.
  absl::Status check(const GenerationRequest& request) const;

  /// For each new token, calls `on_logits` with what it is chosen from, and then `on_token`.
  absl::StatusOr<StopReason> generate(const GenerationRequest& request, TokenHandler on_token,
                                      std::optional<LogitsHandler> on_logits = std::nullopt);

 private:
  explicit Generator(Instance& instance);

  /// Fills the cache with `tokens`, from the first position on.
  absl::Status begin(std::span<const int32_t> tokens);
  absl::Status feed(std::string_view entry, std::span<const int32_t> tokens, int64_t position);

  Instance* instance_;
  int64_t context_tokens_;
  std::vector<const schema::Variable*> state_;
  const schema::Variable* tokens_;
  const schema::Variable* position_;
  const schema::Variable* logits_;
  std::vector<float> host_logits_;
};

}  // namespace reprise::runtime
