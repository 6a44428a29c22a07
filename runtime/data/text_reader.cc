#include "runtime/data/text_reader.h"

#include "support/byte_size.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

constexpr size_t kPieceBytes = 16 * kKibibyte;

}  // namespace

absl::StatusOr<std::string_view> TextReader::next() {
  buffer_.erase(0, used_bytes_);
  const size_t kept_bytes = buffer_.size();
  buffer_.resize(kPieceBytes);
  ASSIGN_OR_RETURN(const size_t count, file_.read(asWritableBytes(buffer_).subspan(kept_bytes)));
  buffer_.resize(kept_bytes + count);
  // A character that may be cut off waits for the next piece.
  const size_t end = buffer_.size() - (buffer_.size() == kPieceBytes ? kMaxCharacterBytes : 0);

  if (std::exchange(at_start_, false)) {
    if (const auto encoding = detectWideEncoding(buffer_)) {
      return badInput("%s: line 1: the file is %s, or binary; save it as UTF-8 text", file_.name(),
                      *encoding);
    }
    if (buffer_.starts_with(kUtf8ByteOrderMark)) {
      used_bytes_ = kUtf8ByteOrderMark.size();
      return next();
    }
  }

  const std::string_view text = buffer_;
  for (used_bytes_ = 0; used_bytes_ < end;) {
    const std::optional<Character> character = firstCharacter(text.substr(used_bytes_));
    if (!character || character->code_point == 0) return notText(text.substr(used_bytes_));
    if (character->code_point == '\n') ++line_;
    used_bytes_ += character->bytes;
  }
  return text.substr(0, used_bytes_);
}

absl::Status TextReader::notText(std::string_view rest) const {
  if (rest.find('\0') != std::string_view::npos) {
    return badInput(
        "%s: line %d: the file is binary, since it holds a zero byte; give UTF-8 text, or tensors "
        "in a file whose name ends in .safetensors",
        file_.name(), line_);
  }
  return badInput(
      "%s: line %d: byte 0x%02X is not valid UTF-8; save the file as UTF-8, or convert it, as with "
      "`iconv -f WINDOWS-1252 -t UTF-8`",
      file_.name(), line_, static_cast<uint8_t>(rest.front()));
}

}  // namespace reprise::runtime
