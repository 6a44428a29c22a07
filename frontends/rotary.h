// Rotary position embedding (RoPE): how fast each pair of a head's elements turns with position.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

namespace reprise {

/// Element i of a head pairs with element i + size / 2, as in Hugging Face's weights.
struct Rotary {
  /// Every pair slows.
  struct Linear {};

  /// A pair that turns at most `few_turns` times over the original context slows, one that turns at
  /// least `many_turns` times does not, and the blend between is linear in the turns.
  struct Llama3 {
    int64_t original_positions = 0;
    double few_turns = 1;
    double many_turns = 4;
  };

  /// Like `Llama3`, but the blend is linear in the pair's index.
  struct Yarn {
    int64_t original_positions = 0;
    double few_turns = 1;
    double many_turns = 32;
    /// Whether the blend begins and ends at whole indexes.
    bool truncates = true;
  };

  /// Radians for each position, one for each pair.
  std::vector<double> frequencies(int64_t head_size) const;

  double theta = 10000;
  /// The pairs that `scaling` picks turn this many times slower, which lengthens the context.
  double slowdown = 1;
  std::variant<Linear, Llama3, Yarn> scaling = Linear{};
  /// Multiplies queries and keys as they turn.
  double magnitude = 1;
};

}  // namespace reprise
