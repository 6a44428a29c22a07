// Integer arithmetic, logic and bit manipulation.

#include <algorithm>
#include <limits>

#include "tests/cuda/simulator/instructions/comparison.h"
#include "tests/cuda/simulator/instructions/lanewise.h"
#include "tests/cuda/simulator/ptx/decoder.h"

namespace reprise::simulator {
namespace {

using U32 = uint32_t;
using U64 = uint64_t;

template <typename Integer>
constexpr U32 kBits = 8 * sizeof(Integer);

/// Holds a product of two.
template <typename Integer>
using Wide =
    std::conditional_t<sizeof(Integer) == 8,
                       std::conditional_t<std::is_signed_v<Integer>, __int128_t, __uint128_t>,
                       std::conditional_t<std::is_signed_v<Integer>, int64_t, U64>>;

/// Calls `make` with a value of the C++ type that stands for `type`.
template <typename Make>
Handler forType(Decoder& d, Type type, Make make) {
  if (type.elements > 1) d.refuse("its type");
  if (type.bits == 16) return type.isSigned() ? make(int16_t{}) : make(uint16_t{});
  if (type.bits == 32) return type.isSigned() ? make(int32_t{}) : make(U32{});
  if (type.bits == 64) return type.isSigned() ? make(int64_t{}) : make(U64{});
  d.refuse("its type");
}

template <typename Function>
Handler binaryHandler(Decoder& d, Type type, Function function) {
  return forType(d, type, [&]<typename T>(T) { return lanewise<T, T>(function); });
}

template <typename Function>
void unary(Decoder& d, Function function) {
  d.emitOperation(forType(d, d.takeType(), [&]<typename T>(T) { return lanewise<T>(function); }),
                  1);
}

template <typename Function>
void binary(Decoder& d, Function function) {
  d.emitOperation(binaryHandler(d, d.takeType(), function), 2);
}

/// For the few operations that also take pairs of 16 bits.
template <typename Function>
void binaryOrPaired(Decoder& d, Function function) {
  const Type type = d.takeType();
  const auto paired = []<typename T>(T) {
    return lanewise<U32, U32>([](U32 a, U32 b) {
      const auto half = [&](int shift) {
        return lowBits(Function()(static_cast<T>(a >> shift), static_cast<T>(b >> shift)), 16);
      };
      return half(0) | half(16) << 16;
    });
  };
  d.emitOperation(type.elements == 1 ? binaryHandler(d, type, function)
                  : type.isSigned()  ? paired(int16_t{})
                                     : paired(uint16_t{}),
                  2);
}

/// For operations whose low bits depend on neither width nor sign.
void anyWidth(Decoder& d, Handler handler, int arity) {
  const Type type = d.takeType();
  if (type.elements > 1) d.refuse("its type");
  d.emitOperation(handler, arity, type);
}

void only32Bits(Decoder& d, Handler handler, int arity) {
  d.require({"b32"});
  d.emitOperation(handler, arity);
}

template <typename Function>
void addOrSubtract(Decoder& d, Function) {
  if (!d.take("sat")) return binaryOrPaired(d, [](U64 a, U64 b) { return Function()(a, b); });
  d.require({"s32"});
  d.emitOperation(lanewise<int32_t, int32_t>([](int64_t a, int64_t b) {
                    return std::clamp<int64_t>(Function()(a, b), INT32_MIN, INT32_MAX);
                  }),
                  2);
}

Handler takeProduct(Decoder& d) {
  const Type type = d.takeType();
  if (d.take("lo")) return lanewise<U64, U64>(std::multiplies());
  if (d.take("wide")) {
    return binaryHandler(d, type, []<typename T>(T a, T b) { return Wide<T>{a} * b; });
  }
  d.require({"hi"});
  return binaryHandler(d, type, []<typename T>(T a, T b) { return Wide<T>{a} * b >> kBits<T>; });
}

void emitProduct24(Decoder& d, Register result) {
  const Type type{d.takeType().kind, 24};
  const U32 shift = 16 * d.takeOne({"lo", "hi"});
  Instruction& product =
      d.emit(lanewiseWithInstruction<U64, U64>([](const Instruction& in, U64 a, U64 b) {
               return extend(a, in.type) * extend(b, in.type) >> in.mode;
             }),
             {result, d.source(), d.source()});
  product.type = type;
  product.mode = shift;
}

void emitProduct(Decoder& d, Register result) {
  d.emit(takeProduct(d), {result, d.source(), d.source()});
}

void multiplyAdd(Decoder& d, void (*emit_product)(Decoder&, Register)) {
  const Register result = d.result();
  const Register product = d.temporary();
  emit_product(d, product);
  d.emit(kAdd, {result, product, d.source()});
}

// Hardware does not trap on division by zero or on overflow, and compilers hoist divisions.
constexpr auto kDivide = []<typename T>(T a, T b) -> T {
  if (b == 0) return static_cast<T>(-1);
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? -static_cast<U64>(a) : a / b;
};
constexpr auto kRemainder = []<typename T>(T a, T b) -> T {
  if (b == 0) return static_cast<T>(-1);
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 : a % b;
};

constexpr auto kShiftRight = []<typename T>(T a, U32 amount) -> T {
  if (amount < kBits<T>) return a >> amount;
  return std::is_signed_v<T> ? a >> (kBits<T> - 1) : 0;
};

constexpr auto kExtractField = []<typename T>(T a, uint8_t position, uint8_t length) -> U64 {
  if (length == 0) return 0;
  // The shift has already filled in what lies beyond the top of `a`.
  const Type field{std::is_signed_v<T> ? Kind::kSigned : Kind::kUnsigned,
                   std::min<uint8_t>(length, 64)};
  return extend(static_cast<U64>(kShiftRight(a, position)), field);
};

constexpr auto kInsertField = [](U64 field, U64 into, uint8_t position, uint8_t length) {
  if (position >= 64) return into;
  const U64 mask = lowBits(~U64{0}, length) << position;
  return (into & ~mask) | (field << position & mask);
};

constexpr auto kReverseBits = []<typename T>(T a) {
  U64 reversed = 0;
  for (U32 bit = 0; bit < kBits<T>; ++bit) reversed = reversed << 1 | (a >> bit & 1);
  return reversed;
};

/// Each nibble picks one of eight bytes, or with its top bit set, that byte's sign.
constexpr auto kPermuteBytes = [](U32 low, U32 high, U32 selector) {
  const U64 bytes = U64{high} << 32 | low;
  U32 result = 0;
  for (int i = 0; i < 4; ++i, selector >>= 4) {
    const U32 byte = bytes >> 8 * (selector & 7) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
};

constexpr auto kLookUp = [](U32 a, U32 b, U32 c, U32 table) {
  U32 result = 0;
  for (int row = 0; row < 8; ++row) {
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
};

void funnelShift(Decoder& d) {
  enum Mode : U32 { kLeft = 1, kClamp = 2 };
  const U32 mode = d.takeOne({"r", "l"}) * kLeft | d.takeOne({"wrap", "clamp"}) * kClamp;
  d.require({"b32"});
  constexpr Handler kShift =
      lanewiseWithInstruction<U32, U32, U32>([](const Instruction& in, U32 low, U32 high, U32 by) {
        const U64 both = U64{high} << 32 | low;
        by = in.mode & kClamp ? std::min(by, 32U) : by % 32;
        return in.mode & kLeft ? both << by >> 32 : both >> by;
      });
  d.emitOperation(kShift, 3).mode = mode;
}

void findTopBit(Decoder& d) {
  const bool as_shift = d.take("shiftamt");
  const Handler handler = forType(d, d.takeType(), []<typename T>(T) {
    return lanewiseWithInstruction<T>([](const Instruction& in, T a) {
      const U32 width = std::bit_width(static_cast<std::make_unsigned_t<T>>(a < T{0} ? ~a : a));
      return in.mode && width > 0 ? kBits<T> - width : width - 1;
    });
  });
  d.emitOperation(handler, 1).mode = as_shift;
}

void setPredicate(Decoder& d) {
  const Type type = d.takeType();
  const Handler compare =
      forType(d, type, []<typename T>(T) { return lanewiseWithInstruction<T, T>(kCompare); });
  decodeSetp(d, type, compare, [&] { return d.source(); });
}

constexpr Rule kRules[] = {
    {"add", [](Decoder& d) { addOrSubtract(d, std::plus()); }},
    {"sub", [](Decoder& d) { addOrSubtract(d, std::minus()); }},
    {"neg", [](Decoder& d) { anyWidth(d, lanewise<U64>(std::negate()), 1); }},
    {"mul", [](Decoder& d) { emitProduct(d, d.result()); }},
    {"mul24", [](Decoder& d) { emitProduct24(d, d.result()); }},
    {"mad", [](Decoder& d) { multiplyAdd(d, emitProduct); }},
    {"mad24", [](Decoder& d) { multiplyAdd(d, emitProduct24); }},
    {"div", [](Decoder& d) { binary(d, kDivide); }},
    {"rem", [](Decoder& d) { binary(d, kRemainder); }},
    {"min", [](Decoder& d) { binaryOrPaired(d, [](auto a, auto b) { return std::min(a, b); }); }},
    {"max", [](Decoder& d) { binaryOrPaired(d, [](auto a, auto b) { return std::max(a, b); }); }},
    {"abs",
     [](Decoder& d) { unary(d, [](int64_t a) { return a < 0 ? -static_cast<U64>(a) : a; }); }},
    {"setp", setPredicate},

    {"and", [](Decoder& d) { anyWidth(d, lanewise<U64, U64>(std::bit_and()), 2); }},
    {"or", [](Decoder& d) { anyWidth(d, lanewise<U64, U64>(std::bit_or()), 2); }},
    {"xor", [](Decoder& d) { anyWidth(d, lanewise<U64, U64>(std::bit_xor()), 2); }},
    {"not", [](Decoder& d) { anyWidth(d, lanewise<U64>(std::bit_not()), 1); }},
    {"cnot", [](Decoder& d) { unary(d, std::logical_not()); }},
    {"lop3", [](Decoder& d) { only32Bits(d, lanewise<U32, U32, U32, U32>(kLookUp), 4); }},

    {"shl",
     [](Decoder& d) {
       anyWidth(d, lanewise<U64, U32>([](U64 a, U32 by) { return by < 64 ? a << by : 0; }), 2);
     }},
    {"shr",
     [](Decoder& d) {
       const auto make = []<typename T>(T) { return lanewise<T, U32>(kShiftRight); };
       d.emitOperation(forType(d, d.takeType(), make), 2);
     }},
    {"shf", funnelShift},
    {"bfe",
     [](Decoder& d) {
       const auto make = []<typename T>(T) { return lanewise<T, uint8_t, uint8_t>(kExtractField); };
       d.emitOperation(forType(d, d.takeType(), make), 3);
     }},
    {"bfi", [](Decoder& d) { anyWidth(d, lanewise<U64, U64, uint8_t, uint8_t>(kInsertField), 4); }},
    {"prmt", [](Decoder& d) { only32Bits(d, lanewise<U32, U32, U32>(kPermuteBytes), 3); }},
    {"popc", [](Decoder& d) { unary(d, [](U64 a) { return std::popcount(a); }); }},
    {"clz",
     [](Decoder& d) {
       unary(d, []<typename T>(T a) { return kBits<T> - std::bit_width(static_cast<U64>(a)); });
     }},
    {"brev", [](Decoder& d) { unary(d, kReverseBits); }},
    {"bfind", findTopBit},
};

}  // namespace

std::span<const Rule> integerRules() { return kRules; }

}  // namespace reprise::simulator
