// A prompt from the command line, and its continuation as text.
#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/data/data_source.h"
#include "runtime/inference/generator.h"
#include "runtime/tools/commands.h"

namespace reprise::runtime {

struct Continuation {
  std::vector<int32_t> ids;
  /// Without a last token that ends the text. For a prompt of ids, it spells the ids.
  std::string text;
  StopReason stop_reason = StopReason::kMaxTokens;
};

class Prompt {
 public:
  /// Takes all that it needs of the tokenizer now. Does not touch the arena.
  static absl::StatusOr<Prompt> prepare(Instance& instance, DataSource& source,
                                        const PromptOptions& options);

  const std::vector<int32_t>& ids() const { return request_.prompt; }
  int64_t vocabulary() const { return generator_.vocabulary(); }

  /// `on_text` gets the text piece by piece, as it arises.
  absl::StatusOr<Continuation> run(absl::FunctionRef<absl::Status(std::string_view)> on_text,
                                   std::optional<Generator::LogitsHandler> on_logits = {});

 private:
  explicit Prompt(Generator generator) : generator_(std::move(generator)) {}

  Generator generator_;
  GenerationRequest request_;
  std::optional<Decoder> decoder_;
};

}  // namespace reprise::runtime
