#include "tests/cuda/simulator/instructions/float_modifiers.h"

#include <algorithm>
#include <cfenv>
#include <cmath>

#include "tests/cuda/simulator/instructions/elementwise.h"

namespace reprise::simulator {
namespace {

void setHostRounding(Warp&, const Instruction& instruction, LaneMask) {
  constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(kModes[static_cast<int>(instruction.rounding)]);
}

template <typename Float>
Float flushBelow(Float smallest_normal, Float value) {
  return std::fabs(value) < smallest_normal ? std::copysign(Float{0}, value) : value;
}

}  // namespace

void FloatModifiers::flush(Register result, Register source, Type type) {
  const Handler handler =
      type.bits == 64 ? lanewise<double>([](double a) { return flushBelow(0x1p-1022, a); })
      : type.bits == 16 && type.kind == Kind::kFloat
          ? elementwise<1>(type, [](auto a) { return flushBelow<decltype(a)>(0x1p-14, a); })
          : elementwise<1>(type, [](auto a) { return flushBelow<decltype(a)>(0x1p-126, a); });
  d_.emit(handler, {result, source}).type = type;
}

Register FloatModifiers::source(Type type) {
  const Register source = d_.source(type);
  if (!flushes_) return source;
  const Register flushed = d_.temporary();
  flush(flushed, source, type);
  return flushed;
}

void FloatModifiers::finish(Register result, Type type) {
  // Saturation takes NaN to zero, and rectification keeps it.
  constexpr auto kSaturate = []<typename T>(T a) { return a > 0 ? std::min(a, T{1}) : T{0}; };
  constexpr auto kRectify = []<typename T>(T a) { return a <= 0 ? T{0} : a; };
  if (flushes_) flush(result, result, type);
  if (saturates_) d_.emit(elementwise<1>(type, kSaturate), {result, result}).type = type;
  if (rectifies_) d_.emit(elementwise<1>(type, kRectify), {result, result}).type = type;
}

void emitRounded(Decoder& d, Rounding rounding, const std::function<void()>& emit) {
  const bool is_default = rounding == Rounding::kNearest;
  if (!is_default) d.emit(setHostRounding).rounding = rounding;
  emit();
  if (!is_default) d.emit(setHostRounding).rounding = Rounding::kNearest;
}

}  // namespace reprise::simulator
