#include "passes/planner/bounds/moment.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace reprise::planner {
namespace {

constexpr int kOpen = -1;

}  // namespace

MomentRules::MomentRules(const GraphIndex& index, bool keeps_order) : index_(&index) {
  std::vector<std::pair<ClaimId, ClaimId>> implications;
  std::vector<bool> awaits_update(index.opCount());
  OpId previous = kNoOp;
  for (OpId id = 0; id < index.opCount(); ++id) {
    implications.emplace_back(isPending(id), runsLater(id));
    if (index.op(id).once) implications.emplace_back(runsLater(id), isPending(id));
    awaits_update[id] = index.isUpdate(id);
    for (const ValueId input : index.op(id).inputs) {
      if (index.transientBytes(input) > 0) {
        implications.emplace_back(runsLater(id), isReadLater(input));
      }
      if (const OpId producer = index.producer(input); producer != kNoOp) {
        implications.emplace_back(isPending(producer), isPending(id));
        if (awaits_update[producer]) awaits_update[id] = true;
      } else if (const OpId updater = index.updater(input); updater != kNoOp && updater != id) {
        implications.emplace_back(runsLater(id), isPending(updater));
      }
    }
    if (keeps_order && !awaits_update[id]) {
      if (previous != kNoOp) implications.emplace_back(isPending(previous), isPending(id));
      previous = id;
    }
  }
  consequences_.assign(claimCount(), implications);
  for (auto& [premise, consequence] : implications) std::swap(premise, consequence);
  premises_.assign(claimCount(), implications);
}

void MomentRules::Adjacency::assign(int count, std::span<const std::pair<ClaimId, ClaimId>> pairs) {
  starts.assign(count + 1, 0);
  for (const auto& [from, to] : pairs) ++starts[from];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  targets.resize(pairs.size());
  for (const auto& [from, to] : pairs) targets[--starts[from]] = to;
}

Footprint::Footprint(const GraphIndex& index, OpId id) {
  const Op& op = index.op(id);
  struct Sharing {
    std::set<ValueId> inputs;
    std::set<ValueId> outputs;
  };
  std::map<int64_t, Sharing> sharing_by_size;
  for (const auto& [output, input, required] : op.overwrites) {
    if (!index.isTransient(input) || !index.isTransient(output)) continue;
    Sharing& sharing = sharing_by_size[index.transientBytes(input)];
    sharing.inputs.insert(input);
    sharing.outputs.insert(output);
  }

  std::set<ValueId> touched(op.inputs.begin(), op.inputs.end());
  touched.insert(op.outputs.begin(), op.outputs.end());
  bytes = index.workspaceBytes(id);
  for (const auto& [size_bytes, sharing] : sharing_by_size) {
    if (sharing.inputs.size() > sharing.outputs.size()) {
      bytes -= size_bytes * std::ssize(sharing.outputs);
    } else {
      // Each of these may be overwritten, so it takes room of its own only if it is kept.
      for (const ValueId input : sharing.inputs) touched.erase(input);
    }
  }
  values.assign(touched.begin(), touched.end());
  for (const ValueId value : values) bytes += index.transientBytes(value);
}

