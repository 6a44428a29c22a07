#include "runtime/session/prompt.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "runtime/ranks/sameness.h"
#include "support/status.h"

namespace reprise::runtime {

absl::StatusOr<Prompt> Prompt::prepare(Session& session, const PromptOptions& options) {
  ASSIGN_OR_RETURN(Generator generator, Generator::create(session.instance()));
  Prompt prompt(session, std::move(generator));
  GenerationRequest& request = prompt.request_;
  request = {.prompt = options.ids, .max_tokens = options.max_tokens, .sampling = options.sampling};
  if (!options.ignore_end) {
    ASSIGN_OR_RETURN(const std::span<const int32_t> end_tokens, session.endTokens());
    request.end_tokens.assign(end_tokens.begin(), end_tokens.end());
  }
  if (options.text) {
    ASSIGN_OR_RETURN(const Tokenizer* tokenizer, session.source().tokenizer());
    ASSIGN_OR_RETURN(request.prompt, tokenizer->encode(*options.text));
    ASSIGN_OR_RETURN(prompt.decoder_, session.source().decoder());
  }
  RETURN_IF_ERROR(prompt.generator_.check(request));
  RETURN_IF_ERROR(checkSame(
      session.peers(), {{"their prompt", absl::StrJoin(request.prompt, ",")},
                        {"the most tokens to add", request.max_tokens},
                        {"the tokens that end a text", absl::StrJoin(request.end_tokens, ",")}}));
  return prompt;
}

absl::StatusOr<Continuation> Prompt::run(std::optional<TokenHandler> on_token,
                                         std::optional<Generator::LogitsHandler> on_logits) {
  RETURN_IF_ERROR(session_->checkNotCancelled());
  RETURN_IF_ERROR(session_->load());
  Continuation result;
  const auto add_token = [&](int32_t id) {
    const bool is_end = std::ranges::count(request_.end_tokens, id) > 0;
    const std::string piece = decoder_ != nullptr && !is_end ? decoder_->append(id) : "";
    result.ids.push_back(id);
    result.text += piece;
    if (on_token) RETURN_IF_ERROR((*on_token)(id, piece));
    return session_->checkNotCancelled();
  };
  if (decoder_ != nullptr) decoder_->start(/*continues=*/true);
  ASSIGN_OR_RETURN(result.stop_reason, generator_.generate(request_, add_token, on_logits));
  if (decoder_ != nullptr) result.text += decoder_->finish();
  return result;
}

}  // namespace reprise::runtime
