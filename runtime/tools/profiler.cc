#include "runtime/tools/profiler.h"

#include <algorithm>
#include <functional>
#include <map>
#include <string_view>

#include "absl/strings/str_format.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

struct Row {
  void add(const schema::Command& command, double seconds) {
    ++commands;
    measured_seconds += seconds;
    predicted_seconds += command.predicted_seconds();
  }

  std::string label;
  int64_t commands = 0;
  double measured_seconds = 0;
  double predicted_seconds = 0;
};

/// The label without a leading "layer 3 ".
std::string foldedLabel(const schema::Command& command) {
  constexpr std::string_view kLayer = "layer ";
  std::string_view label = format::view(command.label());
  if (label.starts_with(kLayer)) {
    const size_t end = label.find_first_not_of("0123456789", kLayer.size());
    if (end != std::string_view::npos && label[end] == ' ') label.remove_prefix(end + 1);
  }
  return printable(label) + (command.recomputed() ? " (recomputed)" : "");
}

}  // namespace

void Profiler::beforeCommand(size_t index, const schema::Command&) {
  // The first step pays for touching the arena, so it counts only if it is the only one.
  if (index == 0 && ++steps_ == 2) std::ranges::fill(seconds_, 0);
  start_ = std::chrono::steady_clock::now();
}

void Profiler::afterCommand(size_t index, const schema::Command&) {
  seconds_[index] +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

std::string Profiler::report() const {
  const int64_t measured_steps = std::max<int64_t>(steps_ - 1, 1);
  std::map<std::string, size_t> row_of_label;
  std::vector<Row> rows;
  Row total{.label = "total"};
  for (uint32_t index = 0; index < seconds_.size(); ++index) {
    const schema::Command& command = *entry_.commands()->Get(index);
    const auto [found, is_new] = row_of_label.emplace(foldedLabel(command), rows.size());
    if (is_new) rows.push_back({.label = found->first});
    const double seconds = seconds_[index] / static_cast<double>(measured_steps);
    rows[found->second].add(command, seconds);
    total.add(command, seconds);
  }
  std::ranges::sort(rows, std::greater(), &Row::measured_seconds);
  rows.push_back(total);

  std::string out = absl::StrFormat("Time per step, over %s\n%10s %7s %10s %9s  %s\n",
                                    formatCount(measured_steps, "step"), "measured", "share",
                                    "predicted", "commands", "label");
  for (const Row& row : rows) {
    absl::StrAppendFormat(&out, "%10s %6.1f%% %10s %9d  %s\n", formatSeconds(row.measured_seconds),
                          100 * row.measured_seconds / std::max(total.measured_seconds, 1e-12),
                          formatSeconds(row.predicted_seconds), row.commands, row.label);
  }
  return out;
}

}  // namespace reprise::runtime
