// All that any schedule can look like at the moment when one op, the pivot, first runs.
//
// Three kinds of claim describe that moment: an op is still pending, an op runs later, and a value
// is read later. Some claims imply others. An op that runs later without being pending is repeated,
// and a value that is read later although its producer does not run later is in memory. Each of
// these is of the form "a holds and b does not", so the best mix of the two is a minimum cut.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "passes/planner/bounds/max_flow.h"
#include "passes/planner/graph_index.h"

namespace reprise::planner {

using ClaimId = int;

/// The claims about a graph and their implications, which hold at every moment.
class MomentRules {
 public:
  /// `keeps_order` is as in `BoundOptions`. Refers to `index`, which must outlive it.
  MomentRules(const GraphIndex& index, bool keeps_order);

  [[nodiscard]] const GraphIndex& index() const { return *index_; }
  [[nodiscard]] int claimCount() const { return 2 * index_->opCount() + index_->valueCount(); }
  [[nodiscard]] static ClaimId isPending(OpId id) { return id; }
  [[nodiscard]] ClaimId runsLater(OpId id) const { return index_->opCount() + id; }
  [[nodiscard]] ClaimId isReadLater(ValueId value) const { return 2 * index_->opCount() + value; }

  [[nodiscard]] std::span<const ClaimId> consequences(ClaimId claim) const {
    return consequences_.of(claim);
  }
  [[nodiscard]] std::span<const ClaimId> premises(ClaimId claim) const {
    return premises_.of(claim);
  }
  [[nodiscard]] int64_t implicationCount() const { return std::ssize(premises_.targets); }

 private:
  struct Adjacency {
    void assign(int count, std::span<const std::pair<ClaimId, ClaimId>> pairs);
    [[nodiscard]] std::span<const ClaimId> of(ClaimId claim) const {
      return std::span(targets).subspan(starts[claim], starts[claim + 1] - starts[claim]);
    }

    std::vector<int> starts;
    std::vector<ClaimId> targets;
  };

  const GraphIndex* index_;
  Adjacency consequences_;
  Adjacency premises_;
};

/// The memory that a run of an op takes above the residents, whatever the schedule.
struct Footprint {
  Footprint(const GraphIndex& index, OpId id);

  /// Whether `bytes` accounts for a value, so that keeping it for later takes no more.
  [[nodiscard]] bool includes(ValueId value) const {
    return std::ranges::binary_search(values, value);
  }

  int64_t bytes = 0;
  /// Sorted.
  std::vector<ValueId> values;
};

struct Assumption {
  ClaimId claim = 0;
  bool holds = false;
};

/// One way that the moment can be.
struct Cut {
  /// Of the ops that are repeated after the moment.
  int64_t cost = 0;
  /// In memory, above the residents.
  int64_t bytes = 0;
  /// By claim.
  std::vector<bool> holds;
};

class Moment {
 public:
  /// An assumption is ignored if the pivot or those before it have settled its claim.
  Moment(const MomentRules& rules, OpId pivot, std::span<const Assumption> assumptions,
         WorkMeter& work);

  /// A lower bound on `cost + price * (bytes - footprintBytes())` over all cuts. Unless `work` is
  /// spent, `cut` attains it, up to rounding. `costs` is by op.
  int64_t minimize(std::span<const int64_t> costs, double price, WorkMeter& work);

  [[nodiscard]] int64_t footprintBytes() const { return footprint_bytes_; }
  [[nodiscard]] Cut cut(std::span<const int64_t> costs) const;
  /// By op: as much of its cost as the last bound relies on.
  [[nodiscard]] std::vector<int64_t> usedCosts() const;

 private:
  void assume(Assumption assumption);
  bool connect(ClaimId tail, ClaimId head);

  const MomentRules& rules_;
  int64_t footprint_bytes_ = 0;
  /// By claim. One that holds is the source, one that does not is the sink.
  std::vector<int> nodes_;
  /// First one arc for each of `repeatable_`, then one for each of `keepable_`, then implications.
  std::vector<FlowNetwork::Arc> arcs_;
  std::vector<OpId> repeatable_;
  std::vector<ValueId> keepable_;
  FlowNetwork network_{0, {}};
};

}  // namespace reprise::planner
