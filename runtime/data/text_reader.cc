#include "runtime/data/text_reader.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>

#include "support/byte_size.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

constexpr size_t kPieceBytes = 16 * kKibibyte;

}  // namespace

absl::StatusOr<std::string_view> TextReader::next() {
  absl::StatusOr<std::string_view> piece = peek();
  is_taken_ = true;
  return piece;
}

absl::StatusOr<std::string_view> TextReader::peek() {
  if (std::exchange(is_taken_, false)) {
    buffer_.erase(0, checked_bytes_);
    if (std::exchange(at_start_, false)) RETURN_IF_ERROR(readMark());
    RETURN_IF_ERROR(converter_ ? convert() : fill(buffer_));
    // A character that may be cut off waits for the next piece.
    const size_t end = buffer_.size() - (at_end_ || converter_ ? 0 : kMaxCharacterBytes);
    for (checked_bytes_ = 0; checked_bytes_ < end;) {
      const std::string_view rest = std::string_view(buffer_).substr(checked_bytes_);
      const std::optional<Character> character = firstCharacter(rest);
      if (!character || character->code_point == 0) return notText(rest);
      if (character->code_point == '\n') ++line_;
      checked_bytes_ += character->bytes;
    }
  }
  return std::string_view(buffer_).substr(0, checked_bytes_);
}

absl::Status TextReader::fill(std::string& bytes) {
  if (at_end_) return absl::OkStatus();
  const size_t kept_bytes = bytes.size();
  bytes.resize(kPieceBytes);
  ASSIGN_OR_RETURN(const size_t count, file_.read(asWritableBytes(bytes).subspan(kept_bytes)));
  bytes.resize(kept_bytes + count);
  at_end_ = bytes.size() < kPieceBytes;
  return absl::OkStatus();
}

absl::Status TextReader::readMark() {
  RETURN_IF_ERROR(fill(buffer_));
  const std::optional<std::string_view> encoding = detectWideEncoding(buffer_);
  if (!encoding) {
    if (buffer_.starts_with(kUtf8ByteOrderMark)) buffer_.erase(0, kUtf8ByteOrderMark.size());
    return absl::OkStatus();
  }
  // Without a mark, this may as well be a file of token ids.
  if (buffer_.find('\xFE') < kMaxCharacterBytes) {
    iconv_t converter = iconv_open("UTF-8", std::string(*encoding).c_str());
    if (converter != reinterpret_cast<iconv_t>(-1)) converter_.reset(converter, iconv_close);
  }
  if (!converter_) {
    return badInput("%s: line 1: the file is %s, or binary; save it as UTF-8 text", file_.name(),
                    *encoding);
  }
  unconverted_.swap(buffer_);
  return absl::OkStatus();
}

absl::Status TextReader::convert() {
  RETURN_IF_ERROR(fill(unconverted_));
  buffer_.resize(2 * kPieceBytes);
  char* input = unconverted_.data();
  char* output = buffer_.data();
  size_t input_left = unconverted_.size();
  size_t output_left = buffer_.size();
  iconv(converter_.get(), &input, &input_left, &output, &output_left);
  const bool is_damaged = input_left > 0 && (at_end_ || errno != EINVAL);
  buffer_.resize(buffer_.size() - output_left);
  unconverted_.erase(0, unconverted_.size() - input_left);
  if (!is_damaged) return absl::OkStatus();
  return badInput(
      "%s: line %d: the text breaks with the encoding that it starts in; save it as UTF-8",
      file_.name(), line_ + std::ranges::count(buffer_, '\n'));
}

absl::Status TextReader::notText(std::string_view rest) const {
  if (rest.find('\0') != std::string_view::npos) {
    return badInput(
        "%s: line %d: the file is binary, since it holds a zero byte; give UTF-8 text, or name "
        "the file for what it holds: .npy or .bin for token ids, .safetensors for tensors",
        file_.name(), line_);
  }
  return badInput(
      "%s: line %d: byte 0x%02X is not valid UTF-8; save the file as UTF-8, or convert it, as with "
      "`iconv -f WINDOWS-1252 -t UTF-8`",
      file_.name(), line_, static_cast<uint8_t>(rest.front()));
}

}  // namespace reprise::runtime
