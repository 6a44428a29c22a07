// Makes a handler for any floating-point type from a function that is generic over float and
// double.
#pragma once

#include "tests/cuda/simulator/instructions/lanewise.h"

namespace reprise::simulator {

/// Applies `Function` to each element of the instruction's type. Halves are computed in double,
/// which is wide enough that rounding twice does no harm.
template <typename Function>
struct OnElements {
  static constexpr bool kTakesInstruction = true;

  uint64_t operator()(const Instruction& instruction, auto... packed) const {
    const Type type = instruction.type;
    uint64_t result = 0;
    for (int shift = 0; shift < type.bits * type.elements; shift += type.bits) {
      const uint64_t element = type.bits == 32
                                   ? toBits(Function()(fromBits<float>(packed >> shift)...))
                                   : narrow(Function()(widen(packed >> shift, type)...), type);
      result |= element << shift;
    }
    return result;
  }
};

template <typename Value, size_t>
using Repeat = Value;

/// The instruction must hold `type`.
template <size_t Arity, typename Function>
Handler elementwise(Type type, Function) {
  return [&]<size_t... Index>(std::index_sequence<Index...>) -> Handler {
    if (type == kF32) return forAllLanes<Function, Repeat<float, Index>...>;
    if (type == kF64) return forAllLanes<Function, Repeat<double, Index>...>;
    return forAllLanes<OnElements<Function>, Repeat<uint64_t, Index>...>;
  }(std::make_index_sequence<Arity>());
}

}  // namespace reprise::simulator
