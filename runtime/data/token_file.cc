#include "runtime/data/token_file.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "runtime/tokenizer/encoder.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

constexpr std::string_view kNumpyMagic = "\x93NUMPY";
/// Room for the header of any array of integers, and for a sample of bare ids.
constexpr int64_t kHeadBytes = 16 * kKibibyte;

StoredTensor flatIds(File file, DType dtype, int64_t bytes) {
  return {.file = std::make_shared<const File>(std::move(file)),
          .dtype_name = std::string(dtypeName(dtype)),
          .dtype = dtype,
          .shape = {bytes / dtypeBytes(dtype)},
          .bytes = bytes};
}

/// What stands between `open` and `close` after the key, in the Python dictionary of a header.
std::string_view headerField(std::string_view header, std::string_view key, char open, char close) {
  const size_t at = header.find(absl::StrFormat("'%s'", key));
  if (at == std::string_view::npos) return {};
  header.remove_prefix(at + key.size() + 2);
  header.remove_prefix(header.find(open) + 1);
  return header.substr(0, header.find(close));
}

/// From NumPy's spelling, such as "<u2".
std::optional<DType> integerType(std::string_view spelling) {
  if (spelling.size() != 3 || (spelling[0] != '<' && spelling[0] != '|') ||
      (spelling[1] != 'i' && spelling[1] != 'u')) {
    return std::nullopt;
  }
  return parseDType(
      absl::StrFormat("%c%d", absl::ascii_toupper(spelling[1]), 8 * (spelling[2] - '0')));
}

absl::StatusOr<StoredTensor> openNumpy(File file, std::string_view head, int64_t file_bytes) {
  const std::string name = file.name();
  // The magic, a version of two bytes, and the header's length: two bytes, or four from version 2.
  constexpr size_t kLengthOffset = 8;
  const size_t length_bytes = head.size() > kLengthOffset && head[kNumpyMagic.size()] == 1 ? 2 : 4;
  uint32_t header_bytes = 0;
  if (head.size() > kLengthOffset) {
    head.copy(reinterpret_cast<char*>(&header_bytes), length_bytes, kLengthOffset);
  }
  const size_t offset_bytes = kLengthOffset + length_bytes + header_bytes;
  if (offset_bytes > head.size()) {
    return badInput("%s has a damaged header; save it again with numpy.save", name);
  }
  const std::string_view header = head.substr(kLengthOffset + length_bytes, header_bytes);

  const std::string_view type_name = headerField(header, "descr", '\'', '\'');
  const std::optional<DType> dtype = integerType(type_name);
  if (!dtype) {
    return badInput(
        "%s holds %s, but token ids must be little-endian integers; save it with "
        "`.astype(numpy.uint32)`",
        name, quote(type_name));
  }
  std::vector<int64_t> shape;
  for (const absl::string_view extent : absl::StrSplit(
           std::string(headerField(header, "shape", '(', ')')), ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(extent, &shape.emplace_back())) shape.back() = -1;
  }
  const std::optional<int64_t> bytes = tensorBytes(shape, dtypeBytes(*dtype));
  if (!bytes || shape.empty() || shape.size() > 2) {
    return badInput("%s has shape %s, but token ids must be [tokens] or [rows, tokens]", name,
                    formatShape(shape));
  }
  if (*bytes > file_bytes - static_cast<int64_t>(offset_bytes)) {
    return badInput("%s is too short for its shape %s; download or copy it again", name,
                    formatShape(shape));
  }
  StoredTensor ids = flatIds(std::move(file), *dtype, *bytes);
  ids.offset_bytes = static_cast<int64_t>(offset_bytes);
  if (std::ranges::count(shape, 1) > 0) return ids;
  if (shape.size() == 2 && headerField(header, "fortran_order", ':', ',').ends_with("True")) {
    return badInput("%s is in Fortran order; save it with `numpy.ascontiguousarray`", name);
  }
  ids.shape = shape;
  return ids;
}

