// Where a step's time goes, against the compiler's prediction.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/execution/instance.h"

namespace reprise::runtime {

class Profiler final : public CommandObserver {
 public:
  explicit Profiler(const schema::Entry& entry)
      : entry_(entry), seconds_(entry.commands()->size()) {}

  void beforeCommand(size_t index, const schema::Command& command) override;
  void afterCommand(size_t index, const schema::Command& command) override;

  /// A table of the mean step by label, all layers together, the slowest first.
  std::string report() const;

 private:
  const schema::Entry& entry_;
  /// By command, over the measured steps.
  std::vector<double> seconds_;
  int64_t steps_ = 0;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace reprise::runtime
