// `setp`, which integers and floats share.
#pragma once

#include <functional>

#include "tests/cuda/simulator/ptx/decoder.h"

namespace reprise::simulator {

/// The outcomes of a comparison. An instruction's mode holds those for which it is true.
enum Outcome : uint32_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

constexpr auto kCompare = [](const Instruction& instruction, auto a, auto b) {
  const uint32_t outcome = a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
  return (instruction.mode & outcome) != 0;
};

/// Takes the operator, any Boolean operation and the operands. `source` takes one that is compared,
/// and `compare` sets bit i of its result from element i.
void decodeSetp(Decoder& d, Type type, Handler compare, const std::function<Register()>& source);

}  // namespace reprise::simulator
