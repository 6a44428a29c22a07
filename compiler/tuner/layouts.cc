// Bounds that need no search rank the layouts, and only those that could still win are planned.
#include "compiler/tuner/layouts.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include "compiler/option_limits.h"
#include "compiler/tuner/sorting.h"
#include "compiler/tuner/threads.h"
#include "support/status.h"

namespace reprise::tuner {
namespace {

/// Layouts are planned so many at a time, however many cores there are, so that every machine
/// gives the same answer.
constexpr size_t kPlannedTogether = 2;
/// A step of one micro-step needs no sums of gradients, so it may fit where a batch that is up to
/// this much smaller does not.
constexpr int64_t kUnaccumulatedReach = 4;
/// Tensor parallelism exchanges activations in every layer, so it belongs within one machine.
constexpr int kMaxTensorParts = 8;

struct Division {
  format::Mesh mesh;
  bool splits_sequence = false;
};

/// The simpler ones come first, and win a tie.
std::vector<Division> listDivisions(const Trial& whole, int ranks) {
  const TrainingDefaults& given = whole.setup().overrides();
  if (given.mesh) return {{*given.mesh, whole.shape().splits_sequence}};
  std::vector<Division> divisions;
  for (const int tensor_parts : divisorsOf(ranks)) {
    if (tensor_parts > kMaxTensorParts) break;
    for (const int shards : divisorsOf(ranks / tensor_parts)) {
      const format::Mesh mesh = {ranks / tensor_parts / shards, shards, tensor_parts};
      divisions.push_back({mesh, false});
      if (tensor_parts > 1 && given.splits_sequence.value_or(true)) {
        divisions.push_back({mesh, true});
      }
    }
  }
  return divisions;
}

/// Orders layouts by what is known of their time. Those that do not fit come last, by their size.
auto rankOf(const Layout& layout) {
  const double seconds = layout.figures ? layout.figures->step_seconds : layout.least_seconds;
  return std::tuple(layout.is_too_large ? layout.least_bytes : 0, seconds, !layout.figures);
}

class LayoutFinder {
 public:
  LayoutFinder(const Trial& whole, const LayoutRequest& request)
      : whole_(whole),
        request_(request),
        limit_bytes_(request.budget_bytes.value_or(std::numeric_limits<int64_t>::max())),
        threads_(whole.step().options().threads) {}

  absl::StatusOr<std::vector<Layout>> find() const {
    const std::vector<Division> divisions = listDivisions(whole_, request_.ranks);
    std::vector<absl::StatusOr<std::vector<Layout>>> climbs(divisions.size());
    RETURN_IF_ERROR(runInParallel(threads_, divisions.size(), [&](size_t id) {
      climbs[id] = climb(divisions[id]);
      return isDeclined(climbs[id].status()) ? absl::OkStatus() : climbs[id].status();
    }));

    std::vector<Layout*> candidates;
    absl::Status declined;
    for (auto& layouts : climbs) {
      declined.Update(layouts.status());
      if (!layouts.ok()) continue;
      for (Layout& layout : *layouts) candidates.push_back(&layout);
    }
    if (candidates.empty()) return refuse(declined);
    RETURN_IF_ERROR(planContenders(
        sortedBy(std::move(candidates), [](const Layout* one) { return rankOf(*one); })));

    std::vector<Layout> best;
    for (const auto& layouts : climbs) {
      if (layouts.ok() && !layouts->empty()) best.push_back(std::ranges::min(*layouts, {}, rankOf));
    }
    return sortedBy(std::move(best), rankOf);
  }

 private:
  absl::Status refuse(const absl::Status& declined) const {
    const std::string problem =
        absl::StrFormat("no layout of %d rank%s gives --global-batch %d", request_.ranks,
                        request_.ranks == 1 ? "" : "s", request_.global_rows);
    if (declined.ok()) {
      return badInput("%s; it must be a multiple of the ranks times --batch, in at most %d steps",
                      problem, kMaxMicroSteps);
    }
    return withContext(declined,
                       "%s; make it a multiple of the ranks times --batch. The compiler declines "
                       "the layouts that divide it",
                       problem);
  }

  /// The micro-batches that give the global batch, in rising order.
  std::vector<int64_t> listSizes(format::Mesh mesh) const {
    const int data_ranks = mesh.size(format::kDataAxes);
    if (request_.global_rows % data_ranks != 0) return {};
    const int64_t rank_rows = request_.global_rows / data_ranks;
    const std::optional<int64_t> given = whole_.setup().options().model.batch;
    std::vector<int64_t> sizes = divisorsOf(rank_rows);
    std::erase_if(sizes, [&](int64_t rows) {
      return rows != given.value_or(rows) || rank_rows / rows > kMaxMicroSteps;
    });
    return sizes;
  }

