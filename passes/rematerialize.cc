#include "passes/rematerialize.h"

#include "mlir/IR/IRMapping.h"

#include "dialects/graph/kernels.h"
#include "passes/passes.h"
#include "passes/planner/checkpoint_solver.h"
#include "passes/planner/lower_bound.h"
#include "passes/planner/ordering.h"
#include "passes/planner/search_solver.h"
#include "passes/planning_problem.h"
#include "passes/utilities.h"

namespace reprise {

#define GEN_PASS_DEF_REMATERIALIZEPASS
#include "passes/passes.h.inc"

namespace {

using namespace graph;

/// The number of manual policies grows with depth, and so does the time that each takes.
constexpr int kMaxSeededLayers = 256;

std::vector<OpPlace> placesOf(const PlanningProblem& problem) {
  std::vector<OpPlace> places;
  for (CallOp call : problem.calls) {
    TagAttr tag = tagOf(call);
    places.push_back({tag.getPhase() == Phase::Forward, tag.getLayer(), tag.getRole()});
  }
  return places;
}

llvm::FailureOr<planner::Solution> solve(const PlanningProblem& problem,
                                         const PlanRequest& request) {
  std::vector<OpPlace> places = placesOf(problem);
  int layers = 0;
  for (const OpPlace& place : places) layers = std::max(layers, place.layer.value_or(-1) + 1);
  if (request.policy.needsLayers() && layers == 0) {
    return mlir::emitError(problem.entry->getLoc(), "--recompute ")
           << request.policy.name() << " goes by layers, but no op is tagged with one; use auto";
  }
  if (!request.policy.isAuto()) {
    return planner::CheckpointSolver(request.policy.decide(places))
        .solve(problem.graph, request.arena_limit_bytes);
  }

  planner::SearchOptions options{.effort = request.effort, .keeps_order = request.keeps_order};
  planner::GraphIndex index(problem.graph);
  for (const Policy& policy : Policy::manual(std::min(layers, kMaxSeededLayers))) {
    options.seeds.push_back(planner::checkpointedSchedule(index, policy.decide(places)));
  }
  return planner::SearchSolver(std::move(options)).solve(problem.graph, request.arena_limit_bytes);
}

/// Rebuilds the entry with one call for each step.
LogicalResult applyPlan(const PlanningProblem& problem, const planner::Plan& plan) {
  if (failed(problem.verify(plan))) return failure();
  EntryOp entry = problem.entry;
  auto originals = llvm::to_vector(llvm::make_pointer_range(entry.getBody()->without_terminator()));
  auto b = mlir::OpBuilder::atBlockTerminator(entry.getBody());
  mlir::IRMapping latest;
  auto resolve = [&](Value value) {
    return copyViews(b, value, latest.lookupOrDefault(storageOf(value).base));
  };

  for (const planner::Step& step : plan.steps) {
    CallOp call = problem.calls[step.op];
    auto inputs = llvm::map_to_vector(call.getInputs(), resolve);
    bool is_repeat = latest.contains(call->getResult(0));
    auto copy = cast<CallOp>(b.clone(*call, latest));
    copy->setOperands(inputs);
    copy.setRecomputed(is_repeat);
  }
  for (Operation* op : originals) {
    if (isa<StoreOp>(op)) b.clone(*op, latest);
  }
  for (Operation* op : llvm::reverse(originals)) {
    if (!isa<LoadOp>(op)) op->erase();
  }
  return success();
}

/// Orders an entry that recomputes nothing, and returns its arena.
llvm::FailureOr<int64_t> planPlainly(EntryOp entry, int64_t alignment_bytes) {
  llvm::FailureOr<PlanningProblem> problem = PlanningProblem::of(entry, alignment_bytes);
  if (failed(problem)) return failure();
  planner::Plan plan =
      planner::place(problem->graph, planner::baseOrder(planner::GraphIndex(problem->graph)));
  if (failed(applyPlan(*problem, plan))) return failure();
  return plan.arena_bytes;
}

struct Rematerialize : impl::RematerializePassBase<Rematerialize> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(fit(getOperation()))) signalPassFailure();
  }

  LogicalResult fit(ModuleOp module) {
    absl::StatusOr<Policy> parsed = Policy::parse(policy.getValue());
    if (!parsed.ok()) return module.emitError(std::string(parsed.status().message()));
    PlanRequest request{.policy = *parsed, .alignment_bytes = alignment};
    if (budget > 0) request.arena_limit_bytes = budget;
    llvm::FailureOr<PlanLimits> limits = rematerialize(module, request);
    if (failed(limits) || budget <= 0 || budget >= limits->least_arena_bytes) return limits;
    return module.emitError("the step needs ") << limits->least_arena_bytes << " bytes";
  }
};

}  // namespace

llvm::FailureOr<PlanLimits> rematerialize(ModuleOp module, const PlanRequest& request) {
  EntryOp train = findTrainEntry(module);
  if (!train) return failure();
  int64_t others_bytes = 0;
  for (EntryOp entry : module.getOps<EntryOp>()) {
    if (entry == train) continue;
    llvm::FailureOr<int64_t> bytes = planPlainly(entry, request.alignment_bytes);
    if (failed(bytes)) return failure();
    others_bytes = std::max(others_bytes, *bytes);
  }

  llvm::FailureOr<PlanningProblem> problem = PlanningProblem::of(train, request.alignment_bytes);
  if (failed(problem)) return failure();
  llvm::FailureOr<planner::Solution> solution = solve(*problem, request);
  if (failed(solution)) return failure();
  const planner::Plan& plan = solution->plan ? *solution->plan : solution->smallest;

  planner::BoundOptions bounding{.effort = request.effort, .keeps_order = request.keeps_order};
  PlanLimits limits{.least_arena_bytes = std::max(others_bytes, solution->smallest.arena_bytes),
                    .arena_lower_bound_bytes = planner::memoryLowerBound(problem->graph, bounding)};
  if (solution->plan && plan.steps.size() > problem->calls.size()) {
    int64_t room_bytes = request.arena_limit_bytes.value_or(plan.arena_bytes);
    limits.most_seconds_above_optimal =
        std::max(0.0, plan.cost - planner::costLowerBound(problem->graph, room_bytes, bounding));
  }
  if (failed(applyPlan(*problem, plan))) return failure();
  return limits;
}

}  // namespace reprise
