#include "runtime/session/saving.h"

#include "runtime/format/settings.h"
#include "runtime/ranks/sameness.h"
#include "runtime/weights/locate.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

namespace fs = std::filesystem;

fs::path resolve(const fs::path& folder) {
  std::error_code error;
  return fs::weakly_canonical(fs::absolute(folder, error) / "", error);
}

absl::Status checkSparesOriginals(Session& session, const fs::path& out) {
  const StoredWeights& weights = session.start().weights();
  if (isSameFolder(out, weights.adapterFolder())) {
    return badInput("--out %s would overwrite the adapter that is read; choose another folder",
                    out.string());
  }
  if (isSameFolder(out, weights.folder()) || isSameFolder(out, session.paths().weights) ||
      isSameFolder(out, format::view(session.program().description().weights_path()))) {
    return badInput("--out %s would overwrite the model's original weights; choose another folder",
                    out.string());
  }
  return absl::OkStatus();
}

/// A new run into the folder of an unfinished one has most likely just forgotten --resume.
absl::Status checkReplaces(Session& session, const fs::path& out) {
  const std::optional<StateMetadata> saved = Checkpoint::peek(out);
  if (saved && session.start().checkpoint() == nullptr &&
      saved->state.steps_done < saved->state.settings.schedule.total_steps) {
    return badInput(
        "--out %s holds an unfinished run, at step %d of %d; continue it with --resume %s, choose "
        "another folder, or delete it",
        out.string(), saved->state.steps_done, saved->state.settings.schedule.total_steps,
        out.string());
  }
  if (saved || entryExists(out / kWeightsFileName)) {
    session.reporter().note("%s already holds %s, which the first save will replace", out.string(),
                            saved ? "a run" : "a model");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<SaveOptions> prepareToSave(Session& session, const Destination& destination) {
  const fs::path& out = destination.folder;
  const Checkpoint* resumed = session.start().checkpoint();
  const bool is_resumed_from = resumed != nullptr && isSameFolder(out, session.start().folder());
  SaveOptions options{
      .folder = out,
      .merge = destination.merge || (is_resumed_from && resumed->form() == CheckpointForm::kMerged),
      .origin = &session.origin(),
      .tokenizer = session.source().outsideTokenizer()};
  RETURN_IF_ERROR(checkSame(
      session.peers(),
      {{"--merge", options.merge}, {"saving only the weights", destination.weights_only}}));
  const bool is_own = is_resumed_from || session.ownFolders().contains(resolve(out));
  if (!is_own) RETURN_IF_ERROR(checkSparesOriginals(session, out));
  if (destination.weights_only && entryExists(out / kStateFileName)) {
    return badInput("--out %s holds a run of `train`; choose another folder", out.string());
  }
  if (!is_own) RETURN_IF_ERROR(checkReplaces(session, out));
  RETURN_IF_ERROR(checkCanSave(session.program(), options, session.peers()));
  if (session.program().description().adapter() != nullptr && !options.merge && !is_own &&
      session.origin().folder().empty()) {
    session.reporter().note(
        "no file holds the adapter's base weights; to use it elsewhere, add --merge");
  }
  return options;
}

absl::Status saveRun(Session& session, const SaveOptions& options) {
  RETURN_IF_ERROR(session.checkNotSpoilt());
  RETURN_IF_ERROR(saveCheckpoint(session.instance(), session.state(), options));
  session.ownFolders().insert(resolve(options.folder));
  return absl::OkStatus();
}

absl::Status save(Session& session, Destination destination) {
  RETURN_IF_ERROR(session.checkNotSpoilt());
  if (session.program().file().findEntry(format::kTrainEntry) == nullptr)
    destination.weights_only = true;
  ASSIGN_OR_RETURN(const SaveOptions options, prepareToSave(session, destination));
  session.reportWeights();
  RETURN_IF_ERROR(session.load());
  // Weights that no step has touched are passed on as they came.
  if (const int64_t steps_done = session.state().steps_done;
      destination.weights_only && steps_done > 0) {
    RETURN_IF_ERROR(checkFinite(session.instance(), steps_done));
  }
  RETURN_IF_ERROR(destination.weights_only ? saveWeights(session.instance(), options)
                                           : saveRun(session, options));
  session.reporter().say("Saved", destination.folder.string());
  return absl::OkStatus();
}

}  // namespace reprise::runtime
