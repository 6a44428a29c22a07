// What all datasets of tokens share: making each of a program's inputs from a row of tokens.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/data/conventions.h"
#include "runtime/data/dataset.h"

namespace reprise::runtime {

/// Four bytes, since a file of examples holds one for each token.
struct RowToken {
  static constexpr int kIdBits = 29;

  uint32_t id : kIdBits;
  /// Whether it is read but never predicted, as a prompt is.
  uint32_t is_context : 1;
  uint32_t starts_document : 1;
  uint32_t is_padding : 1;
};
static_assert(sizeof(RowToken) == 4);

/// The inputs of a program that tokens can feed.
struct TokenLayout {
  enum class Role { kIds, kLabels, kClass, kPositions, kAttentionMask, kDefault };

  /// Fails, naming the data at `path`, if tokens cannot supply some input.
  static absl::StatusOr<TokenLayout> of(BatchLayout batch, schema::Objective objective,
                                        const std::filesystem::path& path);

  /// Fails unless the model has all of these ids, which the tokenizer gave for `place`.
  absl::Status checkTokenized(std::span<const int32_t> ids, std::string_view place) const;

  /// How many tokens a row has room for beside the frame's; fails if none.
  absl::StatusOr<int64_t> roomInside(const Frame& frame) const;

  BatchLayout batch;
  schema::Objective objective;
  /// By the number of the input.
  std::vector<Role> roles;
  int64_t row_tokens = 0;
  int64_t id_limit = int64_t{1} << RowToken::kIdBits;
  /// 0 unless the program classifies.
  int64_t classes = 0;
  /// Whether the program keeps the documents of a row apart.
  bool packs = false;
  /// Whether every input of labels takes the ignored one.
  bool ignores_labels = true;
};

/// How tokens are hidden from a masked language model.
struct Masking {
  /// Empty for another objective.
  static absl::StatusOr<std::optional<Masking>> of(const TokenLayout& layout,
                                                   const Conventions& conventions);

  bool canHide(RowToken token) const;

  int32_t mask_id;
  /// Random tokens lie below this.
  int64_t id_limit;
  /// In order.
  std::vector<int32_t> special_ids;
};

class TokenDataset : public Dataset {
 public:
  absl::Status readRow(const RowRequest& request, size_t input,
                       std::span<std::byte> bytes) const final;

 protected:
  TokenDataset(TokenLayout layout, std::optional<Masking> masking, std::vector<std::string> notes);

  const TokenLayout& tokenLayout() const { return layout_; }

  /// Writes the start of a row, and leaves the rest to be padded.
  struct Filled {
    size_t tokens;
    int32_t class_id = 0;
  };
  virtual absl::StatusOr<Filled> readTokens(const RowRequest& request,
                                            std::span<RowToken> tokens) const = 0;

 private:
  /// Makes all but the hidden tokens context, and disguises those if `disguises`.
  void hideTokens(const RowRequest& request, bool disguises) const;

  TokenLayout layout_;
  std::optional<Masking> masking_;
  mutable std::vector<RowToken> row_;
};

}  // namespace reprise::runtime
