#include "compiler/tuner/frontier.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_cat.h"

#include "compiler/tuner/framework_advice.h"
#include "compiler/tuner/sorting.h"
#include "compiler/tuner/threads.h"
#include "support/byte_size.h"
#include "support/status.h"

namespace reprise::tuner {
namespace {

/// How many budgets are tried between the two ends.
constexpr int kInnerBudgets = 14;
/// Extra time that is recommended for the memory it saves, when nothing says how much there is.
constexpr double kNegligibleOverhead = 0.02;
/// Overlapping collectives use whatever room they get, so the peaks need not settle. A budget
/// stands for the peak if no more than this part of the planner's room is left unused.
constexpr int64_t kUnusedRoomDivisor = 200;

/// The policies that frameworks have names for, and a few of each family.
bool isPrincipal(const Policy& policy, int layers) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"none", "full", "selective", "fine_grained", "every:2", "every:3", "every:4", "every:8",
       "two_in_three", "three_in_four", "uniform:2", "uniform:4"});
  const std::string name = policy.name();
  return std::ranges::count(kNames, name) > 0 || name == absl::StrCat("block:", layers / 2) ||
         name == absl::StrCat("selective:", layers / 2);
}

void sortByMemory(std::vector<Point>& points) {
  points = sortedBy(std::move(points), [](const Point& point) {
    return std::pair(point.predicted.peak_bytes, point.predicted.step_seconds);
  });
}

const Point* findFlagged(const std::vector<Point>& points, bool Point::* flag) {
  const auto found = std::ranges::find(points, true, flag);
  return found == points.end() ? nullptr : &*found;
}

class Tracer {
 public:
  Tracer(Trial& trial, const FrontierRequest& request)
      : trial_(trial),
        request_(request),
        fixed_bytes_(trial.fixedBytes()),
        floor_bytes_(trial.floorBytes()) {}

  absl::StatusOr<Frontier> trace() && {
    RETURN_IF_ERROR(addPointsBetweenEnds());
    RETURN_IF_ERROR(addPointFor(request_.budget_bytes).status());
    for (const int64_t bytes : request_.stops) RETURN_IF_ERROR(addPointFor(bytes).status());
    RETURN_IF_ERROR(placePolicies());
    for (const Point& policy : frontier_.policies) RETURN_IF_ERROR(undercut(policy));
    RETURN_IF_ERROR(recommend());
    for (const int64_t bytes : request_.stops) fastestWithin(bytes).is_asked_for = true;
    RETURN_IF_ERROR(boundTimes());
    if (request_.keeps_details) RETURN_IF_ERROR(addDetails());
    return std::move(frontier_);
  }

 private:
  /// The plan for a budget may differ from the plan for its own peak, so this follows the peaks
  /// down until they agree. A budget below the floor stands for the floor.
  absl::StatusOr<Figures> addPointFor(std::optional<int64_t> budget_bytes) {
    if (budget_bytes) budget_bytes = std::max(*budget_bytes, floor_bytes_);
    while (true) {
      ASSIGN_OR_RETURN(Figures figures, trial_.figures(Policy(), budget_bytes));
      if (trial_.overlaps() && budget_bytes &&
          *budget_bytes - figures.peak_bytes <=
              (*budget_bytes - fixed_bytes_) / kUnusedRoomDivisor) {
        figures.peak_bytes = *budget_bytes;
      }
      if (std::exchange(budget_bytes, figures.peak_bytes) != figures.peak_bytes) continue;
      add({.budget_bytes = budget_bytes, .predicted = figures});
      return figures;
    }
  }

  Point& fastestWithin(int64_t budget_bytes) {
    return frontier_.points[frontier_.fastestWithin(budget_bytes) - frontier_.points.data()];
  }

  bool isMatched(const Figures& figures) const {
    const Point* rival = frontier_.fastestWithin(figures.peak_bytes);
    return rival && rival->predicted.step_seconds <= figures.step_seconds;
  }

  void add(Point point) {
    if (isMatched(point.predicted)) return;
    std::erase_if(frontier_.points, [&](const Point& other) {
      return other.predicted.peak_bytes >= point.predicted.peak_bytes &&
             other.predicted.step_seconds >= point.predicted.step_seconds;
    });
    frontier_.points.push_back(std::move(point));
    sortByMemory(frontier_.points);
  }

