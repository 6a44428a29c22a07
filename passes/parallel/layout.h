// How the ranks along tp hold a value, and which layouts of its operands and results suit an op.
#pragma once

#include "dialects/graph/ops.h"

namespace reprise::parallel {

struct Layout {
  enum class Kind : uint8_t {
    kWhole,
    /// Each rank has a part of `axis`, as `#graph.cut` describes.
    kCut,
    /// The value is the sum of what the ranks have.
    kPartial,
  };

  static Layout cut(int64_t axis, int64_t runs = 1) { return {Kind::kCut, axis, runs}; }
  bool isCut() const { return kind == Kind::kCut; }
  auto operator<=>(const Layout&) const = default;

  Kind kind = Kind::kWhole;
  int64_t axis = 0;
  int64_t runs = 1;
};

/// Counts an op's operands, and then its results.
using Port = unsigned;

Port portOf(mlir::OpResult result);
Value valueAt(Operation* op, Port port);

/// By port, layouts in which each rank can do its own part of an op.
using Signature = SmallVector<Layout>;

/// The signature that has `cut` at `port`, if the op has one.
std::optional<Signature> signatureWith(Operation* op, Port port, Layout cut, int64_t ranks);

}  // namespace reprise::parallel
