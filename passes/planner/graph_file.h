// Reads and writes graphs as JSON, the form in which other frameworks use the planner.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "passes/planner/graph.h"

namespace reprise::planner {

inline constexpr int kGraphFileVersion = 1;
inline constexpr int64_t kMaxGraphFileBytes = int64_t{256} << 20;
inline constexpr int kMaxGraphFileOps = 1'000'000;
inline constexpr int kMaxGraphFileValues = 4'000'000;
/// Pairing an op's outputs with its inputs takes more than linear time.
inline constexpr int kMaxOverwritesPerOp = 1024;

/// What a file calls its ops and values. An absent or empty entry is no name.
struct GraphNames {
  /// "op 3 'conv1'", or "op 3".
  [[nodiscard]] std::string describeOp(OpId id) const;
  [[nodiscard]] std::string describeValue(ValueId value) const;

  std::vector<std::string> ops;
  std::vector<std::string> values;
};

struct GraphFile {
  Graph graph;
  GraphNames names;
};

/// Returns a valid graph, or an `InvalidArgument` error that names the file and the place in it.
absl::StatusOr<GraphFile> parseGraphFile(std::string_view text, std::string_view file_name);
absl::StatusOr<GraphFile> readGraphFile(const std::filesystem::path& path);

/// One line for each value and op. Parsing the text gives the same graph, to the last bit.
std::string formatGraphFile(const Graph& graph, const GraphNames& names = {});

}  // namespace reprise::planner
