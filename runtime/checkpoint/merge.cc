#include "runtime/checkpoint/merge.h"

#include <algorithm>
#include <vector>

#include "support/status.h"

namespace reprise::runtime {
namespace {

constexpr int64_t kPieceElements = 16384;

/// A factor of the product, indexed by a row or a column of the weight and by the rank.
struct Factor {
  float at(int64_t index, int64_t rank) const { return data[index * stride + rank * rank_stride]; }

  const float* data;
  int64_t stride;
  int64_t rank_stride;
};

absl::Status readFromArena(const Instance& instance, const schema::Variable& weight, int64_t first,
                           std::span<float> values) {
  if (weight.element_type() == schema::ElementType::F32) {
    return instance.read(weight, first * sizeof(float), std::as_writable_bytes(values));
  }
  std::vector<uint16_t> bits(values.size());
  RETURN_IF_ERROR(
      instance.read(weight, first * sizeof(uint16_t), std::as_writable_bytes(std::span(bits))));
  std::ranges::transform(bits, values.begin(), widenBF16);
  return absl::OkStatus();
}

}  // namespace

absl::Status streamMerged(const Instance& instance, const schema::AdaptedWeight& adapted,
                          const StoredTensor* original, ByteSink sink) {
  const auto find = [&](const flatbuffers::String* name) -> const schema::Variable& {
    return *instance.program().file().findVariable(format::view(name));
  };
  const schema::Adapter& adapter = *instance.program().description().adapter();
  const int64_t ranks = adapter.rank();
  const auto scale = static_cast<float>(adapter.alpha() / adapter.rank());
  std::vector<float> spare_down;
  std::vector<float> spare_up;
  ASSIGN_OR_RETURN(const std::span down, instance.floatsOnHost(find(adapted.down()), spare_down));
  ASSIGN_OR_RETURN(const std::span up, instance.floatsOnHost(find(adapted.up()), spare_up));
  Factor of_row{.data = up.data(), .stride = ranks, .rank_stride = 1};
  Factor of_column{.data = down.data(), .stride = 1, .rank_stride = std::ssize(down) / ranks};
  if (adapted.transposed()) std::swap(of_row, of_column);

  const schema::Variable& weight = find(adapted.weight());
  const int64_t columns = format::shapeOf(weight)[1];
  const int64_t elements = format::shapeOf(weight)[0] * columns;
  std::vector<float> piece;
  // Summed apart from the weight, so that the result is rounded at the weight's magnitude once.
  std::vector<float> product;
  for (int64_t first = 0; first < elements; first += kPieceElements) {
    piece.resize(std::min(kPieceElements, elements - first));
    RETURN_IF_ERROR(original != nullptr ? original->readFloats(first, piece)
                                        : readFromArena(instance, weight, first, piece));
    for (int64_t done = 0; done < std::ssize(piece); done += std::ssize(product)) {
      const int64_t row = (first + done) / columns;
      const int64_t column = (first + done) % columns;
      const int64_t count = std::min(columns - column, std::ssize(piece) - done);
      product.assign(count, 0);
      for (int64_t rank = 0; rank < ranks; ++rank) {
        const float factor = of_row.at(row, rank);
        for (int64_t i = 0; i < count; ++i) product[i] += factor * of_column.at(column + i, rank);
      }
      for (int64_t i = 0; i < count; ++i) piece[done + i] += scale * product[i];
    }
    RETURN_IF_ERROR(sink(std::as_bytes(std::span(piece))));
  }
  return absl::OkStatus();
}

}  // namespace reprise::runtime
