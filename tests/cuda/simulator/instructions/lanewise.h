// Makes a handler from a function of one lane's values.
#pragma once

#include <bit>
#include <functional>
#include <type_traits>
#include <utility>

#include "tests/cuda/simulator/machine/warp.h"

namespace reprise::simulator {

template <typename Value>
Value fromBits(uint64_t bits) {
  if constexpr (std::is_same_v<Value, float>) {
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  } else if constexpr (std::is_same_v<Value, double>) {
    return std::bit_cast<double>(bits);
  } else if constexpr (std::is_same_v<Value, bool>) {
    return bits & 1;
  } else {
    return static_cast<Value>(bits);
  }
}

template <typename Value>
uint64_t toBits(Value value) {
  if constexpr (std::is_same_v<Value, float>) {
    return std::bit_cast<uint32_t>(value);
  } else if constexpr (std::is_same_v<Value, double>) {
    return std::bit_cast<uint64_t>(value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

/// Sets the first operand to a function of the others, read as `Sources`. The function
/// runs for inactive lanes too, which lets the loop vectorize,
/// so it must be defined for all inputs.
template <typename Function, typename... Sources>
void forAllLanes(Warp& warp, const Instruction& instruction, LaneMask active) {
  [&]<size_t... Index>(std::index_sequence<Index...>) {
    const Lanes* const sources[] = {&warp[instruction.operands[1 + Index]]...};
    Lanes results;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      if constexpr (requires { requires Function::kTakesInstruction; }) {
        results[lane] =
            toBits(Function()(instruction, fromBits<Sources>((*sources[Index])[lane])...));
      } else {
        results[lane] = toBits(Function()(fromBits<Sources>((*sources[Index])[lane])...));
      }
    }
    warp.assign(instruction.operands[0], results, active);
  }(std::index_sequence_for<Sources...>());
}

template <typename... Sources, typename Function>
constexpr Handler lanewise(Function) {
  return forAllLanes<Function, Sources...>;
}

template <typename Function>
struct WithInstruction : Function {
  static constexpr bool kTakesInstruction = true;
};

/// For a function whose first argument is the instruction.
template <typename... Sources, typename Function>
constexpr Handler lanewiseWithInstruction(Function) {
  return forAllLanes<WithInstruction<Function>, Sources...>;
}

constexpr Handler kCopy = lanewise<uint64_t>(std::identity());
constexpr Handler kAdd = lanewise<uint64_t, uint64_t>(std::plus());

}  // namespace reprise::simulator
