#include "runtime/data/token_dataset.h"

#include <algorithm>
#include <utility>

#include "runtime/weights/stored_variable.h"
#include "support/mix.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

using Role = TokenLayout::Role;
using schema::Objective;

// BERT's recipe: of the hidden tokens, most become the mask, some a random token, and the rest
// stay.
constexpr uint64_t kHiddenPercent = 15;
constexpr uint64_t kMaskedPercent = 80;
constexpr uint64_t kRandomPercent = 10;
/// Sets masking's random numbers apart from shuffling's.
constexpr uint64_t kMaskingStream = 1;

std::optional<Role> roleOf(const schema::Variable& input, Objective objective, int64_t row_tokens) {
  const ExpectedTensor expected = expectedTensor(input);
  const bool is_index = input.element_type() == schema::ElementType::I32;
  const bool is_row = expected.shape.size() == 2 && expected.shape[1] == row_tokens;
  const bool falls_back = std::ranges::count(expected.aliases, kTokenInput) > 0;
  if (expected.name == format::kLabelInput && is_index) {
    if (objective == Objective::Classification) {
      return expected.shape.size() == 1 ? std::optional(Role::kClass) : std::nullopt;
    }
    if (is_row && (objective != Objective::Other || falls_back)) return Role::kLabels;
  }
  if (is_row && is_index && (expected.name == kTokenInput || falls_back)) return Role::kIds;
  const auto takes = [&](int64_t value) {
    return input.index_limit() <= 0 || value < input.index_limit();
  };
  if (is_row && expected.name == format::kPositionInput && takes(row_tokens - 1)) {
    return Role::kPositions;
  }
  if (is_row && expected.name == format::kAttentionMaskInput && takes(1)) {
    return Role::kAttentionMask;
  }
  return hasDefault(input) ? std::optional(Role::kDefault) : std::nullopt;
}

}  // namespace

absl::StatusOr<TokenLayout> TokenLayout::of(BatchLayout batch, Objective objective,
                                            const std::filesystem::path& path) {
  TokenLayout layout{.batch = std::move(batch), .objective = objective};
  for (const schema::Variable* input : layout.batch.inputs) {
    if (format::view(input->name()) == kTokenInput)
      layout.row_tokens = format::shapeOf(*input).back();
  }
  for (const schema::Variable* input : layout.batch.inputs) {
    const std::optional<Role> role = roleOf(*input, objective, layout.row_tokens);
    if (!role || layout.row_tokens == 0) {
      return badInput(
          "%s: text cannot supply the program's input %s; give a .safetensors file of its inputs, "
          "which `reprise inspect` lists",
          path.string(), quote(format::view(input->name())));
    }
    layout.roles.push_back(*role);
    const int64_t limit = input->index_limit() > 0 ? input->index_limit() : INT32_MAX;
    if (role == Role::kIds || role == Role::kLabels) {
      layout.id_limit = std::min(layout.id_limit, limit);
    }
    if (role == Role::kClass) layout.classes = limit;
    if (role == Role::kLabels && !input->allows_ignored()) layout.ignores_labels = false;
    if (role == Role::kPositions) layout.packs = objective != Objective::Classification;
  }
  return layout;
}

absl::Status TokenLayout::checkTokenized(std::span<const int32_t> ids,
                                         std::string_view place) const {
  const auto stray = std::ranges::find_if(ids, [&](int32_t id) { return id >= id_limit; });
  if (stray == ids.end()) return absl::OkStatus();
  return badInput(
      "%s: the tokenizer gives the id %d, but the model's vocabulary has %s; name the model's own "
      "tokenizer with --tokenizer",
      place, *stray, formatCount(id_limit, "token"));
}

absl::StatusOr<int64_t> TokenLayout::roomInside(const Frame& frame) const {
  RETURN_IF_ERROR(checkTokenized(frame.before, "the start of a text"));
  RETURN_IF_ERROR(checkTokenized(frame.after, "the end of a text"));
  const int64_t frame_tokens = std::ssize(frame.before) + std::ssize(frame.after);
  if (row_tokens > frame_tokens) return row_tokens - frame_tokens;
  return badInput("the tokenizer's %s fill a whole row; compile the model with a larger --seq",
                  formatCount(frame_tokens, "special token"));
}

