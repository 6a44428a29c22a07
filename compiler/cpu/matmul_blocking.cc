#include "compiler/cpu/matmul_blocking.h"

namespace reprise::cpu {
namespace {

/// Three cache lines of a transposed left operand.
constexpr int64_t kMaxStripRows = 48;
/// The packed right block is then 192 KiB. That leaves room in the smallest second-level cache in
/// use for the block that is fetched meanwhile.
constexpr int64_t kMaxBlockColumns = 192;
constexpr int64_t kMaxBlockDepth = 256;
/// The rows that share one packing of a block. Their sums take 792 KiB for each thread.
constexpr int64_t kMaxRunRows = 1056;

/// The size of equal blocks, each a multiple of `step` and at most `limit`, that cover `extent`.
int64_t blockSize(int64_t extent, int64_t limit, int64_t step) {
  return roundUp(ceilDiv(extent, ceilDiv(extent, limit)), step);
}

/// A tile of three vectors is a little faster than one of four, since it streams less of the block.
/// A narrower one loads more for each sum, and pays only if much of a wider one would lie past the
/// product's edge, as with a convolution of few filters.
TileShape tileFor(int64_t rows, int64_t columns, const Target& target) {
  constexpr int64_t kMaxTileRows = 12;
  const TileShape widest(target);

  auto area = [&](const TileShape& tile) {
    return roundUp(rows, tile.rows) * roundUp(columns, tile.columns);
  };
  TileShape best = widest;
  for (TileShape tile = widest; tile.columns > 0; tile.columns -= tile.lanes) {
    int64_t most_rows = std::min(kMaxTileRows, widest.rows * widest.columns / tile.columns);
    tile.rows = blockSize(std::min(rows, kMaxStripRows), most_rows, 1);
    int64_t percent = tile.columns == 3 * tile.lanes ? 101 : 90;
    if (100 * area(tile) <= percent * area(best)) best = tile;
  }
  return best;
}

/// Threads that share a block each pack it, which few rows do not repay. An even number of blocks
/// leaves fewer to be shared.
int64_t blocksFor(int64_t rows, int64_t depth, int64_t panels, const TileShape& tile) {
  constexpr int64_t kFewRows = 512;
  // Each block reads so many rows from memory anew. Processors with the widest vectors have the
  // cache for wider blocks, and a shallow product holds few sums.
  constexpr int64_t kManyRows = 8192;
  bool is_wide = tile.lanes >= kLineElements && rows >= kManyRows && depth <= kMaxBlockDepth;
  int64_t least = ceilDiv(panels, (is_wide ? 2 : 1) * kMaxBlockColumns / tile.columns);
  return least > 1 && rows <= kFewRows ? roundUp(least, 2) : least;
}

}  // namespace

Blocking::Blocking(int64_t rows, int64_t columns, int64_t depth, const Target& target)
    : rows(rows),
      columns(columns),
      depth(depth),
      tile(tileFor(rows, columns, target)),
      strip_rows(std::min(kMaxStripRows, roundUp(rows, tile.rows))),
      blocks(blocksFor(rows, depth, panels(), tile)),
      block_columns(ceilDiv(panels(), blocks) * tile.columns),
      block_depth(blockSize(depth, kMaxBlockDepth, kLineElements)) {}

Range Blocking::columnsOf(Expr block) const {
  auto edge = [&](Expr number) { return number * panels() / blocks * tile.columns; };
  return {edge(block), minimum(edge(block + 1), columns)};
}

int64_t Blocking::runStrips() const {
  return isShallow() ? strips() : blockSize(strips(), kMaxRunRows / strip_rows, 1);
}

int64_t Blocking::scratchElements() const {
  return sumsOffset() + heldStrips() * strip_rows * block_columns;
}

Matrix Blocking::panelAt(Buffer scratch, Expr column) const {
  return {scratch.from(column / tile.columns * panelElements()), tile.columns};
}

Matrix Blocking::sliverAt(Buffer scratch, Expr row, bool is_transposed) const {
  Buffer data = scratch.from(row * block_depth + stripOffset());
  return is_transposed ? Matrix{data, 1, tile.rows} : Matrix{data, block_depth};
}

Matrix Blocking::sumsAt(Buffer scratch, Expr strip, Expr row, Expr column) const {
  Expr first_row = strip % heldStrips() * strip_rows + row;
  return {scratch.from(first_row * block_columns + column * tile.rows + sumsOffset()),
          tile.columns};
}

}  // namespace reprise::cpu
