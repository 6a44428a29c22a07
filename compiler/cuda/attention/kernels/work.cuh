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

/// A head of a row of the batch, and its group.
struct Head {
  const Constants& constants;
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

  /// 0 for a key that the mask hides or that lies past the end. The mask may be null.
  REPRISE_DEVICE uint32_t keyMaskAt(const uint8_t* key_mask, int key) const {
    if (key >= constants.keys) return 0;
    return key_mask ? key_mask[int64_t{batch} * constants.keys + key] : 1;
  }
};

/// The work of a block that owns queries.
struct QueryBlock : Head {
  int first_query;
  /// None of its queries sees this key or a later one.
  int end_key;
};

REPRISE_DEVICE QueryBlock ownQueries(const Constants& constants, int block_rows) {
  Turn turn = turnOfBlock(constants.schedule);
  uint32_t heads = constants.heads;
  uint32_t head = turn.sequence % heads;
  // The last queries see the most keys.
  int first_query = (constants.schedule.blocks_per_sequence - 1 - turn.rank) * block_rows;
  int end_query = min(first_query + block_rows, constants.queries);
  return {{constants, static_cast<int>(turn.sequence / heads), static_cast<int>(head),
           static_cast<int>(head / (heads / constants.groups))},
          first_query,
          constants.is_causal ? min(end_query, constants.keys) : constants.keys};
}

/// The work of a block that owns keys. `head` is the first of the group.
struct KeyBlock : Head {
  int end_head;
  int first_key;
  /// No earlier query sees any of its keys. A multiple of the step.
  int first_query;

  REPRISE_DEVICE Head withHead(int other) const { return {constants, batch, other, group}; }
};

REPRISE_DEVICE KeyBlock ownKeys(const Constants& constants, int block_rows, int step_rows) {
  Turn turn = turnOfBlock(constants.schedule);
  uint32_t groups = constants.groups;
  int group = turn.sequence % groups;
  int group_heads = constants.heads / groups;
  // The first keys are seen by the most queries.
  int first_key = turn.rank * block_rows;
  return {{constants, static_cast<int>(turn.sequence / groups), group * group_heads, group},
          (group + 1) * group_heads,
          first_key,
          constants.is_causal ? first_key / step_rows * step_rows : 0};
}

}  // namespace reprise::cuda::attention
