// Which part of the problem a block owns.
#pragma once

#include "compiler/cuda/attention/kernels/ptx.cuh"

namespace reprise::cuda::attention {

struct Turn {
  uint32_t sequence;
  /// Blocks of lower rank start earlier.
  uint32_t rank;
};

/// Blocks start in the order of their indexes. Under a causal mask their lengths differ, and the
/// card drains evenly only if the long ones start first. But to start the longest of every sequence
/// at once would have each block stream its own tensors from DRAM, so ranks ascend within cohorts.
REPRISE_DEVICE Turn turnOfBlock(const Schedule& schedule) {
  uint32_t cohort_blocks = schedule.cohort_sequences * schedule.blocks_per_sequence;
  uint32_t first_sequence = blockIndex() / cohort_blocks * schedule.cohort_sequences;
  uint32_t sequences = min(schedule.cohort_sequences, schedule.sequences - first_sequence);
  uint32_t index = blockIndex() % cohort_blocks;
  return {first_sequence + index % sequences, index / sequences};
}

/// The [positions, size] matrix of one head of one row of the batch.
struct HeadView {
  /// In elements, like the stride.
  int64_t offset;
  int64_t stride;
  int positions;
  int size;

  REPRISE_DEVICE int64_t offsetOf(int position, int column) const {
    return offset + position * stride + column;
  }
  REPRISE_DEVICE bool holds(int position, int column) const {
    return position < positions && column < size;
  }
};

/// What hides keys from queries, beside causality. Either may be null.
struct Masks {
  const uint8_t* key_mask;
  const int32_t* first_keys;
};

/// A head of a row of the batch, and its group.
struct Head {
  const Constants& constants;
  Masks masks;
  int batch;
  int head;
  int group;

  /// The index into [batch, heads].
  REPRISE_DEVICE int64_t sequence() const { return batch * constants.heads + head; }

  REPRISE_DEVICE HeadView querySide(const Strides& strides) const {
    return {batch * strides.batch + head * strides.head, strides.position, constants.queries,
            constants.size};
  }
  REPRISE_DEVICE HeadView keySide(const Strides& strides) const {
    return {batch * strides.batch + group * strides.head, strides.position, constants.keys,
            constants.size};
  }

  /// 0 for a key that the mask hides or that lies past the end.
  REPRISE_DEVICE uint32_t keyMaskAt(int key) const {
    if (key >= constants.keys) return 0;
    return masks.key_mask ? masks.key_mask[int64_t{batch} * constants.keys + key] : 1;
  }

  /// The query sees no earlier key. Queries past the end take the last one's.
  REPRISE_DEVICE int firstKeyOf(int query) const {
    if (!masks.first_keys) return 0;
    int64_t index = int64_t{batch} * constants.queries + min(query, constants.queries - 1);
    return max(masks.first_keys[index], 0);
  }
};

/// The work of a block that owns queries.
struct QueryBlock : Head {
  int first_query;
  /// Its queries see no key outside this range, which begins at a multiple of the step.
  int begin_key;
  int end_key;
};

REPRISE_DEVICE QueryBlock ownQueries(const Constants& constants, Masks masks, Tiling tiling) {
  Turn turn = turnOfBlock(constants.schedule);
  uint32_t heads = constants.heads;
  uint32_t head = turn.sequence % heads;
  // The last queries see the most keys.
  int first_query = (constants.schedule.blocks_per_sequence - 1 - turn.rank) * tiling.block_rows;
  int end_query = min(first_query + tiling.block_rows, constants.queries);
  QueryBlock block = {{constants, masks, static_cast<int>(turn.sequence / heads),
                       static_cast<int>(head), static_cast<int>(head / (heads / constants.groups))},
                      first_query,
                      0,
                      constants.is_causal ? min(end_query, constants.keys) : constants.keys};
  if (!masks.first_keys) return block;

  // Each warp works this out for itself, which needs no shared memory.
  int earliest = block.end_key;
  for (int query = first_query + laneIndex(); query < end_query; query += kWarpLanes) {
    earliest = min(earliest, block.firstKeyOf(query));
  }
  block.begin_key = minOverWarp(earliest) / tiling.step_rows * tiling.step_rows;
  return block;
}

/// The work of a block that owns keys. `head` is the first of the group.
struct KeyBlock : Head {
  int end_head;
  int first_key;
  /// No query outside this range sees any of its keys. It begins at a multiple of the step.
  int first_query;
  int end_query;

  REPRISE_DEVICE Head withHead(int other) const { return {constants, masks, batch, other, group}; }
};

REPRISE_DEVICE KeyBlock ownKeys(const Constants& constants, Masks masks, Tiling tiling) {
  Turn turn = turnOfBlock(constants.schedule);
  uint32_t groups = constants.groups;
  int group = turn.sequence % groups;
  int group_heads = constants.heads / groups;
  // The first keys are seen by the most queries.
  int first_key = turn.rank * tiling.block_rows;
  KeyBlock block = {
      {constants, masks, static_cast<int>(turn.sequence / groups), group * group_heads, group},
      (group + 1) * group_heads,
      first_key,
      constants.is_causal ? first_key / tiling.step_rows * tiling.step_rows : 0,
      constants.queries};
  if (!masks.first_keys) return block;

  // First keys need not ascend, so all are read, in loads that do not wait for one another.
  int end = 0;
#pragma unroll 8
  for (int query = block.first_query + laneIndex(); query < constants.queries;
       query += kWarpLanes) {
    if (block.firstKeyOf(query) < first_key + tiling.block_rows) end = query + 1;
  }
  block.end_query = maxOverWarp(end);
  return block;
}

}  // namespace reprise::cuda::attention