Moment::Moment(const MomentRules& rules, OpId pivot, std::span<const Assumption> assumptions,
               WorkMeter& work)
    : rules_(rules), nodes_(rules.claimCount(), kOpen) {
  const GraphIndex& index = rules.index();
  // The pivot has not finished, so what follows from its being pending holds, with one exception:
  // its outputs are at hand, so nothing gains from running it again.
  for (const ClaimId claim : rules.consequences(MomentRules::isPending(pivot))) {
    if (claim != rules.runsLater(pivot)) assume({claim, true});
  }
  for (const ClaimId claim : rules.consequences(rules.runsLater(pivot))) {
    if (claim < index.opCount() && claim != MomentRules::isPending(pivot)) assume({claim, true});
  }
  assume({rules.runsLater(pivot), false});
  for (const ValueId result : index.graph().results) assume({rules.isReadLater(result), true});
  for (const Assumption& assumption : assumptions) assume(assumption);

  int node_count = FlowNetwork::kSink + 1;
  for (int& node : nodes_) {
    if (node == kOpen) node = node_count++;
  }
  for (OpId id = 0; id < index.opCount(); ++id) {
    if (connect(rules.runsLater(id), MomentRules::isPending(id))) repeatable_.push_back(id);
  }
  const Footprint footprint(index, pivot);
  footprint_bytes_ = footprint.bytes;
  for (ValueId value = 0; value < index.valueCount(); ++value) {
    if (index.transientBytes(value) > 0 && !footprint.includes(value) &&
        connect(rules.isReadLater(value), rules.runsLater(index.producer(value)))) {
      keepable_.push_back(value);
    }
  }
  for (ClaimId claim = 0; claim < rules.claimCount(); ++claim) {
    if (nodes_[claim] <= FlowNetwork::kSink) continue;
    for (const ClaimId consequence : rules.consequences(claim)) connect(claim, consequence);
  }
  network_ = FlowNetwork(node_count, arcs_);
  work.charge(2 * (rules.claimCount() + rules.implicationCount() + std::ssize(arcs_)));
}

/// Settles a claim, and all that follows.
void Moment::assume(Assumption assumption) {
  if (nodes_[assumption.claim] != kOpen) return;
  const int node = assumption.holds ? FlowNetwork::kSource : FlowNetwork::kSink;
  nodes_[assumption.claim] = node;
  for (std::vector<ClaimId> settled = {assumption.claim}; !settled.empty();) {
    const ClaimId claim = settled.back();
    settled.pop_back();
    for (const ClaimId next :
         assumption.holds ? rules_.consequences(claim) : rules_.premises(claim)) {
      if (nodes_[next] != kOpen) continue;
      nodes_[next] = node;
      settled.push_back(next);
    }
  }
}

/// Adds the arc that is cut if `tail` holds and `head` does not, unless that cannot be.
bool Moment::connect(ClaimId tail, ClaimId head) {
  if (nodes_[tail] == FlowNetwork::kSink || nodes_[head] == FlowNetwork::kSource) return false;
  arcs_.push_back({.tail = nodes_[tail], .head = nodes_[head]});
  return true;
}

int64_t Moment::minimize(std::span<const int64_t> costs, double price, WorkMeter& work) {
  int arc = 0;
  for (const OpId id : repeatable_) network_.setCapacity(arc++, costs[id]);
  for (const ValueId value : keepable_) {
    const auto bytes = static_cast<double>(rules_.index().transientBytes(value));
    network_.setCapacity(arc++, static_cast<int64_t>(price * bytes));
  }
  while (arc < std::ssize(arcs_)) network_.setCapacity(arc++, FlowNetwork::kUnlimited);
  work.charge(std::ssize(arcs_) + std::ssize(nodes_));
  return network_.maximize(work);
}

Cut Moment::cut(std::span<const int64_t> costs) const {
  const auto is_cut = [&](const FlowNetwork::Arc& arc) {
    return network_.isOnSourceSide(arc.tail) && !network_.isOnSourceSide(arc.head);
  };
  Cut cut = {.bytes = footprint_bytes_, .holds = std::vector<bool>(nodes_.size())};
  auto arc = arcs_.begin();
  for (const OpId id : repeatable_) cut.cost += is_cut(*arc++) ? costs[id] : 0;
  for (const ValueId value : keepable_) {
    cut.bytes += is_cut(*arc++) ? rules_.index().transientBytes(value) : 0;
  }
  for (ClaimId claim = 0; claim < std::ssize(nodes_); ++claim) {
    cut.holds[claim] = network_.isOnSourceSide(nodes_[claim]);
  }
  return cut;
}

std::vector<int64_t> Moment::usedCosts() const {
  std::vector<int64_t> used(rules_.index().opCount());
  for (int arc = 0; arc < std::ssize(repeatable_); ++arc) {
    used[repeatable_[arc]] = network_.flow(arc);
  }
  return used;
}

}  // namespace reprise::planner
