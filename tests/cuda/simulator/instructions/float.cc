// Floating-point arithmetic. Approximate instructions get the host's accuracy, which is better.

#include <cmath>

#include "tests/cuda/simulator/instructions/comparison.h"
#include "tests/cuda/simulator/instructions/elementwise.h"
#include "tests/cuda/simulator/instructions/float_modifiers.h"

namespace reprise::simulator {
namespace {

void emitArithmetic(Decoder& d, Type type, Handler handler, int arity) {
  FloatModifiers modifiers(d);
  const Rounding rounding = d.takeRounding().value_or(Rounding::kNearest);
  if (type.bits == 16 && rounding != Rounding::kNearest) d.refuse("its rounding");
  std::vector<Register> operands = {d.result()};
  for (int i = 0; i < arity; ++i) operands.push_back(modifiers.source(type));
  emitRounded(d, rounding, [&] { d.emit(handler, operands).type = type; });
  modifiers.finish(operands[0], type);
}

template <size_t Arity, typename Function>
void exact(Decoder& d, Function function) {
  const Type type = d.takeType();
  emitArithmetic(d, type, elementwise<Arity>(type, function), Arity);
}

template <size_t Arity, typename Function>
void approximate(Decoder& d, Function function) {
  d.takeAny({"approx", "full"});
  exact<Arity>(d, function);
}

/// Negative zero counts as less than positive zero, and a NaN loses unless it propagates.
template <bool IsMax, bool PropagatesNan>
struct Extremum {
  template <typename Float>
  Float operator()(Float a, Float b) const {
    if (std::isnan(a)) return PropagatesNan ? a : b;
    if (std::isnan(b)) return PropagatesNan ? b : a;
    const bool a_is_less = a == b ? std::signbit(a) : a < b;
    return a_is_less == IsMax ? b : a;
  }
};

template <bool IsMax>
void extremum(Decoder& d) {
  const bool propagates_nan = d.take("NaN");
  const Type type = d.takeType();
  const Handler handler = propagates_nan ? elementwise<2>(type, Extremum<IsMax, true>())
                                         : elementwise<2>(type, Extremum<IsMax, false>());
  FloatModifiers modifiers(d);
  const Register result = d.result();
  Register left = modifiers.source(type);
  // Since sm_100 there may be a third source.
  do {
    const Register right = modifiers.source(type);
    const Register partial = d.hasOperand() ? d.temporary() : result;
    d.emit(handler, {partial, left, right}).type = type;
    left = partial;
  } while (d.hasOperand());
  modifiers.finish(result, type);
}

void fusedMultiplyAdd(Decoder& d) {
  exact<3>(d, [](auto a, auto b, auto c) { return std::fma(a, b, c); });
}

void setPredicate(Decoder& d) {
  constexpr auto kCompareElements = [](const Instruction& in, uint64_t a, uint64_t b) {
    uint32_t holds = 0;
    for (int i = 0; i < in.type.elements; ++i) {
      const int shift = i * in.type.bits;
      holds |= kCompare(in, widen(a >> shift, in.type), widen(b >> shift, in.type)) << i;
    }
    return holds;
  };
  const Type type = d.takeType();
  FloatModifiers modifiers(d);
  decodeSetp(d, type,
             type == kF32 ? lanewiseWithInstruction<float, float>(kCompare)
                          : lanewiseWithInstruction<uint64_t, uint64_t>(kCompareElements),
             [&] { return modifiers.source(type); });
}

void testProperty(Decoder& d) {
  constexpr auto kTest = [](const Instruction& in, auto a) {
    // The manual counts zeros as normal.
    const bool properties[] = {std::isfinite(a),
                               std::isinf(a),
                               !std::isnan(a),
                               std::isnan(a),
                               std::isnormal(a) || a == 0,
                               std::fpclassify(a) == FP_SUBNORMAL};
    return properties[in.mode];
  };
  const uint32_t property =
      d.takeOne({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  const bool is_double = d.takeOne({"f32", "f64"});
  const Handler handler =
      is_double ? lanewiseWithInstruction<double>(kTest) : lanewiseWithInstruction<float>(kTest);
  d.emitOperation(handler, 1, is_double ? kF64 : kF32).mode = property;
}

constexpr Rule kRules[] = {
    {"add", [](Decoder& d) { exact<2>(d, std::plus()); }},
    {"sub", [](Decoder& d) { exact<2>(d, std::minus()); }},
    {"mul", [](Decoder& d) { exact<2>(d, std::multiplies()); }},
    {"fma", fusedMultiplyAdd},
    {"mad", fusedMultiplyAdd},
    {"neg", [](Decoder& d) { exact<1>(d, std::negate()); }},
    {"abs", [](Decoder& d) { exact<1>(d, [](auto a) { return std::fabs(a); }); }},
    // The sign comes first, unlike in C.
    {"copysign",
     [](Decoder& d) { exact<2>(d, [](auto sign, auto a) { return std::copysign(a, sign); }); }},
    {"min", extremum<false>},
    {"max", extremum<true>},
    {"setp", setPredicate},
    {"testp", testProperty},

    {"div", [](Decoder& d) { approximate<2>(d, std::divides()); }},
    {"rcp", [](Decoder& d) { approximate<1>(d, [](auto a) { return 1 / a; }); }},
    {"sqrt", [](Decoder& d) { approximate<1>(d, [](auto a) { return std::sqrt(a); }); }},
    {"rsqrt", [](Decoder& d) { approximate<1>(d, [](auto a) { return 1 / std::sqrt(a); }); }},
    {"ex2", [](Decoder& d) { approximate<1>(d, [](auto a) { return std::exp2(a); }); }},
    {"lg2", [](Decoder& d) { approximate<1>(d, [](auto a) { return std::log2(a); }); }},
    {"tanh", [](Decoder& d) { approximate<1>(d, [](auto a) { return std::tanh(a); }); }},
    {"sin", [](Decoder& d) { approximate<1>(d, [](auto a) { return std::sin(a); }); }},
    {"cos", [](Decoder& d) { approximate<1>(d, [](auto a) { return std::cos(a); }); }},
};

}  // namespace

std::span<const Rule> floatRules() { return kRules; }

}  // namespace reprise::simulator
