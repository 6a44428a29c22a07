#include "passes/planner/search/search_graph.h"

#include <algorithm>
#include <cassert>

namespace reprise::planner::search {
namespace {

/// What a run of every op comes to, in any unit of cost. Millions of repeats still fit in `Ticks`.
constexpr double kTicksPerPass = 0x1p40;

/// Copies `items` to the end of a pool that has room for them.
template <typename Item>
std::span<const Item> append(std::vector<Item>& pool, const std::vector<Item>& items) {
  assert(pool.size() + items.size() <= pool.capacity());
  pool.insert(pool.end(), items.begin(), items.end());
  return std::span(pool).last(items.size());
}

std::vector<int32_t> distinct(std::vector<int32_t> ids) {
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return ids;
}

std::vector<ValueId> producedAmong(const GraphIndex& index, std::vector<ValueId> values) {
  std::erase_if(values, [&](ValueId value) { return index.isResident(value); });
  return distinct(std::move(values));
}

std::vector<OpId> laterUpdates(const GraphIndex& index, OpId id) {
  std::vector<OpId> updates;
  for (const ValueId input : index.op(id).inputs) {
    const OpId update = index.updater(input);
    if (update != kNoOp && update != id) updates.push_back(update);
  }
  return distinct(std::move(updates));
}

std::vector<Overwrite> usefulOverwrites(const GraphIndex& index, OpId id) {
  std::vector<Overwrite> overwrites = index.op(id).overwrites;
  std::erase_if(overwrites, [&](const Overwrite& overwrite) {
    return index.transientBytes(overwrite.input) == 0 ||
           index.transientBytes(overwrite.output) == 0;
  });
  return overwrites;
}

int64_t leastBytes(const GraphIndex& index, const SearchOp& op) {
  int64_t bytes = op.workspace_bytes;
  for (const ValueId input : op.reads) bytes += index.transientBytes(input);
  for (const ValueId output : op.writes) {
    if (std::ranges::count(op.overwrites, output, &Overwrite::output) == 0) {
      bytes += index.transientBytes(output);
    }
  }
  return bytes;
}

/// By value: whether an update reads it, and a scalar that most updates read depends on it. An
/// update that is fused with its gradient reads activations, but no such scalar depends on those.
std::vector<bool> findClippedGradients(const GraphIndex& index) {
  constexpr int64_t kMaxScalarBytes = 8;
  std::vector<int> update_reads(index.valueCount());
  int update_count = 0;
  for (OpId id = 0; id < index.opCount(); ++id) {
    if (!index.isUpdate(id)) continue;
    ++update_count;
    for (const ValueId input : distinct(index.op(id).inputs)) ++update_reads[input];
  }
  std::vector<bool> feeds_scalar(index.valueCount());
  const auto leads_to_scalar = [&](ValueId value) {
    return feeds_scalar[value] || (2 * update_reads[value] > update_count &&
                                   index.graph().values[value].bytes <= kMaxScalarBytes);
  };
  for (OpId id = index.opCount() - 1; id >= 0; --id) {
    if (std::ranges::none_of(index.op(id).outputs, leads_to_scalar)) continue;
    for (const ValueId input : index.op(id).inputs) feeds_scalar[input] = true;
  }
  for (ValueId value = 0; value < index.valueCount(); ++value) {
    if (update_reads[value] == 0) feeds_scalar[value] = false;
  }
  return feeds_scalar;
}

double meanTransientBytes(const GraphIndex& index) {
  int64_t total_bytes = 0;
  int64_t count = 0;
  for (ValueId value = 0; value < index.valueCount(); ++value) {
    total_bytes += index.transientBytes(value);
    count += index.transientBytes(value) > 0 ? 1 : 0;
  }
  return count == 0 ? 1 : static_cast<double>(total_bytes) / static_cast<double>(count);
}

}  // namespace

SearchGraph::SearchGraph(const GraphIndex& index, const Rules& rules)
    : index_(&index),
      is_protected_(rules.evicts_gradients ? std::vector<bool>(index.valueCount())
                                           : findClippedGradients(index)),
      typical_bytes_(meanTransientBytes(index)) {
  std::vector<std::vector<OpId>> earlier_readers(index.opCount());
  size_t id_count = index.graph().results.size();
  size_t overwrite_count = 0;
  double total_cost = 0;
  for (OpId id = 0; id < index.opCount(); ++id) {
    const Op& op = index.op(id);
    for (const OpId update : laterUpdates(index, id)) earlier_readers[update].push_back(id);
    // An input is listed as a read, or else at both ends of its tie to an update.
    id_count += 2 * op.inputs.size() + op.outputs.size();
    overwrite_count += op.overwrites.size();
    total_cost += op.cost;
  }
  ids_.reserve(id_count);
  overwrites_.reserve(overwrite_count);

  for (OpId id = 0; id < index.opCount(); ++id) {
    const Op& op = index.op(id);
    const double share = total_cost > 0 ? op.cost / total_cost : 0;
    ops_.push_back({.reads = append(ids_, producedAmong(index, op.inputs)),
                    .writes = append(ids_, op.outputs),
                    .later_updates = append(ids_, laterUpdates(index, id)),
                    .earlier_readers = append(ids_, earlier_readers[id]),
                    .overwrites = append(overwrites_, usefulOverwrites(index, id)),
                    .ticks = 1 + static_cast<Ticks>(share * kTicksPerPass),
                    .workspace_bytes = index.workspaceBytes(id),
                    .once = op.once,
                    .is_pinned = rules.keeps_order && !index.isUpdate(id)});
    for (const ValueId output : op.outputs) ops_.back().output_bytes += bytes(output);
    base_ticks_ += ops_.back().ticks;
    least_peak_bytes_ = std::max(least_peak_bytes_, leastBytes(index, ops_.back()));
  }
  ops_.push_back({.reads = append(ids_, producedAmong(index, index.graph().results)),
                  .once = true,
                  .is_pinned = true});
  least_peak_bytes_ = std::max(least_peak_bytes_, leastBytes(index, ops_.back()));
  for (ValueId value = 0; value < index.valueCount(); ++value) {
    if (bytes(value) > 0) bulky_values_.push_back(value);
  }
}

}  // namespace reprise::planner::search
