#include "passes/rematerialize.h"

#include "mlir/IR/IRMapping.h"

#include "passes/passes.h"
#include "passes/planner/checkpoint_solver.h"
#include "passes/planner/greedy_solver.h"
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
  return std::make_unique<planner::GreedySolver>(std::vector<planner::Schedule>{seed});
}

/// Rebuilds the entry with one call for each step.
void applyPlan(const PlanningProblem& problem, const planner::Plan& plan) {
  EntryOp entry = problem.entry;
  auto originals = llvm::to_vector(llvm::make_pointer_range(entry.getBody()->without_terminator()));
  auto b = mlir::OpBuilder::atBlockTerminator(entry.getBody());
  mlir::IRMapping latest;
  auto resolve = [&](auto& self, Value value) -> Value {
    auto view = value.getDefiningOp<ViewOp>();
    if (!view) return latest.lookupOrDefault(value);
    Value source = self(self, view->getOperand(0));
    Operation* copy = b.clone(*view);
    copy->setOperand(0, source);
    return copy->getResult(0);
  };

  for (const planner::Step& step : plan.steps) {
    CallOp call = problem.calls[step.op];
    auto inputs =
        llvm::map_to_vector(call.getInputs(), [&](Value x) { return resolve(resolve, x); });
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
    RematerializeOptions options{.policy = policy};
    if (budget > 0) options.budget_bytes = budget;
    auto fit = [&](EntryOp entry) -> LogicalResult {
      llvm::FailureOr<Rematerialization> result = rematerialize(entry, options);
      if (failed(result) || budget <= 0 || budget >= result->min_budget_bytes) return result;
      return entry.emitError("the step needs ") << result->min_budget_bytes << " bytes";
    };
    if (failed(onTrainEntry(getOperation(), fit))) signalPassFailure();
  }
};

}  // namespace

llvm::FailureOr<Rematerialization> rematerialize(EntryOp entry,
                                                 const RematerializeOptions& options) {
  llvm::FailureOr<PlanningProblem> problem = PlanningProblem::of(entry);
  if (failed(problem)) return failure();
  std::unique_ptr<planner::Solver> solver = makeSolver(options.policy, *problem);
  if (!solver) {
    return entry.emitError("unknown policy '") << options.policy << "'; use auto, none or full";
  }

  // The reserve grows a little with the length of the plan, which is known only afterwards. So
  // leave room for twice the ops, and solve again only if the smallest plan is longer still.
  int64_t commands = 2 * std::ssize(problem->calls);
  auto solve = [&] {
    std::optional<int64_t> arena_bytes = options.budget_bytes;
    if (arena_bytes)
      arena_bytes = std::max<int64_t>(0, *arena_bytes - options.reserve_bytes(commands));
    return solver->solve(problem->graph, arena_bytes);
  };
  planner::Solution solution = solve();
  if (std::ssize(solution.smallest.steps) > commands) {
    commands = std::ssize(solution.smallest.steps);
    if (options.budget_bytes) solution = solve();
  }

  bool is_usable = solution.plan && std::ssize(solution.plan->steps) <= commands;
  const planner::Plan& plan = is_usable ? *solution.plan : solution.smallest;
  if (failed(problem->verify(plan))) return failure();
  applyPlan(*problem, plan);
  return Rematerialization{.min_budget_bytes =
                               solution.smallest.arena_bytes + options.reserve_bytes(commands)};
}

}  // namespace reprise
