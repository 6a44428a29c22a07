#include "runtime/session/starting_point.h"

#include <vector>

#include "absl/strings/str_join.h"
#include "runtime/checkpoint/compile_options.h"
#include "runtime/profiling/synthetic.h"
#include "runtime/ranks/sameness.h"
#include "runtime/weights/locate.h"
#include "runtime/weights/same_weights.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

/// The tensors left over, and the parameters that the files lack, apart from a new adapter.
void noteMismatches(const StoredWeights& weights, const Program& program,
                    const Reporter& reporter) {
  if (weights.folder().empty()) return;
  if (const UnusedTensors& unused = weights.unused(); unused.count > 0) {
    reporter.note("%s has %s that the model does not use, such as %s", weights.folder().string(),
                  formatCount(unused.count, "tensor"), quote(unused.first_name));
  }
  std::vector<const schema::Variable*> missing = weights.missing();
  if (const schema::Adapter* adapter = program.description().adapter()) {
    for (const schema::AdaptedWeight* adapted : *adapter->weights()) {
      std::erase(missing, program.file().findVariable(format::view(adapted->down())));
      std::erase(missing, program.file().findVariable(format::view(adapted->up())));
    }
  }
  if (missing.empty()) return;
  reporter.note(
      "%s lacks %s of shape %s%s, which will start fresh", weights.folder().string(),
      quote(format::view(missing.front()->name())),
      formatShape(format::wholeShapeOf(*missing.front())),
      missing.size() > 1 ? " and " + formatCount(std::ssize(missing) - 1, "more parameter") : "");
}

void noteOtherOptions(const Checkpoint& checkpoint, const Program& program,
                      const Reporter& reporter) {
  const std::vector changes = findOptionChanges(checkpoint.stepOptions(), stepOptionsOf(program));
  if (changes.empty()) return;
  reporter.note("%s was compiled otherwise than the saved run's program: %s", program.file().name(),
                absl::StrJoin(changes, "; "));
}

}  // namespace

absl::StatusOr<StartingPoint> StartingPoint::find(const StartPaths& paths, const Program& program,
                                                  Peers& peers, const Reporter& reporter) {
  RETURN_IF_ERROR(checkSame(peers, {{"having --resume", paths.checkpoint.empty()},
                                    {"--auto-resume", paths.is_checkpoint_optional}}));
  if (paths.is_synthetic) return StartingPoint();
  bool resumes = !paths.checkpoint.empty();
  if (resumes && paths.is_checkpoint_optional) {
    ASSIGN_OR_RETURN(resumes, Checkpoint::existsIn(paths.checkpoint, peers));
  }
  StartingPoint start;
  if (resumes) {
    start.folder_ = paths.checkpoint;
    ASSIGN_OR_RETURN(start.checkpoint_,
                     Checkpoint::open(program, start.folder_, paths.weights, peers));
    noteOtherOptions(*start.checkpoint_, program, reporter);
  } else {
    ASSIGN_OR_RETURN(start.weights_, locateWeights(program, {paths.weights, paths.adapter}));
    start.folder_ = start.weights_->folder();
    noteMismatches(*start.weights_, program, reporter);
  }
  RETURN_IF_ERROR(checkSame(peers, {{"having weights or a checkpoint", start.folder_.empty()}}));
  return start;
}

std::string StartingPoint::describe() const {
  if (checkpoint_) {
    return absl::StrFormat("%s, resumed after step %d", folder_.string(),
                           checkpoint_->state().steps_done);
  }
  std::string text = folder_.empty() ? "initialized at random, from the seed" : folder_.string();
  if (const std::filesystem::path& adapter = weights_->adapterFolder(); !adapter.empty()) {
    text += ", with the adapter in " + adapter.string();
  }
  return text;
}

absl::Status StartingPoint::loadInto(Instance& instance, uint64_t seed) {
  if (!checkpoint_ && !weights_) return fillSyntheticWeights(instance);
  RETURN_IF_ERROR(checkpoint_ ? checkpoint_->loadInto(instance)
                              : loadAlike(*weights_, instance, seed));
  weights().keepFrozenOnly();
  return absl::OkStatus();
}

}  // namespace reprise::runtime