/// Two ids of 16 bits pass for one of 32 only if the second is about 0. A majority decides, so that
/// one stray id is reported as such.
bool seemsUint32(std::string_view head, int64_t id_limit) {
  std::vector<int64_t> ids(head.size() / sizeof(uint32_t));
  decodeIntegers(DType::kU32, asBytes(head).data(), ids);
  const int64_t high_limit = (id_limit - 1) >> 16;
  const auto is_plausible = [&](int64_t id) { return id >> 16 <= high_limit; };
  return 4 * std::ranges::count_if(ids, is_plausible) > 3 * std::ssize(ids);
}

/// NumPy's default type. Narrower ids would pass for these only if every second one were 0.
bool seemsInt64(std::string_view head, int64_t id_limit) {
  constexpr int64_t kLeastEvidence = 8;
  std::vector<int64_t> ids(head.size() / sizeof(int64_t));
  decodeIntegers(DType::kI64, asBytes(head).data(), ids);
  const auto count =
      std::ranges::count_if(ids, [&](int64_t id) { return id > 0 && id < id_limit; });
  return count >= kLeastEvidence && 4 * count > 3 * (std::ssize(ids) - std::ranges::count(ids, 0));
}

DType bareType(const std::string& extension, std::string_view head, int64_t id_limit) {
  if (extension.ends_with("16")) return DType::kU16;
  if (extension.ends_with("32")) return DType::kU32;
  if (seemsInt64(head, id_limit)) return DType::kI64;
  return seemsUint32(head, id_limit) ? DType::kU32 : DType::kU16;
}

}  // namespace

absl::StatusOr<StoredTensor> tokenizeToFile(TextReader& reader, const Tokenizer& tokenizer,
                                            LineEnds line_ends) {
  ASSIGN_OR_RETURN(File file, File::createTemporary());
  std::vector<int32_t> ids;
  Encoder encoder(tokenizer, ids);
  int64_t bytes = 0;
  std::string text;
  for (bool has_ended = false; !has_ended; ids.clear()) {
    ASSIGN_OR_RETURN(const std::string_view piece, reader.next());
    has_ended = piece.empty();
    text += piece;
    // The line feed may come with the next piece.
    const std::string_view held = !has_ended && text.ends_with('\r') ? "\r" : "";
    text.resize(text.size() - held.size());
    if (line_ends == LineEnds::kCrLfAsLf) absl::StrReplaceAll({{"\r\n", "\n"}}, &text);
    encoder.append(text);
    text = held;
    if (has_ended) RETURN_IF_ERROR(withContext(encoder.finish(), "%s", reader.name()));
    RETURN_IF_ERROR(file.write(std::as_bytes(std::span(ids))));
    bytes += std::ssize(ids) * dtypeBytes(DType::kI32);
  }
  return flatIds(std::move(file), DType::kI32, bytes);
}

absl::StatusOr<StoredTensor> openTokenFile(File file, int64_t id_limit) {
  ASSIGN_OR_RETURN(const int64_t bytes, file.sizeBytes());
  std::string head(std::min(bytes, kHeadBytes), '\0');
  RETURN_IF_ERROR(file.readAt(0, asWritableBytes(head)));
  if (head.starts_with(kNumpyMagic)) return openNumpy(std::move(file), head, bytes);

  // OLMo's tools write bare ids to files that are named .npy.
  const DType dtype = bareType(std::filesystem::path(file.name()).extension(), head, id_limit);
  if (bytes % dtypeBytes(dtype) != 0) {
    return badInput("%s has %s, which is no whole number of %d-bit token ids; is it cut short?",
                    file.name(), formatCount(bytes, "byte"), 8 * dtypeBytes(dtype));
  }
  return flatIds(std::move(file), dtype, bytes);
}

int64_t countIds(const StoredTensor& ids) { return ids.bytes / dtypeBytes(*ids.dtype); }

absl::Status visitIds(const StoredTensor& ids, int64_t first, int64_t count, IdVisitor visit) {
  std::array<int64_t, 4096> buffer;
  for (const int64_t end = first + count; first < end; first += std::ssize(buffer)) {
    const std::span piece = std::span(buffer).first(std::min(std::ssize(buffer), end - first));
    RETURN_IF_ERROR(ids.readIntegers(first, piece));
    RETURN_IF_ERROR(visit(first, piece));
  }
  return absl::OkStatus();
}

}  // namespace reprise::runtime
