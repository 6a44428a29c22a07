// The steps through which text streams on its way to token ids.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace reprise::runtime {

/// A piece is what a stage treats as a whole: all that lies between two added tokens at first, and
/// a word in the end.
enum class End { kPiece, kText };

/// Holds back only what it cannot decide yet, so its memory does not grow with the text. The result
/// does not depend on how the text is shared among calls.
class Stage {
 public:
  virtual ~Stage() = default;

  /// Takes whole characters of valid UTF-8.
  virtual void append(std::string_view text) = 0;
  /// Passes on all that was held back. The piece may be empty, and more pieces or texts may follow.
  virtual void end(End end) = 0;
  /// A stage that has failed goes on, but its output is wrong.
  virtual absl::Status status() const { return absl::OkStatus(); }
};

/// A step as a tokenizer keeps it: each encoder makes a stage of its own from it.
using Step = std::function<std::unique_ptr<Stage>(Stage& next)>;

template <typename Kind, typename... Arguments>
Step makeStep(Arguments... arguments) {
  return [... arguments = std::move(arguments)](Stage& next) {
    return std::make_unique<Kind>(arguments..., next);
  };
}

/// Stages that are built from the last to the first.
class Pipeline {
 public:
  explicit Pipeline(std::unique_ptr<Stage> last) { prepend(std::move(last)); }

  Stage& front() { return *stages_.back(); }

  void prepend(std::unique_ptr<Stage> stage) { stages_.push_back(std::move(stage)); }
  void prepend(std::span<const Step> steps) {
    for (size_t left = steps.size(); left > 0; --left) prepend(steps[left - 1](front()));
  }

  absl::Status endText() {
    front().end(End::kText);
    absl::Status status;
    for (const std::unique_ptr<Stage>& stage : stages_) status.Update(stage->status());
    return status;
  }

 private:
  std::vector<std::unique_ptr<Stage>> stages_;
};

}  // namespace reprise::runtime
