#include "runtime/data/token_file.h"

#include <algorithm>
#include <vector>

#include "runtime/data/text_reader.h"
#include "runtime/tokenizer/encoder.h"
#include "support/status.h"

namespace reprise::runtime {

absl::StatusOr<TokenFile> TokenFile::fromText(const std::filesystem::path& path,
                                              const Tokenizer& tokenizer) {
  ASSIGN_OR_RETURN(File text_file, File::openForReading(path));
  ASSIGN_OR_RETURN(File temporary, File::createTemporary());
  TextReader reader(std::move(text_file));
  TokenFile result(std::move(temporary));
  std::vector<int32_t> ids;
  Encoder encoder(tokenizer, ids);
  while (true) {
    ASSIGN_OR_RETURN(const std::string_view piece, reader.next());
    if (piece.empty()) break;
    encoder.append(piece);
    RETURN_IF_ERROR(result.append(ids));
    ids.clear();
  }
  encoder.finish();
  RETURN_IF_ERROR(result.append(ids));
  return result;
}

absl::Status TokenFile::append(std::span<const int32_t> ids) {
  tokens_ += std::ssize(ids);
  for (const int32_t id : ids) largest_id_ = std::max(largest_id_, id);
  return file_.write(std::as_bytes(ids));
}

absl::Status TokenFile::read(int64_t first, std::span<int32_t> ids) const {
  for (; !ids.empty(); first = 0) {
    const size_t count = std::min<size_t>(ids.size(), tokens_ - first);
    RETURN_IF_ERROR(
        file_.readAt(first * sizeof(int32_t), std::as_writable_bytes(ids.first(count))));
    ids = ids.subspan(count);
  }
  return absl::OkStatus();
}

}  // namespace reprise::runtime
