// Orders a kernel's basic blocks so that diverged lanes meet again as early as they can.
//
// A warp always runs its lowest-ranked path. If every block ranks after those that lead to it, and
// a loop's exits after its whole body, then lanes that reach a join first wait there for the
// others. The order of the text will not do, since compilers move unlikely blocks to the end.

#include <algorithm>

#include "tests/cuda/simulator/ptx/kernel.h"

namespace reprise::simulator {
namespace {

using Blocks = std::vector<uint32_t>;

/// Sorts the strongly connected components topologically (Kosaraju), and then the inside of each
/// with its header taken out.
class BlockOrder {
 public:
  explicit BlockOrder(std::vector<Blocks> successors)
      : successors_(std::move(successors)),
        predecessors_(successors_.size()),
        states_(successors_.size(), State::kOutside) {
    Blocks all;
    for (uint32_t block = 0; block < successors_.size(); ++block) {
      all.push_back(block);
      for (const uint32_t successor : successors_[block]) predecessors_[successor].push_back(block);
    }
    sort(all);
  }

  const Blocks& blocks() const { return order_; }

 private:
  enum class State { kOutside, kUnseen, kSeen };

  void sort(const Blocks& region) {
    for (const uint32_t block : region) states_[block] = State::kUnseen;
    Blocks finished;
    for (const uint32_t block : region) {
      search(block, successors_, State::kUnseen, State::kSeen, finished);
    }
    std::vector<Blocks> components;
    for (size_t i = finished.size(); i-- > 0;) {
      if (states_[finished[i]] != State::kSeen) continue;
      search(finished[i], predecessors_, State::kSeen, State::kOutside, components.emplace_back());
    }
    for (Blocks& component : components) {
      // The search began at the block through which the component is entered, and finished it last.
      order_.push_back(component.back());
      component.pop_back();
      std::ranges::sort(component);
      sort(component);
    }
  }

  void search(uint32_t block, const std::vector<Blocks>& edges, State from, State to,
              Blocks& finished) {
    if (states_[block] != from) return;
    states_[block] = to;
    for (const uint32_t next : edges[block]) search(next, edges, from, to, finished);
    finished.push_back(block);
  }

  std::vector<Blocks> successors_;
  std::vector<Blocks> predecessors_;
  std::vector<State> states_;
  Blocks order_;
};

}  // namespace

void rankInstructions(std::vector<Instruction>& code) {
  for (Instruction& instruction : code) {
    if (instruction.flow != Flow::kNext) instruction.ends_block = true;
    if (instruction.flow == Flow::kBranch && instruction.target > 0) {
      code[instruction.target - 1].ends_block = true;
    }
  }

  std::vector<uint32_t> starts = {0};
  std::vector<uint32_t> block_of(code.size());
  for (uint32_t i = 0; i < code.size(); ++i) {
    block_of[i] = starts.size() - 1;
    if (code[i].ends_block) starts.push_back(i + 1);
  }

  std::vector<Blocks> successors(starts.size() - 1);
  for (uint32_t block = 0; block < successors.size(); ++block) {
    const Instruction& last = code[starts[block + 1] - 1];
    const bool leaves = last.flow == Flow::kBranch || last.flow == Flow::kExit;
    if (last.flow == Flow::kBranch) successors[block].push_back(block_of[last.target]);
    if (!leaves || last.guard != kNoRegister) successors[block].push_back(block + 1);
  }

  const BlockOrder order(std::move(successors));
  uint32_t rank = 0;
  for (const uint32_t block : order.blocks()) {
    for (uint32_t i = starts[block]; i < starts[block + 1]; ++i) code[i].rank = rank++;
  }
}

}  // namespace reprise::simulator
