// How a product is cut into blocks for the caches and tiles for the registers. Only the stretches
// of its depth change the order of a sum, and they follow from the depth alone.
#pragma once

#include "compiler/cpu/tiles.h"

namespace reprise::cpu {

struct Blocking {
  Blocking(int64_t rows, int64_t columns, int64_t depth, const Target& target);

  int64_t strips() const { return ceilDiv(rows, strip_rows); }
  /// Blocks share out the panels, each one tile wide, as evenly as they can.
  Range columnsOf(Expr block) const;
  bool isShallow() const { return depth <= block_depth; }
  /// The strips that share one packing of a block.
  int64_t runStrips() const;

  // A thread's scratch holds the right block's panels, the left strip, and the sums tile by tile.
  int64_t scratchElements() const;
  Matrix panelAt(Buffer scratch, Expr column) const;
  /// The packed rows of one tile, in whichever layout needs no transposing.
  Matrix sliverAt(Buffer scratch, Expr row, bool is_transposed) const;
  /// `strip` counts from the start of its run.
  Matrix sumsAt(Buffer scratch, Expr strip, Expr row, Expr column) const;

  int64_t rows;
  int64_t columns;
  int64_t depth;
  TileShape tile;
  int64_t strip_rows;
  int64_t blocks;
  /// Of the widest block.
  int64_t block_columns;
  int64_t block_depth;

 private:
  int64_t panels() const { return ceilDiv(columns, tile.columns); }
  /// One line of padding keeps the panels from falling into the same cache sets.
  int64_t panelElements() const { return block_depth * tile.columns + kLineElements; }
  int64_t stripOffset() const { return block_columns / tile.columns * panelElements(); }
  int64_t sumsOffset() const { return stripOffset() + strip_rows * block_depth; }
  /// With one stretch of depth, a strip is finished before the next begins.
  int64_t heldStrips() const { return isShallow() ? 1 : runStrips(); }
};

}  // namespace reprise::cpu