  /// Each further budget halves the largest rectangle in which the curve is unknown.
  absl::Status addPointsBetweenEnds() {
    ASSIGN_OR_RETURN(const Figures floor, addPointFor(floor_bytes_));
    ASSIGN_OR_RETURN(const Figures top, addPointFor(std::nullopt));
    std::map<int64_t, double> seconds_at = {{floor.peak_bytes, floor.step_seconds},
                                            {top.peak_bytes, top.step_seconds}};
    for (int round = 0; round < kInnerBudgets; ++round) {
      double largest_area = 0;
      int64_t middle_bytes = 0;
      for (auto low = seconds_at.begin(), high = std::next(low); high != seconds_at.end();
           low = high++) {
        const int64_t half_bytes = (high->first - low->first) / 2;
        const double area = static_cast<double>(half_bytes) * (low->second - high->second);
        if (area <= largest_area) continue;
        largest_area = area;
        middle_bytes = low->first + half_bytes;
        if (half_bytes >= kMebibyte) middle_bytes -= middle_bytes % kMebibyte;
      }
      if (largest_area == 0) break;
      ASSIGN_OR_RETURN(const Figures middle, addPointFor(middle_bytes));
      seconds_at[middle_bytes] = seconds_at[middle.peak_bytes] = middle.step_seconds;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Point>> sketchPolicies() {
    const StepSolver& solver = trial_.step().solver();
    std::vector<Point> points;
    for (const Policy& policy : solver.manualPolicies()) points.push_back({.policy = policy});
    if (const std::optional<Policy>& users = request_.users_policy) {
      // Planning it in full refuses a policy that the model has no layers for.
      RETURN_IF_ERROR(trial_.step().plan(*users, std::nullopt).status());
      const auto known = std::ranges::find(points, users->name(),
                                           [](const Point& point) { return point.policy.name(); });
      (known != points.end() ? *known : points.emplace_back(Point{*users})).is_users = true;
    }
    RETURN_IF_ERROR(runInParallel(trial_.step().options().threads, points.size(), [&](size_t id) {
      points[id].predicted = trial_.sketch(solver.place(points[id].policy));
      return absl::OkStatus();
    }));
    return points;
  }

  /// Where collectives overlap, a policy's time takes a whole program, so only the principal ones
  /// are placed.
  absl::Status placePolicies() {
    ASSIGN_OR_RETURN(frontier_.policies, sketchPolicies());
    const int layers = trial_.step().solver().layers();
    const Point* advised = bestManualPolicy(frontier_.policies, trial_.step().origin().framework,
                                            layers, request_.budget_bytes.value_or(targetBytes()));
    std::vector<Point> placed;
    for (const Point& sketch : frontier_.policies) {
      const bool is_principal =
          sketch.is_users || &sketch == advised || isPrincipal(sketch.policy, layers);
      if (!is_principal && trial_.overlaps()) continue;
      Point& point = placed.emplace_back(sketch);
      if (request_.budget_bytes >= point.predicted.peak_bytes) {
        point.budget_bytes = request_.budget_bytes;
      }
      if (trial_.overlaps()) {
        ASSIGN_OR_RETURN(point.predicted, trial_.figures(point.policy, point.budget_bytes));
      }
      if (!is_principal || point.predicted.peak_bytes < floor_bytes_) continue;
      ASSIGN_OR_RETURN(const Figures rival, trial_.figures(Policy(), point.predicted.peak_bytes));
      point.auto_seconds = rival.step_seconds;
    }
    frontier_.policies = std::move(placed);
    sortByMemory(frontier_.policies);
    return absl::OkStatus();
  }

  /// Makes sure of a point that is no larger and no slower than a policy.
  absl::Status undercut(const Point& policy) {
    const Figures& figures = policy.predicted;
    if (isMatched(figures) && !policy.is_users) return absl::OkStatus();
    RETURN_IF_ERROR(addPointFor(figures.peak_bytes).status());
    if (isMatched(figures)) return absl::OkStatus();
    // The search only estimates how collectives will overlap, so a policy can come out ahead.
    ASSIGN_OR_RETURN(const Figures own, trial_.figures(policy.policy, figures.peak_bytes));
    add({.policy = policy.policy,
         .budget_bytes = own == figures ? figures.peak_bytes : policy.budget_bytes,
         .predicted = figures});
    return absl::OkStatus();
  }

  /// The memory to recommend when there is no budget.
  int64_t targetBytes() const {
    const double fastest_seconds = frontier_.points.back().predicted.step_seconds;
    const auto is_fast = [&](const Point& point) {
      return point.predicted.step_seconds <= fastest_seconds * (1 + kNegligibleOverhead);
    };
    const Point* users = frontier_.usersPolicy();
    if (users && !is_fast(*users)) return users->predicted.peak_bytes;
    return std::ranges::find_if(frontier_.points, is_fast)->predicted.peak_bytes;
  }

  absl::Status recommend() {
    frontier_.advised_bytes = request_.budget_bytes.value_or(targetBytes());
    if (frontier_.advised_bytes < floor_bytes_) return absl::OkStatus();
    if (request_.budget_bytes) {
      // Collectives may overlap better within the whole budget than within the peak that results.
      ASSIGN_OR_RETURN(const Figures whole, trial_.figures(Policy(), request_.budget_bytes));
      add({.budget_bytes = request_.budget_bytes, .predicted = whole});
    }
    Point& point = fastestWithin(frontier_.advised_bytes);
    point.is_recommended = true;
    const int64_t round_bytes =
        request_.budget_bytes.value_or(roundBudgetUp(point.predicted.peak_bytes, frontier_));
    ASSIGN_OR_RETURN(const Figures figures, trial_.figures(point.policy, round_bytes));
    if (figures == point.predicted) point.budget_bytes = round_bytes;
    return absl::OkStatus();
  }

  absl::Status boundTimes() {
    std::vector<Point>& points = frontier_.points;
    RETURN_IF_ERROR(runInParallel(trial_.step().options().threads, points.size(), [&](size_t id) {
      const auto& [peak_bytes, step_seconds] = points[id].predicted;
      points[id].step_seconds_lower_bound = std::min(trial_.leastSeconds(peak_bytes), step_seconds);
      return absl::OkStatus();
    }));
    // What bounds the time in more memory bounds it in less.
    for (size_t id = points.size() - 1; id-- > 0;) {
      double& bound = points[id].step_seconds_lower_bound;
      bound = std::max(bound, points[id + 1].step_seconds_lower_bound);
    }
    return absl::OkStatus();
  }

  absl::Status addDetails() {
    for (std::vector<Point>* points : {&frontier_.points, &frontier_.policies}) {
      for (Point& point : *points) {
        if (points == &frontier_.policies && !point.isPrincipal()) continue;
        ASSIGN_OR_RETURN(const schema::ProgramT program,
                         trial_.step().plan(point.policy, point.budget_bytes));
        point.details = page::detailsOf(program);
      }
    }
    return absl::OkStatus();
  }

  Trial& trial_;
  const FrontierRequest& request_;
  int64_t fixed_bytes_;
  int64_t floor_bytes_;
  Frontier frontier_;
};

}  // namespace

const Point* Frontier::fastestWithin(int64_t budget_bytes) const {
  const auto above = std::ranges::upper_bound(
      points, budget_bytes, {}, [](const Point& point) { return point.predicted.peak_bytes; });
  return above == points.begin() ? nullptr : &*std::prev(above);
}

const Point* Frontier::recommended() const { return findFlagged(points, &Point::is_recommended); }

const Point* Frontier::usersPolicy() const { return findFlagged(policies, &Point::is_users); }

absl::StatusOr<Frontier> traceFrontier(Trial& trial, const FrontierRequest& request) {
  return Tracer(trial, request).trace();
}

int64_t roundBudgetUp(int64_t bytes, const Frontier& frontier) {
  constexpr int64_t kLeastUnitsAcross = 200;
  const int64_t width_bytes =
      frontier.points.back().predicted.peak_bytes - frontier.points.front().predicted.peak_bytes;
  const int64_t unit_bytes =
      width_bytes == 0 || width_bytes >= kLeastUnitsAcross * kMebibyte ? kMebibyte : kKibibyte;
  return (bytes + unit_bytes - 1) / unit_bytes * unit_bytes;
}

}  // namespace reprise::tuner
