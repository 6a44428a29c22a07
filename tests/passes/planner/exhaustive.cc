#include "tests/passes/planner/exhaustive.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <queue>
#include <span>
#include <stdexcept>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "passes/planner/graph_index.h"
#include "passes/planner/validate.h"

namespace reprise::planner {
namespace {

/// A set of ops, or of values.
using Set = uint64_t;
constexpr int kMaxOps = 16;
constexpr int kMaxValues = 64 - kMaxOps;

constexpr Set only(int member) { return Set{1} << member; }

struct OpSets {
  /// Transient values only.
  Set inputs = 0;
  Set outputs = 0;
  /// The ops that must have run before this one.
  Set after = 0;
  /// The ops after which this one can run no more.
  Set barred_by = 0;
};

/// Dijkstra's search. A state is the set of ops that have run, and the set of values in memory.
class Search {
 public:
  enum class Goal { kCost, kMemory };

  Search(const Graph& graph, int64_t budget_bytes, bool keeps_order, Goal goal)
      : index_(graph), budget_bytes_(budget_bytes), goal_(goal), ops_(graph.ops.size()) {
    if (index_.opCount() > kMaxOps || index_.valueCount() > kMaxValues) {
      throw std::length_error("the graph is too large for an exhaustive search");
    }
    for (OpId id = 0; id < index_.opCount(); ++id) describeOp(id);
    if (keeps_order) chainOps();
    results_ = transients(graph.results);
  }

  std::optional<Optimum> run() {
    if (index_.residentBytes() > budget_bytes_) return std::nullopt;
    offer({.peak_bytes = index_.residentBytes()});
    while (!queue_.empty()) {
      const int id = std::get<2>(queue_.top());
      queue_.pop();
      const Node node = nodes_[id];
      if (best_[node.key()] != id) continue;
      if (std::popcount(node.done) == index_.opCount() && (results_ & ~node.live) == 0) {
        return trace(id);
      }
      for (OpId op = 0; op < index_.opCount(); ++op) expand(node, id, op);
    }
    return std::nullopt;
  }

 private:
  struct Node {
    Set key() const { return live << kMaxOps | done; }

    Set done = 0;
    Set live = 0;
    double extra_cost = 0;
    int64_t peak_bytes = 0;
    int parent = -1;
    OpId op = kNoOp;
  };

  Set transients(const std::vector<ValueId>& values) const {
    Set set = 0;
    for (const ValueId value : values) set |= index_.isTransient(value) ? only(value) : 0;
    return set;
  }

  void describeOp(OpId id) {
    const Op& op = index_.op(id);
    ops_[id].inputs = transients(op.inputs);
    ops_[id].outputs = transients(op.outputs);
    if (op.once) ops_[id].barred_by |= only(id);
    for (const ValueId input : op.inputs) {
      if (!index_.isResident(input)) ops_[id].after |= only(index_.producer(input));
      if (const OpId updater = index_.updater(input); updater != kNoOp && updater != id) {
        ops_[updater].after |= only(id);
        ops_[id].barred_by |= only(updater);
      }
    }
  }

  void chainOps() {
    Set exempt = 0;
    for (OpId id = 0; id < index_.opCount(); ++id) {
      if (index_.isUpdate(id) || (ops_[id].after & exempt) != 0) {
        exempt |= only(id);
      } else {
        ops_[id].after |= (only(id) - 1) & ~exempt;
      }
    }
  }

  /// A copy dies at a step that reads or writes it, so each step chooses which of those to drop.
  void expand(const Node& node, int node_id, OpId id) {
    const OpSets& op = ops_[id];
    const bool has_run = (node.done & only(id)) != 0;
    if ((op.inputs & ~node.live) != 0 || (op.after & ~node.done) != 0 ||
        (op.barred_by & node.done) != 0 || (has_run && (op.outputs & ~node.live) == 0)) {
      return;
    }
    const Set present = node.live | op.outputs;
    int64_t bytes = index_.residentBytes() + index_.workspaceBytes(id);
    for (Set rest = present; rest != 0; rest &= rest - 1) {
      bytes += index_.transientBytes(std::countr_zero(rest));
    }
    const Set touched = op.inputs | op.outputs;
    for (Set dropped = touched;; dropped = (dropped - 1) & touched) {
      const int64_t step_bytes =
          bytes - sharedBytes(index_.op(id).overwrites, (dropped & op.inputs) | op.outputs);
      if (step_bytes <= budget_bytes_) {
        offer({.done = node.done | only(id),
               .live = present & ~dropped,
               .extra_cost = node.extra_cost + (has_run ? index_.op(id).cost : 0),
               .peak_bytes = std::max(node.peak_bytes, step_bytes),
               .parent = node_id,
               .op = id});
      }
      if (dropped == 0) break;
    }
  }

  /// The most that pairs of values can share, if each of `unpaired` takes part in at most one.
  int64_t sharedBytes(std::span<const Overwrite> overwrites, Set unpaired) const {
    if (overwrites.empty()) return 0;
    const int64_t without_bytes = sharedBytes(overwrites.subspan(1), unpaired);
    const Set pair = only(overwrites[0].input) | only(overwrites[0].output);
    if ((pair & ~unpaired) != 0) return without_bytes;
    return std::max(without_bytes, index_.transientBytes(overwrites[0].input) +
                                       sharedBytes(overwrites.subspan(1), unpaired & ~pair));
  }

