// `reprise tokenize`: the ids of a text, or the text that ids stand for.
#include <cstdio>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "runtime/data/token_file.h"
#include "runtime/tools/commands.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

absl::Status printIds(TextReader& reader, const Tokenizer& tokenizer, const Frame& frame) {
  // Going through the file means that a fault late in the text leaves no partial output.
  ASSIGN_OR_RETURN(const StoredTensor ids, tokenizeToFile(reader, tokenizer, LineEnds::kKept));
  const auto print = [](const auto& piece) {
    for (const auto id : piece) absl::PrintF("%d\n", id);
  };
  print(frame.before);
  RETURN_IF_ERROR(visitIds(ids, 0, countIds(ids), [&](int64_t, std::span<const int64_t> piece) {
    print(piece);
    return absl::OkStatus();
  }));
  print(frame.after);
  return absl::OkStatus();
}

absl::Status printText(TextReader& reader, const Tokenizer& tokenizer) {
  ASSIGN_OR_RETURN(Decoder decoder, tokenizer.decoder());
  std::string listed;
  while (true) {
    ASSIGN_OR_RETURN(const std::string_view piece, reader.next());
    if (piece.empty()) break;
    listed += piece;
  }
  std::string text;
  for (const absl::string_view word :
       absl::StrSplit(listed, absl::ByAnyChar(" \t\r\n,[]"), absl::SkipEmpty())) {
    int32_t id = 0;
    if (!absl::SimpleAtoi(word, &id) || id < 0 || id >= tokenizer.id_limit) {
      return badInput("%s: %s is no token id; the tokenizer has 0 to %d", reader.name(),
                      quote(std::string(word)), tokenizer.id_limit - 1);
    }
    text += decoder.append(id);
  }
  text += decoder.finish();
  std::fwrite(text.data(), 1, text.size(), stdout);
  return absl::OkStatus();
}

}  // namespace

absl::Status runTokenize(const TokenizeOptions& options) {
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, readTokenizer(options.tokenizer));
  ASSIGN_OR_RETURN(File file, File::openForReading(options.text));
  TextReader reader(std::move(file));
  if (options.decode) return printText(reader, tokenizer);
  return printIds(reader, tokenizer, options.special_tokens ? tokenizer.frame : Frame());
}

}  // namespace reprise::runtime
