// Branches, exits and barriers. The warp itself carries out all that change the flow.

#include "tests/cuda/simulator/fault.h"
#include "tests/cuda/simulator/instructions/lanewise.h"
#include "tests/cuda/simulator/ptx/decoder.h"

namespace reprise::simulator {
namespace {

Instruction& emitBranch(Decoder& d, uint32_t statement) {
  Instruction& branch = d.emit(nullptr);
  branch.flow = Flow::kBranch;
  branch.target = statement;
  return branch;
}

void branch(Decoder& d) {
  d.take("uni");
  emitBranch(d, d.label());
}

/// Becomes a chain of comparisons and branches.
void branchByIndex(Decoder& d) {
  d.require({"idx"});
  d.take("uni");
  const Register index = d.source();
  const Register matches = d.temporary();
  uint32_t position = 0;
  for (const uint32_t target : d.branchTable()) {
    const Handler equals = lanewise<uint32_t, uint32_t>(std::equal_to());
    if (d.emit(equals, {matches, index, d.constant(position++)}).guard != kNoRegister) {
      d.refuse("its guard");
    }
    emitBranch(d, target).guard = matches;
  }
  d.emit([](Warp&, const Instruction&, LaneMask active) {
    failInLane(firstLane(active), CUDA_ERROR_INVALID_PC, "index beyond the table of branches");
  });
}

void leave(Decoder& d) {
  d.take("uni");
  d.emit(nullptr).flow = Flow::kExit;
}

void trap(Warp&, const Instruction&, LaneMask active) {
  failInLane(firstLane(active), CUDA_ERROR_LAUNCH_FAILED, "trap");
}

void synchronizeWarp(Warp& warp, const Instruction& in, LaneMask active) {
  warp.block().shared.synchronizeWarp(warp.index(), warp[in.members], active);
}

void barrier(Decoder& d) {
  d.require({"sync"});
  if (d.take("warp")) {
    d.emit(synchronizeWarp).members = d.memberMask();
    return;
  }
  d.take("cta");
  d.take("aligned");
  // All warps must wait at the same instruction, so the barrier's number adds nothing.
  d.immediate();
  if (d.hasOperand()) d.refuse("a barrier for part of a block");
  Instruction& wait = d.emit(nullptr);
  wait.flow = Flow::kBarrier;
  wait.members = d.constant(kAllLanes);
}

constexpr Rule kRules[] = {
    {"bra", branch},
    {"brx", branchByIndex},
    {"ret", leave},
    {"exit", leave},
    {"trap", [](Decoder& d) { d.emit(trap); }},
    {"bar", barrier},
    {"barrier", barrier},
};

}  // namespace

std::span<const Rule> controlRules() { return kRules; }

}  // namespace reprise::simulator