  /// Bounds ever larger micro-batches, until one does not fit or its recomputation costs more than
  /// its size gains. Sizes below one that will fit without recomputation are passed over.
  absl::StatusOr<std::vector<Layout>> climb(const Division& division) const {
    const format::Mesh& mesh = division.mesh;
    std::vector<Layout> layouts;
    // Without replicas a mesh is among the smallest, and is needed to say what would fit.
    const bool is_hopeless = !whole_.setup().overrides().mesh && mesh.replicas > 1 &&
                             whole_.stateBytes() / (mesh.shards * mesh.tensor_parts) > limit_bytes_;
    if (is_hopeless) return layouts;
    const std::vector<int64_t> sizes = listSizes(mesh);

    const Setup divided = whole_.setup().withLayout(mesh, division.splits_sequence);
    const int64_t rank_rows = request_.global_rows / mesh.size(format::kDataAxes);
    for (auto size = sizes.begin(); size != sizes.end();) {
      const absl::StatusOr<Trial> trial =
          Trial::of(divided.withBatch(*size).withMicroSteps(rank_rows / *size));
      if (isDeclined(trial.status()) && !layouts.empty()) break;
      RETURN_IF_ERROR(trial.status());
      const Layout layout = bound(*trial);
      const bool is_worse = !layouts.empty() && rankOf(layout) > rankOf(layouts.back());
      const bool recomputes = figuresOf(trial->plain()).peak_bytes > limit_bytes_;
      layouts.push_back(layout);

      if (!layout.is_too_large && !(is_worse && recomputes)) {
        const auto roomy = std::ranges::upper_bound(sizes, rowsWithoutRecomputation(*trial));
        size = roomy - size > 1 ? roomy - 1 : size + 1;
      } else if (*size < sizes.back() && sizes.back() <= *size * kUnaccumulatedReach) {
        size = sizes.end() - 1;
      } else {
        break;
      }
    }
    return layouts;
  }

  Layout bound(const Trial& trial) const {
    Layout layout{
        .setup = trial.setup(), .shape = trial.shape(), .least_bytes = trial.leastBytes()};
    layout.is_too_large = layout.least_bytes > limit_bytes_;
    // Less memory does not hide more of the collectives, and even `none` gathers weights twice.
    const schema::SummaryT& plain = *trial.plain().summary;
    layout.least_seconds = plain.step_seconds / (1 + plain.recompute_overhead);
    if (!layout.is_too_large && figuresOf(trial.plain()).peak_bytes > limit_bytes_) {
      layout.least_seconds = std::max(layout.least_seconds, trial.leastSeconds(limit_bytes_));
    }
    return layout;
  }

  /// Errs on the low side, since some of what it scales does not grow with the rows.
  double rowsWithoutRecomputation(const Trial& trial) const {
    const int64_t fixed_bytes = trial.fixedBytes();
    const int64_t varying_bytes = figuresOf(trial.plain()).peak_bytes - fixed_bytes;
    return static_cast<double>(trial.shape().rows) *
           static_cast<double>(limit_bytes_ - fixed_bytes) /
           static_cast<double>(std::max<int64_t>(varying_bytes, 1));
  }

  /// Takes the candidates in the order of their bounds.
  absl::Status planContenders(const std::vector<Layout*>& candidates) const {
    double best_seconds = std::numeric_limits<double>::infinity();
    for (size_t first = 0; first < candidates.size(); first += kPlannedTogether) {
      std::vector<Layout*> wave;
      for (size_t id = first; id < std::min(first + kPlannedTogether, candidates.size()); ++id) {
        Layout* layout = candidates[id];
        if (!layout->is_too_large && layout->least_seconds < best_seconds) wave.push_back(layout);
      }
      RETURN_IF_ERROR(
          runInParallel(threads_, wave.size(), [&](size_t id) { return plan(*wave[id]); }));
      for (const Layout* layout : wave) {
        if (layout->figures) best_seconds = std::min(best_seconds, layout->figures->step_seconds);
      }
    }
    return absl::OkStatus();
  }

  absl::Status plan(Layout& layout) const {
    ASSIGN_OR_RETURN(Trial trial, Trial::of(layout.setup));
    ASSIGN_OR_RETURN(const Outcome outcome, trial.outcome(request_.budget_bytes));
    layout.figures = outcome.figures;
    layout.is_too_large = !outcome.figures;
    return absl::OkStatus();
  }

  const Trial& whole_;
  const LayoutRequest& request_;
  int64_t limit_bytes_;
  int threads_;
};

}  // namespace

absl::StatusOr<std::vector<Layout>> findLayouts(const Trial& whole, const LayoutRequest& request) {
  return LayoutFinder(whole, request).find();
}

std::vector<int64_t> divisorsOf(int64_t number) {
  std::vector<int64_t> divisors;
  for (int64_t small = 1; small * small <= number; ++small) {
    if (number % small != 0) continue;
    divisors.push_back(small);
    if (small * small < number) divisors.push_back(number / small);
  }
  std::ranges::sort(divisors);
  return divisors;
}

}  // namespace reprise::tuner
