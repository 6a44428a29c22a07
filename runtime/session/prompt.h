// A prompt, and its continuation as ids and as text.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/inference/generator.h"
#include "runtime/session/session.h"

namespace reprise::runtime {

struct PromptOptions {
  std::optional<std::string> text;
  /// In place of `text`.
  std::vector<int32_t> ids;
  int64_t max_tokens = 0;
  Sampling sampling;
  bool ignore_end = false;
};

struct Continuation {
  std::vector<int32_t> ids;
  /// Without a last token that ends the text. Empty for a prompt of ids.
  std::string text;
  StopReason stop_reason = StopReason::kMaxTokens;
};

class Prompt {
 public:
  /// Gets each token with the whole characters that it completes.
  using TokenHandler = absl::FunctionRef<absl::Status(int32_t id, const std::string& text)>;

  /// Takes all that it needs of the tokenizer now. Does not touch the arena.
  static absl::StatusOr<Prompt> prepare(Session& session, const PromptOptions& options);

  const std::vector<int32_t>& ids() const { return request_.prompt; }

  absl::StatusOr<Continuation> run(std::optional<TokenHandler> on_token = {},
                                   std::optional<Generator::LogitsHandler> on_logits = {});

 private:
  Prompt(Session& session, Generator generator)
      : session_(&session), generator_(std::move(generator)) {}

  Session* session_;
  Generator generator_;
  GenerationRequest request_;
  /// The session's; null for a prompt of ids.
  Decoder* decoder_ = nullptr;
};

}  // namespace reprise::runtime
