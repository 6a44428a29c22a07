// A kernel decoded for execution.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "tests/cuda/simulator/machine/device.h"
#include "tests/cuda/simulator/ptx/numbers.h"
#include "tests/cuda/simulator/ptx/types.h"

namespace reprise::simulator {

class Warp;
struct Instruction;

/// A bit for each lane of a warp.
using LaneMask = uint32_t;
constexpr LaneMask kAllLanes = ~LaneMask{0};

/// An index into a warp's registers. Immediates and addresses of variables get registers too, so
/// that instructions know one kind of operand.
using Register = uint32_t;
constexpr Register kNoRegister = ~Register{0};

/// The registers that every kernel starts with. Indices and sizes take three, for x, y and z.
enum FixedRegister : Register {
  kSink = 0,  // `_`
  kThreadIndex = 1,
  kBlockSize = 4,
  kBlockIndex = 7,
  kGridSize = 10,
  kLaneIndex = 13,
  kWarpIndex = 14,
  kLaneMaskEq = 15,
  kLaneMaskLt = 16,
  kLaneMaskLe = 17,
  kLaneMaskGt = 18,
  kLaneMaskGe = 19,
  kDynamicSharedBytes = 20,
  kFixedRegisters = 21,
};

/// Executes an instruction for the `active` lanes, of which there is at least one.
using Handler = void (*)(Warp& warp, const Instruction& instruction, LaneMask active);

enum class Flow : uint8_t { kNext, kBranch, kExit, kBarrier };

struct Instruction {
  Handler handler = nullptr;
  Register guard = kNoRegister;
  /// Holds the mask of the lanes that must execute this instruction together.
  Register members = kNoRegister;
  bool guard_negated = false;
  Flow flow = Flow::kNext;
  bool ends_block = false;

  // The handler decides what these mean.
  Space space = Space::kGeneric;
  Rounding rounding = Rounding::kNearest;
  Type type;
  Type source_type;
  uint32_t mode = 0;
  /// Results first. `mma` has the most.
  std::array<Register, 14> operands{};
  std::array<int64_t, 2> offsets{};

  /// The index of the instruction that a branch leads to.
  uint32_t target = 0;
  /// Among a warp's diverged paths, the one with the lowest rank runs first.
  uint32_t rank = 0;
  uint32_t line = 0;
};

struct Kernel {
  struct Parameter {
    uint32_t offset_bytes;
    uint32_t bytes;
  };
  struct Constant {
    Register where;
    uint64_t value;
  };

  std::string name;
  std::vector<Instruction> code;
  uint32_t registers = kFixedRegisters;
  std::vector<Constant> constants;
  std::vector<Parameter> parameters;
  uint32_t parameter_bytes = 0;
  uint32_t local_bytes = 0;
  /// Including the padding before dynamic shared memory.
  uint32_t static_shared_bytes = 0;
  /// The narrowest access that may reach shared memory, at which races are tracked.
  uint32_t shared_grain_bytes = 16;
  uint32_t max_threads = kMaxBlockThreads;
  /// Zeros if any block will do.
  Dim3 required_block{};
};

/// Sets `ends_block` and `rank`.
void rankInstructions(std::vector<Instruction>& code);

}  // namespace reprise::simulator
