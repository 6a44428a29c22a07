#include "passes/assign_memory.h"

#include <numeric>

#include "dialects/exec/ops.h"
#include "dialects/graph/kernels.h"
#include "passes/passes.h"
#include "passes/planner/placement.h"
#include "passes/planning_problem.h"
#include "passes/utilities.h"

namespace reprise {

#define GEN_PASS_DEF_ASSIGNMEMORYPASS
#include "passes/passes.h.inc"

namespace {

using namespace graph;

exec::SlicesAttr slicesOf(mlir::MLIRContext* context, ValueRange values,
                          ArrayRef<int64_t> base_offsets) {
  SmallVector<exec::SliceAttr> slices;
  for (auto [value, offset] : llvm::zip(values, base_offsets)) {
    slices.push_back(exec::SliceAttr::get(context, offset + storageOf(value).offset_bytes,
                                          sizeBytes(value.getType())));
  }
  return exec::SlicesAttr::get(context, slices);
}

void buildArena(const PlanningProblem& problem, const planner::Plan& plan) {
  EntryOp entry = problem.entry;
  mlir::MLIRContext* context = entry.getContext();
  mlir::OpBuilder b(entry);
  b.createBlock(&exec::ArenaOp::create(b, entry.getLoc(), plan.arena_bytes).getRegion());
  for (auto [id, offset] : llvm::zip(llvm::seq(problem.variables.size()), plan.resident_offsets)) {
    VariableOp variable = problem.variables[id];
    exec::PlaceOp::create(b, variable.getLoc(), variable.getSymName(),
                          exec::SliceAttr::get(context, offset, sizeBytes(variable.getType())));
  }

  b.createBlock(&exec::EntryOp::create(b, entry.getLoc(), entry.getSymName()).getRegion());
  for (const planner::Step& step : plan.steps) {
    CallOp call = problem.calls[step.op];
    auto launch = exec::LaunchOp::create(b, call.getLoc(), call.getKernel(),
                                         slicesOf(context, call.getInputs(), step.input_offsets),
                                         slicesOf(context, call.getOutputs(), step.output_offsets),
                                         /*workspace=*/nullptr, call.getRecomputed());
    if (int64_t bytes = problem.graph.ops[step.op].workspace_bytes; bytes > 0) {
      launch.setWorkspaceAttr(exec::SliceAttr::get(context, step.workspace_offset, bytes));
    }
    launch->setDiscardableAttrs(call->getDiscardableAttrDictionary());
  }
}

/// By value: whether an update reads it whole, or it is a partial sum of such a value.
std::vector<bool> findWeightGradients(const PlanningProblem& problem) {
  const planner::Graph& graph = problem.graph;
  std::vector<bool> is_gradient(graph.values.size());
  for (size_t id = graph.ops.size(); id-- > 0;) {
    bool is_update = tagOf(problem.calls[id]).getPhase() == Phase::Update;
    for (const planner::Overwrite& overwrite : graph.ops[id].overwrites) {
      if (is_gradient[overwrite.output]) is_gradient[overwrite.input] = true;
      if (!is_update || !overwrite.required) continue;
      for (planner::ValueId input : graph.ops[id].inputs) {
        if (graph.values[input].bytes == graph.values[overwrite.input].bytes) {
          is_gradient[input] = true;
        }
      }
    }
  }
  return is_gradient;
}

ArenaPeak accountForPeak(const PlanningProblem& problem, const planner::Plan& plan) {
  std::vector<bool> is_weight_gradient = findWeightGradients(problem);
  std::vector<bool> is_forward(problem.graph.values.size());
  for (auto [op, call] : llvm::zip(problem.graph.ops, problem.calls)) {
    for (planner::ValueId output : op.outputs) {
      is_forward[output] = tagOf(call).getPhase() == Phase::Forward;
    }
  }

  planner::PeakUse use = planner::peakUse(problem.graph, plan);
  ArenaPeak peak{.workspace_bytes = use.workspace_bytes};
  for (planner::ValueId value : use.values) {
    int64_t& total = is_forward[value]           ? peak.activation_bytes
                     : is_weight_gradient[value] ? peak.weight_gradient_bytes
                                                 : peak.activation_gradient_bytes;
    total += problem.graph.values[value].bytes;
  }
  return peak;
}

struct AssignMemory : impl::AssignMemoryPassBase<AssignMemory> {
  using Base::Base;

  void runOnOperation() override {
    auto assign = [&](EntryOp entry) { return assignMemory(entry, alignment); };
    if (failed(onTrainEntry(getOperation(), assign))) signalPassFailure();
  }
};

}  // namespace

llvm::FailureOr<ArenaPeak> assignMemory(EntryOp entry, int64_t alignment_bytes) {
  llvm::FailureOr<PlanningProblem> problem = PlanningProblem::of(entry, alignment_bytes);
  if (failed(problem)) return failure();
  planner::Schedule in_order(problem->calls.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  planner::Plan plan = planner::place(problem->graph, in_order);
  if (failed(problem->verify(plan))) return failure();

  buildArena(*problem, plan);
  ArenaPeak peak = accountForPeak(*problem, plan);
  entry.erase();
  return peak;
}

}  // namespace reprise
