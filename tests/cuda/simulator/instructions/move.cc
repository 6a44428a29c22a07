// Moves, selection and conversion between types.

#include <algorithm>
#include <cmath>

#include "tests/cuda/simulator/instructions/float_modifiers.h"
#include "tests/cuda/simulator/instructions/lanewise.h"

namespace reprise::simulator {
namespace {

using U64 = uint64_t;

void emitPack(Decoder& d, Register result, std::vector<Register> parts, uint32_t bits) {
  constexpr Handler kPack = lanewiseWithInstruction<U64, U64, U64, U64>(
      [](const Instruction& in, U64 a, U64 b, U64 c, U64 e) {
        const auto join = [&](U64 low, U64 high) {
          return lowBits(low, in.mode) | high << in.mode;
        };
        return join(a, join(b, join(c, e)));
      });
  const uint32_t part_bits = bits / parts.size();
  parts.resize(4, d.constant(0));
  d.emit(kPack, {result, parts[0], parts[1], parts[2], parts[3]}).mode = part_bits;
}

void emitUnpack(Decoder& d, std::span<const Register> parts, Register source, uint32_t bits) {
  constexpr Handler kShift =
      lanewiseWithInstruction<U64>([](const Instruction& in, U64 a) { return a >> in.mode; });
  for (size_t i = 0; i < parts.size(); ++i) {
    d.emit(kShift, {parts[i], source}).mode = i * bits / parts.size();
  }
}

/// A register of 128 bits is two of 64.
void move128(Decoder& d) {
  const auto halves = [](Register whole) { return std::vector{whole, whole + 1}; };
  const std::vector<Register> to = d.atVector() ? d.results(2) : halves(d.result());
  const std::vector<Register> from = d.atVector() ? d.sources(2, kU64) : halves(d.source());
  for (int half = 0; half < 2; ++half) d.emit(kCopy, {to[half], from[half]});
}

void move(Decoder& d) {
  const Type type = d.takeType();
  if (type.bits == 128) {
    move128(d);
    return;
  }
  const std::vector<Register> results = d.results(0);
  const std::vector<Register> sources = d.sources(results.size() > 1 ? 1 : 0, type);
  const size_t parts = std::max(results.size(), sources.size());
  if (parts == 3 || parts > 4) d.refuse("the length of its vector");
  if (results.size() > 1) {
    emitUnpack(d, results, sources[0], 8 * type.bytes());
  } else if (sources.size() > 1) {
    emitPack(d, results[0], sources, 8 * type.bytes());
  } else {
    d.emit(kCopy, {results[0], sources[0]});
  }
}

U64 clampToInteger(__int128_t value, Type type) {
  const __int128_t span = __int128_t{1} << type.bits;
  const __int128_t lowest = type.isSigned() ? -span / 2 : 0;
  return static_cast<U64>(std::clamp(value, lowest, lowest + span - 1));
}

__int128_t integerValue(U64 bits, Type type) {
  const U64 value = extend(bits, type);
  return type.isSigned() ? __int128_t{static_cast<int64_t>(value)} : __int128_t{value};
}

U64 integerToFloat(const Instruction& in, U64 bits) {
  const __int128_t value = integerValue(bits, in.source_type);
  auto magnitude = static_cast<U64>(value < 0 ? -value : value);
  if (in.type.bits == 64) {
    // The host rounds this sum of two exact parts once, in the mode that the decoder has set.
    const auto high = static_cast<double>(static_cast<int64_t>(value >> 32));
    return value == 0 ? 0 : toBits(high * 0x1p32 + static_cast<uint32_t>(value));
  }
  // Folding the bits that a double lacks into a sticky one leaves a single rounding.
  if (magnitude >> 53 != 0 && lowBits(magnitude, 11) != 0) magnitude = (magnitude >> 11 | 1) << 11;
  const auto exact = static_cast<double>(magnitude);
  return narrow(value < 0 ? -exact : exact, in.type, in.rounding);
}

U64 floatToInteger(const Instruction& in, U64 bits) {
  const double value = roundToIntegral(widen(bits, in.source_type), in.rounding);
  if (std::isnan(value)) {
    const bool is_wide = in.source_type.bits == 64 || in.type.bits == 64;
    return is_wide ? extend(U64{1} << (in.type.bits - 1), in.type) : 0;
  }
  return clampToInteger(static_cast<__int128_t>(std::clamp(value, -0x1p65, 0x1p65)), in.type);
}

template <U64 (*Convert)(const Instruction&, U64)>
constexpr Handler kConversion =
    lanewiseWithInstruction<U64>([](const Instruction& in, U64 a) { return Convert(in, a); });

U64 wrapInteger(const Instruction& in, U64 a) { return extend(extend(a, in.source_type), in.type); }

U64 saturateInteger(const Instruction& in, U64 a) {
  return clampToInteger(integerValue(a, in.source_type), in.type);
}

U64 floatToFloat(const Instruction& in, U64 a) {
  return narrow(widen(a, in.source_type), in.type, in.rounding);
}

U64 floatToIntegralFloat(const Instruction& in, U64 a) {
  return narrow(roundToIntegral(widen(a, in.source_type), in.rounding), in.type);
}

Handler betweenFloats(Type to, Type from, Rounding rounding) {
  // These two are in the inner loop of every bf16 kernel.
  if (to == kF32 && from == kBf16)
    return lanewise<uint16_t>([](uint16_t a) { return bf16ToFloat(a); });
  if (to == kBf16 && from == kF32 && rounding == Rounding::kNearest) {
    return lanewise<float>([](float a) { return floatToBf16(a); });
  }
  return kConversion<floatToFloat>;
}

void convert(Decoder& d) {
  const Type to = d.takeType();
  const Type from = d.takeType();
  const Type element{to.kind, to.bits};
  const std::optional<uint32_t> integral = d.takeAny({"rni", "rzi", "rmi", "rpi"});
  const Rounding rounding =
      integral ? static_cast<Rounding>(*integral) : d.takeRounding().value_or(Rounding::kNearest);
  FloatModifiers modifiers(d);

  Handler handler = nullptr;
  if (from.isFloat() && to.isFloat()) {
    handler = integral ? kConversion<floatToIntegralFloat> : betweenFloats(element, from, rounding);
  } else if (from.isFloat()) {
    if (!integral) d.refuse("expected a modifier such as .rzi");
    handler = kConversion<floatToInteger>;
  } else if (to.isFloat()) {
    handler = kConversion<integerToFloat>;
  } else {
    handler = modifiers.saturates() ? kConversion<saturateInteger> : kConversion<wrapInteger>;
  }

  const Register result = d.result();
  const bool host_rounds = to == kF64 && !from.isFloat();
  // The first source of a packed conversion goes to the upper half.
  std::vector<Register> parts(to.elements, result);
  for (size_t i = parts.size(); i-- > 0;) {
    if (parts.size() > 1) parts[i] = d.temporary();
    const Register source = modifiers.sourceOfConversion(from);
    emitRounded(d, host_rounds ? rounding : Rounding::kNearest, [&] {
      Instruction& conversion = d.emit(handler, {parts[i], source});
      conversion.type = element;
      conversion.source_type = from;
      conversion.rounding = rounding;
    });
  }
  if (parts.size() > 1) emitPack(d, result, parts, 8 * to.bytes());
  if (to.isFloat()) modifiers.finishConversion(result, to);
}

constexpr Rule kRules[] = {
    {"mov", move},
    {"cvt", convert},
    {"selp",
     [](Decoder& d) {
       d.emitOperation(lanewise<U64, U64, bool>([](U64 a, U64 b, bool p) { return p ? a : b; }), 3,
                       d.takeType());
     }},
};

}  // namespace

std::span<const Rule> moveRules() { return kRules; }

}  // namespace reprise::simulator
