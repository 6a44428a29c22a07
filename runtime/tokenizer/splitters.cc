#include "runtime/tokenizer/splitters.h"

#include <optional>
#include <utility>

#include "runtime/tokenizer/unicode.h"
#include "support/byte_size.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

// A match that is still undecided after a window is taken to be one long run, such as a word or a
// row of spaces. Its front is passed on, and what matches in the overlap continues it.
constexpr size_t kWindowBytes = 64 * kKibibyte;
constexpr size_t kOverlapBytes = 4 * kKibibyte;

/// Cuts each piece into segments: the matches, and the gaps between them.
class Scanner : public Stage {
 public:
  explicit Scanner(Pattern pattern) : matcher_(std::move(pattern)) {}

  void append(std::string_view text) final {
    held_ += text;
    // Undecided text is scanned again, which must not happen for each character.
    if (held_.size() >= undecided_bytes_ + kOverlapBytes) scan(/*is_whole=*/false);
  }

  void end(End end) final {
    scan(/*is_whole=*/true);
    open_is_match_.reset();
    endSegments(end);
  }

  absl::Status status() const final {
    if (!has_failed_) return absl::OkStatus();
    return badInput("the tokenizer's regular expression backtracks too much on this text");
  }

 private:
  virtual void startSegment(bool is_match) = 0;
  virtual void appendToSegment(std::string_view text, bool is_match) = 0;
  virtual void endSegments(End end) = 0;

  void scan(bool is_whole) {
    std::string_view text = held_;
    while (!text.empty()) {
      const Match match = matcher_.find(text, is_whole);
      has_failed_ |= match.kind == Match::Kind::kFailed;
      pass(text, match.begin, /*is_match=*/false);
      if (match.kind != Match::Kind::kWhole) break;
      pass(text, match.end - match.begin, /*is_match=*/true);
      open_is_match_.reset();
    }
    if (text.size() > kWindowBytes) {
      pass(text, characterStart(text, text.size() - kOverlapBytes), /*is_match=*/true);
    }
    undecided_bytes_ = text.size();
    held_.erase(0, held_.size() - text.size());
  }

  void pass(std::string_view& text, size_t bytes, bool is_match) {
    if (bytes == 0) return;
    if (std::exchange(open_is_match_, is_match) != is_match) startSegment(is_match);
    appendToSegment(text.substr(0, bytes), is_match);
    text.remove_prefix(bytes);
  }

  Matcher matcher_;
  std::string held_;
  size_t undecided_bytes_ = 0;
  /// Empty unless the last segment may go on.
  std::optional<bool> open_is_match_;
  bool has_failed_ = false;
};

class Splitter final : public Scanner {
 public:
  Splitter(Pattern pattern, Delimiters delimiters, bool inverts, Stage& next)
      : Scanner(std::move(pattern)), delimiters_(delimiters), inverts_(inverts), next_(next) {}

 private:
  bool joins(bool was_delimiter, bool is_delimiter) const {
    switch (delimiters_) {
      case Delimiters::kMergedWithPrevious:
        return !was_delimiter && is_delimiter;
      case Delimiters::kMergedWithNext:
        return was_delimiter && !is_delimiter;
      case Delimiters::kContiguous:
        return was_delimiter == is_delimiter;
      default:
        return false;
    }
  }

  void startSegment(bool is_match) override {
    const bool is_delimiter = is_match != inverts_;
    if (was_delimiter_ && !joins(*was_delimiter_, is_delimiter)) next_.end(End::kPiece);
    was_delimiter_ = is_delimiter;
  }

  void appendToSegment(std::string_view text, bool is_match) override {
    if (is_match == inverts_ || delimiters_ != Delimiters::kRemoved) next_.append(text);
  }

  void endSegments(End end) override {
    was_delimiter_.reset();
    next_.end(end);
  }

  Delimiters delimiters_;
  bool inverts_;
  Stage& next_;
  /// Empty at the start of a piece.
  std::optional<bool> was_delimiter_;
};

class Replacer final : public Scanner {
 public:
  Replacer(Pattern pattern, std::string replacement, Stage& next)
      : Scanner(std::move(pattern)), replacement_(std::move(replacement)), next_(next) {}

 private:
  void startSegment(bool is_match) override {
    if (is_match) next_.append(replacement_);
  }
  void appendToSegment(std::string_view text, bool is_match) override {
    if (!is_match) next_.append(text);
  }
  void endSegments(End end) override { next_.end(end); }

  std::string replacement_;
  Stage& next_;
};

}  // namespace

Step splitStep(Pattern pattern, Delimiters delimiters, bool inverts) {
  return makeStep<Splitter>(std::move(pattern), delimiters, inverts);
}

Step replaceStep(Pattern pattern, std::string replacement) {
  return makeStep<Replacer>(std::move(pattern), std::move(replacement));
}

}  // namespace reprise::runtime