absl::StatusOr<std::optional<Masking>> Masking::of(const TokenLayout& layout,
                                                   const Conventions& conventions) {
  if (layout.objective != Objective::MaskedToken) return std::nullopt;
  if (!conventions.mask_id) {
    return badInput(
        "a masked language model needs a mask token, and the tokenizer has none; name the model's "
        "own with --tokenizer");
  }
  const Tokenizer& tokenizer = *conventions.tokenizer;
  Masking masking{.mask_id = *conventions.mask_id,
                  .id_limit = std::min(layout.id_limit, tokenizer.id_limit)};
  RETURN_IF_ERROR(layout.checkTokenized({&masking.mask_id, 1}, "the mask token"));
  for (const AddedToken& token : tokenizer.added_tokens) {
    if (token.is_special) masking.special_ids.push_back(token.id);
  }
  std::ranges::sort(masking.special_ids);
  return masking;
}

bool Masking::canHide(RowToken token) const {
  return !token.is_context &&
         !std::ranges::binary_search(special_ids, static_cast<int32_t>(token.id));
}

TokenDataset::TokenDataset(TokenLayout layout, std::optional<Masking> masking,
                           std::vector<std::string> notes)
    : Dataset(layout.batch, std::move(notes)),
      layout_(std::move(layout)),
      masking_(std::move(masking)),
      row_(layout_.row_tokens) {}

absl::Status TokenDataset::readRow(const RowRequest& request, size_t input,
                                   std::span<std::byte> bytes) const {
  const schema::Variable& variable = *layout().inputs[input];
  const Role role = layout_.roles[input];
  if (role == Role::kDefault) {
    writeDefaultRow(variable, bytes);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Filled filled, readTokens(request, row_));
  if (role == Role::kClass) {
    setElement(variable, bytes, 0, filled.class_id);
    return absl::OkStatus();
  }
  for (size_t i = filled.tokens; i < row_.size(); ++i) {
    row_[i] = {.is_context = true,
               .starts_document = layout_.packs && i == filled.tokens,
               .is_padding = true};
  }
  if (masking_) hideTokens(request, /*disguises=*/role == Role::kIds);

  int32_t position = 0;
  for (size_t i = 0; i < row_.size(); ++i, ++position) {
    const RowToken token = row_[i];
    if (token.starts_document) position = 0;
    // The end of one document says nothing of the start of the next.
    const bool is_ignored = token.is_context || (!masking_ && token.starts_document && i > 0);
    auto value = static_cast<int32_t>(token.id);
    if (role == Role::kLabels && is_ignored && layout_.ignores_labels)
      value = format::kIgnoredLabel;
    if (role == Role::kPositions) value = position;
    if (role == Role::kAttentionMask) value = token.is_padding ? 0 : 1;
    setElement(variable, bytes, i, value);
  }
  return absl::OkStatus();
}

void TokenDataset::hideTokens(const RowRequest& request, bool disguises) const {
  const uint64_t key = mixBits(mixBits(request.seed, kMaskingStream), request.row);
  const auto draw = [&](size_t i, int which) { return mixBits(key, 3 * i + which); };
  // The token with the lowest draw is always hidden, so that every row has something to learn.
  uint64_t lowest = UINT64_MAX;
  for (size_t i = 0; i < row_.size(); ++i) {
    row_[i].is_context = !masking_->canHide(row_[i]);
    if (!row_[i].is_context) lowest = std::min(lowest, draw(i, 0));
  }
  const uint64_t highest_hidden = std::max(lowest, UINT64_MAX / 100 * kHiddenPercent);
  for (size_t i = 0; i < row_.size(); ++i) {
    RowToken& token = row_[i];
    if (draw(i, 0) > highest_hidden) token.is_context = true;
    if (token.is_context || !disguises) continue;
    if (const uint64_t percent = draw(i, 1) % 100; percent < kMaskedPercent) {
      token.id = masking_->mask_id;
    } else if (percent < kMaskedPercent + kRandomPercent) {
      token.id = draw(i, 2) % masking_->id_limit;
    }
  }
}

}  // namespace reprise::runtime
