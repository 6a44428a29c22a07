// Instructions that exchange registers between lanes. The warp has gathered their members before a
// handler runs.

#include <algorithm>

#include "tests/cuda/simulator/fault.h"
#include "tests/cuda/simulator/instructions/lanewise.h"
#include "tests/cuda/simulator/ptx/decoder.h"

namespace reprise::simulator {
namespace {

enum ShuffleMode : uint32_t { kUp, kDown, kButterfly, kIndex };

/// The lane that `lane` reads, or -1 if that is out of its segment.
int shuffleSource(uint32_t mode, int lane, uint64_t operand, uint64_t control) {
  const int distance = operand & 31;
  const int segment_mask = control >> 8 & 31;
  const int segment = lane & segment_mask;
  const int bound = segment | (control & 31 & ~segment_mask);
  if (mode == kUp) return lane - distance >= bound ? lane - distance : -1;
  const int source = mode == kDown        ? lane + distance
                     : mode == kButterfly ? lane ^ distance
                                          : segment | (distance & ~segment_mask);
  return source <= bound ? source : -1;
}

void shuffle(Warp& warp, const Instruction& in, LaneMask active) {
  const Lanes values = warp[in.operands[2]];
  const Lanes members = warp[in.members];
  forEachLane(active, [&](int lane) {
    const int found =
        shuffleSource(in.mode, lane, warp[in.operands[3]][lane], warp[in.operands[4]][lane]);
    const int source = found < 0 ? lane : found;
    const LaneMask named = members[lane];
    if (!(named & active & laneBit(source)) || named != static_cast<LaneMask>(members[source])) {
      failInLane(lane, CUDA_ERROR_LAUNCH_FAILED, "bad member mask: the shuffle reads lane ", source,
                 ", which does not execute it under the mask ", hex(named));
    }
    warp[in.operands[0]][lane] = values[source];
    warp[in.operands[1]][lane] = found >= 0;
  });
}

void decodeShuffle(Decoder& d) {
  d.require({"sync", "b32"});
  const auto [value, in_range] = d.resultPair();
  Instruction& instruction = d.emit(shuffle, {value, in_range, d.source(), d.source(), d.source()});
  instruction.mode = d.takeOne({"up", "down", "bfly", "idx"});
  instruction.members = d.memberMask();
}

void vote(Warp& warp, const Instruction& in, LaneMask active) {
  const LaneMask ayes = lanesWhere(warp[in.operands[1]]);
  forEachLane(active, [&](int lane) {
    const LaneMask voters = warp[in.members][lane] & active;
    const LaneMask ballot = ayes & voters;
    const LaneMask outcomes[] = {ballot == voters, ballot != 0, ballot == voters || ballot == 0,
                                 ballot};
    warp[in.operands[0]][lane] = outcomes[in.mode];
  });
}

void decodeVote(Decoder& d) {
  d.require({"sync"});
  Instruction& instruction = d.emitOperation(vote, 1, d.takeType());
  instruction.mode = d.takeOne({"all", "any", "uni", "ballot"});
  instruction.members = d.memberMask();
}

void reduce(Warp& warp, const Instruction& in, LaneMask active) {
  const Lanes values = warp[in.operands[1]];
  const auto value_of = [&](int lane) -> int64_t { return extend(values[lane], in.type); };
  forEachLane(active, [&](int lane) {
    int64_t a = value_of(lane);
    forEachLane(warp[in.members][lane] & active & ~laneBit(lane), [&](int other) {
      const int64_t b = value_of(other);
      const int64_t outcomes[] = {a + b, std::min(a, b), std::max(a, b), a & b, a | b, a ^ b};
      a = outcomes[in.mode];
    });
    warp[in.operands[0]][lane] = a;
  });
}

void decodeReduce(Decoder& d) {
  d.require({"sync"});
  const Type type = d.takeType();
  if (type.isFloat() || type.bits != 32) d.refuse("its type");
  Instruction& instruction = d.emitOperation(reduce, 1, type);
  instruction.mode = d.takeOne({"add", "min", "max", "and", "or", "xor"});
  instruction.members = d.memberMask();
}

void activeMask(Warp& warp, const Instruction& in, LaneMask active) {
  forEachLane(active, [&](int lane) { warp[in.operands[0]][lane] = active; });
}

/// D = A B + C for A of 16 x 16 and B of 16 x 8, in the layouts of the PTX manual's "Matrix
/// Fragments for mma.m16n8k16 with floating point type". The operands are D, A, B and C.
void multiplyMatrices(Warp& warp, const Instruction& in, LaneMask active) {
  constexpr int kM = 16;
  constexpr int kN = 8;
  constexpr int kK = 16;
  if (active != kAllLanes) {
    failInLane(firstLane(active), CUDA_ERROR_LAUNCH_FAILED, "mma needs a whole warp");
  }
  const Register* d = in.operands.data();
  const Register* a = d + 4;
  const Register* b = a + 4;
  const Register* c = b + 2;

  float lhs[kM][kK];
  float rhs[kK][kN];
  float sums[kM][kN];
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const int group = lane / 4;
    const int pair = 2 * (lane % 4);
    const auto element = [&](const Register* fragment, int i) {
      return bf16ToFloat(warp[fragment[i / 2]][lane] >> 16 * (i % 2));
    };
    for (int i = 0; i < 8; ++i) {
      lhs[group + 8 * (i / 2 % 2)][pair + i % 2 + 8 * (i / 4)] = element(a, i);
    }
    for (int i = 0; i < 4; ++i) {
      rhs[pair + i % 2 + 8 * (i / 2)][group] = element(b, i);
      sums[group + 8 * (i / 2)][pair + i % 2] = fromBits<float>(warp[c[i]][lane]);
    }
  }
  for (int k = 0; k < kK; ++k) {
    for (int m = 0; m < kM; ++m) {
      for (int n = 0; n < kN; ++n) sums[m][n] += lhs[m][k] * rhs[k][n];
    }
  }
  for (int i = 0; i < 4; ++i) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      warp[d[i]][lane] = toBits(sums[lane / 4 + 8 * (i / 2)][2 * (lane % 4) + i % 2]);
    }
  }
}

void decodeMultiplyMatrices(Decoder& d) {
  d.require({"sync", "aligned", "m16n8k16", "row", "col"});
  for (const Type type : {kF32, kBf16, kBf16, kF32}) {
    if (d.takeType() != type) d.refuse("its types");
  }
  std::vector<Register> operands = d.results(4);
  for (const auto& fragment : {d.sources(4, kU32), d.sources(2, kU32), d.sources(4, kF32)}) {
    operands.insert(operands.end(), fragment.begin(), fragment.end());
  }
  d.emit(multiplyMatrices, operands).members = d.constant(kAllLanes);
}

constexpr Rule kRules[] = {
    {"shfl", decodeShuffle},
    {"vote", decodeVote},
    {"redux", decodeReduce},
    {"activemask", [](Decoder& d) { d.emitOperation(activeMask, 0, d.takeType()); }},
    {"mma", decodeMultiplyMatrices},
};

}  // namespace

std::span<const Rule> warpRules() { return kRules; }

}  // namespace reprise::simulator
