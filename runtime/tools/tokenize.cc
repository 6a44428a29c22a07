// `reprise tokenize`: the ids that `train` would see in a text.
#include <algorithm>
#include <vector>

#include "runtime/data/token_file.h"
#include "runtime/tools/commands.h"
#include "support/status.h"

namespace reprise::runtime {

absl::Status runTokenize(const TokenizeOptions& options) {
  ASSIGN_OR_RETURN(const std::filesystem::path path, findTokenizerFile(options.tokenizer));
  ASSIGN_OR_RETURN(const std::string json, readFile(path, kMaxTokenizerBytes));
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, parseTokenizer(json, path.string()));
  // Going through the file means that a fault late in the text leaves no partial output.
  ASSIGN_OR_RETURN(const TokenFile file, TokenFile::fromText(options.text, tokenizer));
  constexpr int64_t kPieceTokens = 4096;
  std::vector<int32_t> ids;
  for (int64_t first = 0; first < file.tokens(); first += kPieceTokens) {
    ids.resize(std::min(kPieceTokens, file.tokens() - first));
    RETURN_IF_ERROR(file.read(first, ids));
    for (const int32_t id : ids) absl::PrintF("%d\n", id);
  }
  return absl::OkStatus();
}

}  // namespace reprise::runtime
