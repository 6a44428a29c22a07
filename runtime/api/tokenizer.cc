// The C API's tokenizers.
#include "runtime/tokenizer/tokenizer.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/api/handles.h"
#include "runtime/data/data_source.h"

using namespace reprise;
using namespace reprise::runtime;
using namespace reprise::runtime::api;

struct reprise_tokenizer {
  explicit reprise_tokenizer(Tokenizer parsed) : tables(std::move(parsed)) {}

  Tokenizer tables;
  /// Guards the decoder, which is built at its first use.
  mutable std::mutex mutex;
  mutable std::optional<Decoder> decoder;
};

namespace {

using MadeTokenizer = absl::StatusOr<std::unique_ptr<reprise_tokenizer>>;

MadeTokenizer wrap(absl::StatusOr<Tokenizer> tables) {
  RETURN_IF_ERROR(tables.status());
  return std::make_unique<reprise_tokenizer>(*std::move(tables));
}

template <typename Element>
absl::Status copyOut(std::span<const Element> result, Element* buffer, size_t capacity,
                     size_t* length) {
  if (length == nullptr || (buffer == nullptr && capacity > 0))
    return badInput("the result's buffer or its length is NULL");
  std::ranges::copy(result.first(std::min(capacity, result.size())), buffer);
  *length = result.size();
  return absl::OkStatus();
}

}  // namespace

reprise_status reprise_tokenizer_open(const char* path, reprise_tokenizer** tokenizer) {
  return handOut(tokenizer, "tokenizer", [&]() -> MadeTokenizer {
    ASSIGN_OR_RETURN(const std::filesystem::path given, readGivenPath("path", path));
    return wrap(readTokenizer(given));
  });
}

reprise_status reprise_program_open_tokenizer(const reprise_program* program,
                                              reprise_tokenizer** tokenizer) {
  return handOut(tokenizer, "tokenizer", [&]() -> MadeTokenizer {
    RETURN_IF_ERROR(checkGiven(program, "program"));
    return wrap(readOwnTokenizer(program->program->file()));
  });
}

void reprise_tokenizer_release(reprise_tokenizer* tokenizer) { delete tokenizer; }

reprise_status reprise_tokenizer_encode(const reprise_tokenizer* tokenizer, const char* text,
                                        size_t text_bytes, bool special_tokens, int32_t* ids,
                                        size_t capacity, size_t* count) {
  return guard([&]() -> absl::Status {
    RETURN_IF_ERROR(checkGiven(tokenizer, "tokenizer"));
    if (text_bytes > 0) RETURN_IF_ERROR(checkGiven(text, "text"));
    ASSIGN_OR_RETURN(const std::vector<int32_t> framed,
                     tokenizer->tables.encode({text, text_bytes}));
    std::span<const int32_t> result = framed;
    if (const Frame& frame = tokenizer->tables.frame; !special_tokens) {
      result = result.first(result.size() - frame.after.size()).subspan(frame.before.size());
    }
    return copyOut(result, ids, capacity, count);
  });
}

reprise_status reprise_tokenizer_decode(const reprise_tokenizer* tokenizer, const int32_t* ids,
                                        size_t count, char* text, size_t capacity,
                                        size_t* text_bytes) {
  return guard([&]() -> absl::Status {
    RETURN_IF_ERROR(checkGiven(tokenizer, "tokenizer"));
    if (count > 0) RETURN_IF_ERROR(checkGiven(ids, "ids"));
    const std::scoped_lock lock(tokenizer->mutex);
    if (!tokenizer->decoder) {
      ASSIGN_OR_RETURN(tokenizer->decoder, tokenizer->tables.decoder());
    }
    Decoder& decoder = *tokenizer->decoder;
    decoder.start(/*continues=*/false);
    std::string result;
    for (const int32_t id : std::span(ids, count)) {
      if (id < 0) return badInput("%d is no token id", id);
      result += decoder.append(id);
    }
    return copyOut<char>(result += decoder.finish(), text, capacity, text_bytes);
  });
}
