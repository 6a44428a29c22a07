#include "runtime/tokenizer/rewriters.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/tokenizer/unicode.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

/// Gathers its output, so that the next stage is not called for each character.
class Rewriter : public Stage {
 public:
  explicit Rewriter(Stage& next) : next_(next) {}

  void append(std::string_view text) final {
    constexpr size_t kBatchBytes = 4096;
    while (const std::optional<Character> character = firstCharacter(text)) {
      rewrite(character->code_point, text.substr(0, character->bytes), output_);
      text.remove_prefix(character->bytes);
      if (output_.size() >= kBatchBytes) passOn();
    }
  }

  void end(End end) final {
    flush(output_);
    passOn();
    next_.end(end);
  }

 private:
  virtual void rewrite(char32_t code_point, std::string_view bytes, std::string& output) = 0;
  virtual void flush(std::string& /*output*/) {}

  void passOn() {
    next_.append(output_);
    output_.clear();
  }

  Stage& next_;
  std::string output_;
};

class CharacterRewriter final : public Rewriter {
 public:
  CharacterRewriter(CharacterRule rule, Stage& next) : Rewriter(next), rule_(rule) {}

 private:
  void rewrite(char32_t code_point, std::string_view /*bytes*/, std::string& output) override {
    rule_(code_point, output);
  }

  CharacterRule rule_;
};

class ByteSpeller final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(char32_t /*code_point*/, std::string_view bytes, std::string& output) override {
    for (const char byte : bytes) appendUtf8(spellByte(byte), output);
  }
};

/// Works on clusters: a character, and all after it that may combine with it or change places.
class Normalizer final : public Rewriter {
 public:
  Normalizer(NormalForm form, Stage& next) : Rewriter(next), form_(form) {}

 private:
  static constexpr size_t kMaxClusterCharacters = 4096;

  static int combiningClass(utf8proc_int32_t code_point) {
    return utf8proc_get_property(code_point)->combining_class;
  }

  static bool continuesCluster(utf8proc_int32_t code_point) {
    const bool is_hangul_vowel = code_point >= 0x1161 && code_point <= 0x1175;
    const bool is_hangul_tail = code_point >= 0x11A8 && code_point <= 0x11C2;
    return is_hangul_vowel || is_hangul_tail || utf8proc_category_string(code_point)[0] == 'M';
  }

  void rewrite(char32_t code_point, std::string_view bytes, std::string& output) override {
    if (isUnknownToNormalForms(code_point)) {
      flush(output);
      output += bytes;
      return;
    }
    // U+FDFA has the most parts.
    std::array<utf8proc_int32_t, 18> parts;
    const int options = UTF8PROC_DECOMPOSE | (form_.is_compatibility ? UTF8PROC_COMPAT : 0);
    const utf8proc_ssize_t count =
        utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code_point), parts.data(),
                                parts.size(), static_cast<utf8proc_option_t>(options), nullptr);
    for (const utf8proc_int32_t part : std::span(parts).first(count)) {
      if (!continuesCluster(part) || cluster_.size() == kMaxClusterCharacters) flush(output);
      auto place = cluster_.end();
      if (const int rank = combiningClass(part); rank > 0) {
        while (place != cluster_.begin() && combiningClass(*std::prev(place)) > rank) --place;
      }
      cluster_.insert(place, part);
    }
  }

  void flush(std::string& output) override {
    if (form_.composes && cluster_.size() > 1) {
      constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
      cluster_.resize(utf8proc_normalize_utf32(cluster_.data(), std::ssize(cluster_), kOptions));
    }
    for (const utf8proc_int32_t code_point : cluster_) appendUtf8(code_point, output);
    cluster_.clear();
  }

  NormalForm form_;
  /// Decomposed, and in canonical order.
  std::vector<utf8proc_int32_t> cluster_;
};

class Prefixer final : public Stage {
 public:
  Prefixer(Prefix prefix, Stage& next) : prefix_(std::move(prefix)), next_(next) {}

  void append(std::string_view text) override {
    if (text.empty()) return;
    if (std::exchange(is_due_, false) &&
        !(prefix_.unless_present && text.starts_with(prefix_.text))) {
      next_.append(prefix_.text);
    }
    next_.append(text);
  }

  void end(End end) override {
    is_due_ = end == End::kText || !prefix_.only_first;
    next_.end(end);
  }

 private:
  Prefix prefix_;
  Stage& next_;
  bool is_due_ = true;
};

}  // namespace

Step characterStep(CharacterRule rule) { return makeStep<CharacterRewriter>(rule); }
Step byteSpellingStep() { return makeStep<ByteSpeller>(); }
Step normalFormStep(NormalForm form) { return makeStep<Normalizer>(form); }
Step prefixStep(Prefix prefix) { return makeStep<Prefixer>(std::move(prefix)); }

}  // namespace reprise::runtime
