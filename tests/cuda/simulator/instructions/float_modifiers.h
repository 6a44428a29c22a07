// `.ftz`, `.sat` and `.relu`. Each becomes an instruction of its own before or after the operation,
// which keeps them out of every operation's loop.
#pragma once

#include <functional>

#include "tests/cuda/simulator/ptx/decoder.h"

namespace reprise::simulator {

class FloatModifiers {
 public:
  explicit FloatModifiers(Decoder& d)
      : d_(d), flushes_(d.take("ftz")), saturates_(d.take("sat")), rectifies_(d.take("relu")) {}

  bool saturates() const { return saturates_; }

  /// Takes the next operand.
  Register source(Type type);
  /// Call after emitting the operation that sets `result`.
  void finish(Register result, Type type);

  /// Conversions flush only their f32 side.
  Register sourceOfConversion(Type type) { return type == kF32 ? source(type) : d_.source(type); }
  void finishConversion(Register result, Type type) {
    flushes_ &= type == kF32;
    finish(result, type);
  }

 private:
  void flush(Register result, Register source, Type type);

  Decoder& d_;
  bool flushes_;
  bool saturates_;
  bool rectifies_;
};

/// Has what `emit` appends run under the host's equivalent of `rounding`.
void emitRounded(Decoder& d, Rounding rounding, const std::function<void()>& emit);

}  // namespace reprise::simulator
