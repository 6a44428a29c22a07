#include "tests/cuda/simulator/instructions/comparison.h"

#include "tests/cuda/simulator/instructions/lanewise.h"

namespace reprise::simulator {
namespace {

uint32_t takeOutcomes(Decoder& d, Type type) {
  // These two lists count through the sets of outcomes, read as numbers from 1 to 14.
  if (const auto position = d.takeAny({"lt", "eq", "le", "gt", "ne", "ge"})) return *position + 1;
  if (type.isFloat()) {
    return 7 + d.takeOne({"num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
  }
  constexpr uint32_t kUnsignedOutcomes[] = {kLess, kLess | kEqual, kGreater, kGreater | kEqual};
  return kUnsignedOutcomes[d.takeOne({"lo", "ls", "hi", "hs"})];
}

}  // namespace

void decodeSetp(Decoder& d, Type type, Handler compare, const std::function<Register()>& source) {
  constexpr Handler kCombiners[] = {lanewise<bool, bool>(std::bit_and()),
                                    lanewise<bool, bool>(std::bit_or()),
                                    lanewise<bool, bool>(std::bit_xor())};
  const uint32_t outcomes = takeOutcomes(d, type);
  const std::optional<uint32_t> combiner = d.takeAny({"and", "or", "xor"});
  const auto [first, second] = d.resultPair();
  const bool is_plain = !combiner && second == kSink;

  const Register holds = is_plain ? first : d.temporary();
  Instruction& comparison = d.emit(compare, {holds, source(), source()});
  comparison.mode = outcomes;
  comparison.type = type;
  if (is_plain) return;

  // The second result is of the second element if there is one, or else the negation.
  const Register other = d.temporary();
  d.emit(type.elements == 2 ? lanewise<uint64_t>([](uint64_t bits) { return bits >> 1; })
                            : lanewise<bool>(std::logical_not()),
         {other, holds});
  const Handler combine = kCombiners[combiner.value_or(0)];
  const Register with = combiner ? d.source() : d.constant(1);
  d.emit(combine, {other, other, with});
  d.emit(combine, {first, holds, with});
  d.emit(kCopy, {second, other});
}

}  // namespace reprise::simulator
