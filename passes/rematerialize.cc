#include "passes/rematerialize.h"

#include "mlir/IR/IRMapping.h"

#include "dialects/graph/kernels.h"
#include "passes/passes.h"
#include "passes/planner/checkpoint_solver.h"
#include "passes/planner/search_solver.h"
#include "passes/planning_problem.h"
#include "passes/utilities.h"

namespace reprise {

#define GEN_PASS_DEF_REMATERIALIZEPASS
#include "passes/passes.h.inc"

namespace {

using namespace graph;

planner::CheckpointPolicy checkpointEveryLayer(const PlanningProblem& problem) {
  planner::CheckpointPolicy policy;
  for (CallOp call : problem.calls) {
    TagAttr tag = tagOf(call);
    bool is_forward = tag.getPhase() == Phase::Forward;
    policy.is_forward.push_back(is_forward);
    policy.segment.push_back(is_forward ? static_cast<int>(tag.getLayer().value_or(-1)) : -1);
  }
  return policy;
}

/// Null for an unknown policy.
std::unique_ptr<planner::Solver> makeSolver(StringRef policy, const PlanningProblem& problem) {
  if (policy == "none") {
    return std::make_unique<planner::CheckpointSolver>(planner::CheckpointPolicy{});
  }
  auto full = std::make_unique<planner::CheckpointSolver>(checkpointEveryLayer(problem));
  if (policy == "full") return full;
  if (policy != "auto") return nullptr;
  planner::Schedule seed = planner::scheduleOf(full->solve(problem.graph, std::nullopt).smallest);
  return std::make_unique<planner::SearchSolver>(planner::SearchOptions{.seeds = {seed}});
}

/// Rebuilds the entry with one call for each step.
void applyPlan(const PlanningProblem& problem, const planner::Plan& plan) {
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
}

struct Rematerialize : impl::RematerializePassBase<Rematerialize> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<int64_t> limit_bytes;
    if (budget > 0) limit_bytes = budget;
    auto fit = [&](EntryOp entry) -> LogicalResult {
      llvm::FailureOr<int64_t> least_bytes = rematerialize(entry, policy, limit_bytes, alignment);
      if (failed(least_bytes) || !limit_bytes || *limit_bytes >= *least_bytes) return least_bytes;
      return entry.emitError("the step needs ") << *least_bytes << " bytes";
    };
    if (failed(onTrainEntry(getOperation(), fit))) signalPassFailure();
  }
};

}  // namespace

llvm::FailureOr<int64_t> rematerialize(EntryOp entry, StringRef policy,
                                       std::optional<int64_t> arena_limit_bytes,
                                       int64_t alignment_bytes) {
  llvm::FailureOr<PlanningProblem> problem = PlanningProblem::of(entry, alignment_bytes);
  if (failed(problem)) return failure();
  std::unique_ptr<planner::Solver> solver = makeSolver(policy, *problem);
  if (!solver) return entry.emitError("unknown policy '") << policy << "'; use auto, none or full";

  planner::Solution solution = solver->solve(problem->graph, arena_limit_bytes);
  const planner::Plan& plan = solution.plan ? *solution.plan : solution.smallest;
  if (failed(problem->verify(plan))) return failure();
  applyPlan(*problem, plan);
  return solution.smallest.arena_bytes;
}

}  // namespace reprise
