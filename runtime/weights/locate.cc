#include "runtime/weights/locate.h"

#include <system_error>
#include <utility>

#include "runtime/weights/adapter.h"
#include "support/status.h"
#include "support/weights_folder.h"

namespace reprise::runtime {
namespace {

namespace fs = std::filesystem;

/// People also name the file itself.
absl::StatusOr<fs::path> folderOf(const fs::path& given, std::string_view option,
                                  std::string_view usual_file) {
  if (std::error_code error; !fs::is_regular_file(given, error)) return given;
  for (const std::string_view name :
       {kWeightsFileName, kShardIndexFileName, kAdapterWeightsFileName, kAdapterConfigFileName}) {
    if (given.filename() == name) return given.has_parent_path() ? given.parent_path() : ".";
  }
  return badInput("%s takes a folder that holds %s, and %s is a file", option, usual_file,
                  given.string());
}

absl::StatusOr<StoredWeights> findBase(const Program& program, const fs::path& given) {
  if (!given.empty()) return StoredWeights::find(program, given);
  const fs::path remembered = format::view(program.description().weights_path());
  if (remembered.empty()) return StoredWeights(program);
  if (hasWeights(remembered).value_or(false)) return StoredWeights::find(program, remembered);
  return badInput(
      "the weights that %s was compiled with are no longer in %s; name their folder with --weights",
      program.file().name(), remembered.string());
}

}  // namespace

absl::StatusOr<StoredWeights> locateWeights(const Program& program, const WeightPaths& paths) {
  ASSIGN_OR_RETURN(fs::path base, folderOf(paths.weights, "--weights", kWeightsFileName));
  ASSIGN_OR_RETURN(fs::path adapter, folderOf(paths.adapter, "--adapter", kAdapterWeightsFileName));
  if (!base.empty() && entryExists(base / kAdapterConfigFileName)) {
    if (adapter.empty()) adapter = base;
    // As in `from_pretrained`, weights beside an adapter are its base.
    if (!hasWeights(base).value_or(false)) base.clear();
  }
  ASSIGN_OR_RETURN(StoredWeights weights, findBase(program, base));
  if (!adapter.empty()) RETURN_IF_ERROR(assignAdapter(program, adapter, weights));
  return weights;
}

bool isSameFolder(const fs::path& a, const fs::path& b) {
  std::error_code error;
  return !a.empty() && !b.empty() &&
         fs::equivalent(fs::weakly_canonical(fs::absolute(a, error), error), b, error);
}

}  // namespace reprise::runtime