  double distance(const Node& node) const {
    return goal_ == Goal::kCost ? node.extra_cost : static_cast<double>(node.peak_bytes);
  }

  void offer(const Node& node) {
    const int id = static_cast<int>(nodes_.size());
    const auto [known, is_new] = best_.try_emplace(node.key(), id);
    if (!is_new && distance(nodes_[known->second]) <= distance(node)) return;
    known->second = id;
    nodes_.push_back(node);
    // Among equals, the state that is furthest along goes first.
    queue_.emplace(-distance(node), std::popcount(node.done), id);
  }

  Optimum trace(int id) const {
    Optimum optimum = {.peak_bytes = nodes_[id].peak_bytes};
    for (; nodes_[id].parent >= 0; id = nodes_[id].parent) {
      optimum.schedule.push_back(nodes_[id].op);
    }
    std::ranges::reverse(optimum.schedule);
    optimum.cost = index_.cost(optimum.schedule);
    return optimum;
  }

  GraphIndex index_;
  int64_t budget_bytes_;
  Goal goal_;
  std::vector<OpSets> ops_;
  Set results_ = 0;
  std::vector<Node> nodes_;
  std::unordered_map<Set, int> best_;
  std::priority_queue<std::tuple<double, int, int>> queue_;
};

constexpr std::array<int64_t, 8> kSizesBytes = {0, 8, 24, 24, 40, 64, 64, 100};
constexpr std::array<double, 6> kCosts = {0, 0.3, 1, 1, 3.7, 9};

ValueId addValue(Graph& graph, int64_t bytes) {
  graph.values.push_back({bytes});
  return static_cast<ValueId>(graph.values.size()) - 1;
}

/// Adds an op that reads `inputs`, and returns its first output.
ValueId addOp(Graph& graph, Random& random, const std::vector<ValueId>& inputs) {
  Op op = {.cost = random.pick(kCosts),
           .inputs = inputs,
           .workspace_bytes = random.oneIn(4) ? random.pick(kSizesBytes) : 0,
           .once = random.oneIn(12)};
  for (int i = random.oneIn(5) ? 2 : 1; i > 0; --i) {
    const ValueId output = op.outputs.emplace_back(addValue(graph, random.pick(kSizesBytes)));
    for (const ValueId input : inputs) {
      if (graph.values[input].bytes == graph.values[output].bytes && !random.oneIn(3)) {
        op.overwrites.push_back({output, input});
      }
    }
  }
  return graph.ops.emplace_back(op).outputs[0];
}

/// A forward pass and its mirror image, with stray reads, branches and updates of the weights.
Graph draftTinyGraph(Random& random) {
  Graph graph = {.alignment_bytes = random.oneIn(3) ? 16 : 1};
  const auto any_value = [&] { return random.below(graph.values.size()); };
  std::vector<ValueId> activations = {addValue(graph, 8)};
  std::vector<ValueId> weights;
  for (int layers = 3 + random.below(3); layers > 0; --layers) {
    weights.push_back(addValue(graph, 8));
    std::vector<ValueId> inputs = {random.oneIn(6) ? any_value() : activations.back(),
                                   weights.back()};
    if (random.oneIn(4)) inputs.push_back(any_value());
    activations.push_back(addOp(graph, random, inputs));
  }
  ValueId gradient = activations.back();
  for (; !weights.empty(); weights.pop_back()) {
    activations.pop_back();
    std::vector<ValueId> inputs = {gradient, random.oneIn(6) ? any_value() : activations.back()};
    if (random.oneIn(3)) inputs.push_back(any_value());
    if (const ValueId output = addOp(graph, random, inputs); !random.oneIn(6)) gradient = output;
    if (random.oneIn(5)) {
      const ValueId weight = random.oneIn(3) ? random.pick(weights) : weights.back();
      const ValueId updated = addValue(graph, graph.values[weight].bytes);
      graph.ops.push_back({.cost = 1,
                           .inputs = {updated - 1, weight},
                           .outputs = {updated},
                           .once = true,
                           .overwrites = {{updated, weight, true}}});
    }
  }
  for (int i = random.below(3); i > 0; --i) graph.results.push_back(any_value());
  return graph;
}

}  // namespace

std::optional<Optimum> cheapestSchedule(const Graph& graph, int64_t budget_bytes,
                                        bool keeps_order) {
  return Search(graph, budget_bytes, keeps_order, Search::Goal::kCost).run();
}

Optimum smallestSchedule(const Graph& graph, bool keeps_order) {
  constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();
  return Search(graph, kNoLimit, keeps_order, Search::Goal::kMemory).run().value();
}

Graph tinyGraph(Random& random) {
  const bool is_shapeless = random.oneIn(4);
  while (true) {
    Graph graph = is_shapeless ? randomGraph(random) : draftTinyGraph(random);
    // Without a backbone, many more orders are possible.
    const size_t most_ops = is_shapeless ? 7 : 12;
    if (graph.ops.size() >= 5 && graph.ops.size() <= most_ops && validate(graph).ok()) return graph;
  }
}

}  // namespace reprise::planner
