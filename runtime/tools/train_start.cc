#include "runtime/tools/train_start.h"

#include <system_error>

#include "runtime/tools/console.h"
#include "runtime/weights/initializers.h"
#include "support/status.h"
#include "support/weights_folder.h"

namespace reprise::runtime {
namespace {

namespace fs = std::filesystem;

/// Sees through symbolic links and spellings such as "missing/../model".
bool isSameFolder(const fs::path& a, const fs::path& b) {
  std::error_code error;
  return !a.empty() && !b.empty() &&
         fs::equivalent(fs::weakly_canonical(fs::absolute(a, error), error), b, error);
}

/// People also name the file itself.
absl::StatusOr<fs::path> folderOfWeights(const fs::path& given) {
  if (std::error_code error; !fs::is_regular_file(given, error)) return given;
  if (given.filename() == kWeightsFileName || given.filename() == kShardIndexFileName) {
    return given.has_parent_path() ? given.parent_path() : ".";
  }
  return badInput("--weights takes a folder that holds %s, and %s is a file", kWeightsFileName,
                  given.string());
}

void noteFresh(const StoredWeights& weights, const fs::path& folder) {
  const std::vector<const schema::Variable*> missing = weights.missing();
  if (missing.empty()) return;
  printNotice(
      "%s lacks %s%s, which will start fresh", folder.string(),
      quote(format::view(missing.front()->name())),
      missing.size() > 1 ? " and " + formatCount(std::ssize(missing) - 1, "more parameter") : "");
}

void applyOptions(const TrainOptions& options, TrainingSettings& settings) {
  settings.learning_rate = options.learning_rate.value_or(settings.learning_rate);
  settings.weight_decay = options.weight_decay.value_or(settings.weight_decay);
  settings.beta1 = options.beta1.value_or(settings.beta1);
  settings.beta2 = options.beta2.value_or(settings.beta2);
  settings.epsilon = options.epsilon.value_or(settings.epsilon);
  settings.seed = options.seed.value_or(settings.seed);
  if (options.no_shuffle) settings.shuffle = false;
}

}  // namespace

absl::StatusOr<StartingPoint> StartingPoint::find(const TrainOptions& options,
                                                  const Program& program) {
  const fs::path remembered = format::view(program.description().weights_path());
  ASSIGN_OR_RETURN(const fs::path given, folderOfWeights(options.weights));
  if (!isSameFolder(options.out, options.resume) &&
      (isSameFolder(options.out, given) || isSameFolder(options.out, remembered))) {
    return badInput("--out %s would overwrite the model's original weights; choose another folder",
                    options.out);
  }

  StartingPoint start;
  if (!options.resume.empty()) {
    start.folder_ = options.resume;
    ASSIGN_OR_RETURN(start.checkpoint_, Checkpoint::open(program, start.folder_));
    start.state_ = start.checkpoint_->state();
  } else if (!given.empty() || !remembered.empty()) {
    if (given.empty() && !hasWeights(remembered).value_or(false)) {
      return badInput(
          "the weights that %s was compiled with are no longer in %s; name their folder with "
          "--weights",
          program.file().name(), remembered.string());
    }
    start.folder_ = given.empty() ? remembered : given;
    ASSIGN_OR_RETURN(start.weights_, StoredWeights::find(program, start.folder_));
    noteFresh(*start.weights_, start.folder_);
  }
  applyOptions(options, start.state_.settings);
  return start;
}

std::string StartingPoint::describe() const {
  if (checkpoint_) {
    return absl::StrFormat("%s, resumed after step %d", folder_.string(), state_.steps_done);
  }
  return weights_ ? folder_.string() : "initialized at random, from the seed";
}

absl::Status StartingPoint::loadInto(Instance& instance) const {
  if (checkpoint_) return checkpoint_->loadInto(instance);
  if (weights_) return weights_->loadInto(instance, state_.settings.seed);
  return initializeWeights(instance, state_.settings.seed);
}

}  // namespace reprise::runtime
