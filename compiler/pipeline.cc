#include "compiler/pipeline.h"

#include "llvm/ADT/StringSet.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

#include "compiler/cpu/passes.h"
#include "compiler/cuda/passes.h"
#include "compiler/profile/apply_profile.h"
#include "compiler/program_writer.h"
#include "compiler/refusal.h"
#include "compiler/summary.h"
#include "dialects/exec/ops.h"
#include "dialects/graph/collectives.h"
#include "passes/parallel/passes.h"
#include "passes/passes.h"
#include "passes/planner/solver.h"
#include "passes/planning_problem.h"
#include "passes/recognize/passes.h"
#include "passes/rematerialize.h"
#include "passes/utilities.h"
#include "runtime/format/reserve.h"
#include "support/file.h"
#include "support/status.h"

namespace reprise {
namespace {

constexpr absl::StatusCode kModel = absl::StatusCode::kInvalidArgument;
constexpr absl::StatusCode kCompiler = absl::StatusCode::kInternal;

/// The reserve allows for the longest plan, so that it is the same under every budget and policy.
format::ReserveInputs reserveInputsOf(const Model& model, int max_threads) {
  ModuleOp module = *model.module;
  auto count = [](auto ops) { return static_cast<int64_t>(llvm::range_size(ops)); };
  format::ReserveInputs inputs{.variables = count(module.getOps<graph::VariableOp>()),
                               .kernels = count(module.getOps<graph::KernelOp>()),
                               .max_threads = max_threads};
  graph::EntryOp main = findMainEntry(module);
  for (graph::EntryOp entry : module.getOps<graph::EntryOp>()) {
    inputs.commands +=
        count(entry.getOps<graph::CallOp>()) * (entry == main ? planner::kMaxStepsPerOp : 1);
  }
  // A constant's elements are in the program as well as in the arena.
  for (graph::VariableOp variable : module.getOps<graph::VariableOp>()) {
    if (variable.getValue()) inputs.asset_bytes += graph::sizeBytes(variable.getType());
  }
  for (const auto& [name, contents] : model.assets) {
    inputs.asset_bytes += std::ssize(contents);
    if (name == "tokenizer.json") inputs.tokenizer_json_bytes = std::ssize(contents);
  }
  return inputs;
}

LogicalResult adoptMesh(ModuleOp module, format::Mesh mesh) {
  if (module->hasAttr(graph::kMeshAttribute) && graph::meshOf(module) != mesh) {
    format::Mesh own = graph::meshOf(module);
    return module.emitError("the graph is written for other ranks; give --parallel dp=")
           << own.replicas << ",fsdp=" << own.shards << ",tp=" << own.tensor_parts;
  }
  graph::setMesh(module, mesh);
  return success();
}

/// Every layer may give the same warning; it is passed on once.
mlir::ScopedDiagnosticHandler passOnWarnings(mlir::MLIRContext& context,
                                             const CompileOptions& options) {
  return {&context, [&, seen = llvm::StringSet<>()](mlir::Diagnostic& diagnostic) mutable {
            if (diagnostic.getSeverity() != mlir::DiagnosticSeverity::Warning) return failure();
            if (seen.insert(diagnostic.str()).second) options.notify(diagnostic.str());
            return success();
          }};
}

}  // namespace

void registerDialects(mlir::DialectRegistry& registry) {
  registry.insert<graph::GraphDialect, exec::ExecDialect>();
  cpu::registerEmittedDialects(registry);
  cuda::registerEmittedDialects(registry);
}

std::unique_ptr<mlir::MLIRContext> createContext() {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  auto context =
      std::make_unique<mlir::MLIRContext>(registry, mlir::MLIRContext::Threading::DISABLED);
  context->loadAllAvailableDialects();
  context->printOpOnDiagnostic(false);
  return context;
}

Pipeline::Pipeline(Model model, std::string name, CompileOptions options,
                   std::unique_ptr<Backend> backend)
    : model_(std::move(model)),
      options_(std::move(options)),
      backend_(std::move(backend)),
      diagnostics_(*model_.module->getContext(), std::move(name)) {
  if (!options_.budget_bytes) options_.budget_bytes = backend_->traits().memory_bytes;
  if (options_.frozen_precision.empty()) {
    bool is_base_fixed = model_.adapter || options_.model.predictions == Predictions::kOnly;
    options_.frozen_precision = is_base_fixed ? options_.precision : "f32";
  }
}

absl::Status Pipeline::prepareModel() {
  RETURN_IF_ERROR(stage("model", kModel, [&] { return adoptMesh(*model_.module, options_.mesh); }));
  if (!options_.freeze.empty()) {
    RETURN_IF_ERROR(stage(createFreezePass({llvm::to_vector(options_.freeze)}), kModel));
  }
  if (!options_.loss.empty()) RETURN_IF_ERROR(stage(createAttachLossPass({options_.loss}), kModel));
  if (options_.model.predictions != Predictions::kNone) {
    RETURN_IF_ERROR(stage(createDeriveForwardPass(), kModel));
  }
  if (!model_.files.empty()) RETURN_IF_ERROR(recognizeImported());
  RETURN_IF_ERROR(stage(createSinkTransposesPass(), kCompiler));
  return stage(createBoundInputsPass(), kCompiler);
}

absl::Status Pipeline::chunkRows() {
  return stage(createChunkRowsPass({.max_bytes = backend_->traits().rows_chunk_bytes}), kCompiler);
}

absl::Status Pipeline::dropTraining() {
  RETURN_IF_ERROR(chunkRows());
  Operation* end = findTrainEntry(*model_.module).getBody()->getTerminator();
  bool returns_loss = graph::shapeOf(end->getOperand(0)).empty();
  if (returns_loss) RETURN_IF_ERROR(stage(createDeriveEvaluationPass(), kModel));
  return stage(createDropTrainingPass({model_.adapter.has_value()}), kCompiler);
}

absl::Status Pipeline::buildTrainingStep() {
  RETURN_IF_ERROR(prepareModel());
  if (options_.model.predictions == Predictions::kOnly) return dropTraining();
  bool is_parallel = options_.mesh.size() > 1;
  bool narrows_sums = options_.reduce_precision == "bf16";
  if (is_parallel) {
    mlir::ScopedDiagnosticHandler warnings = passOnWarnings(*model_.module->getContext(), options_);
    RETURN_IF_ERROR(stage(createSplitTensorsPass({options_.splits_sequence}), kModel));
    RETURN_IF_ERROR(stage(createSplitBatchesPass(), kModel));
  }
  RETURN_IF_ERROR(chunkRows());
  RETURN_IF_ERROR(stage(createDeriveEvaluationPass(), kModel));
  RETURN_IF_ERROR(stage(createAutodiffPass(), kModel));
  if (is_parallel) {
    bool narrows = options_.precision == "bf16";
    RETURN_IF_ERROR(stage(
        createShardWeightsPass({.narrows_trained = narrows,
                                .narrows_frozen = narrows || options_.frozen_precision == "bf16",
                                .narrows_sums = narrows_sums}),
        kCompiler));
  }
  RETURN_IF_ERROR(stage(createAccumulateGradientsPass({options_.micro_steps}), kModel));
  if (is_parallel) {
    RETURN_IF_ERROR(stage(createSumGradientsPass({.narrows_sums = narrows_sums}), kCompiler));
  }
  RETURN_IF_ERROR(stage(createClipGradientsPass({options_.clip_norm}), kCompiler));
  return stage(createApplyOptimizerPass({options_.optimizer}), kModel);
}

absl::Status Pipeline::recognizeImported() {
  mlir::ScopedDiagnosticHandler warnings = passOnWarnings(*model_.module->getContext(), options_);
  for (std::unique_ptr<mlir::Pass>& pass : createRecognitionPasses()) {
    RETURN_IF_ERROR(stage(std::move(pass), kCompiler));
  }
  return absl::OkStatus();
}

absl::StatusOr<schema::ProgramT> Pipeline::compileStep() {
  RETURN_IF_ERROR(lowerStep());
  ASSIGN_OR_RETURN(schema::ProgramT program, planStep());
  if (!options_.plans_only) RETURN_IF_ERROR(generateCode(program));
  return program;
}

absl::Status Pipeline::lowerStep() {
  Backend::Traits traits = backend_->traits();
  RETURN_IF_ERROR(stage(createChunkLossPass({.max_bytes = traits.logits_chunk_bytes,
                                             .class_multiple = traits.class_multiple}),
                        kModel));
  RETURN_IF_ERROR(stage(createExpandConvolutionsPass({traits.window_chunk_bytes}), kModel));
  RETURN_IF_ERROR(stage(createDecomposePass({.min_groups = traits.min_attention_groups}), kModel));
  RETURN_IF_ERROR(stage(mlir::createCanonicalizerPass(), kCompiler));
  if (options_.frozen_precision == "bf16") {
    RETURN_IF_ERROR(stage(createNarrowFrozenPass(), kCompiler));
  }
  RETURN_IF_ERROR(stage(createFusePass({traits.library_calls}), kCompiler));
  if (options_.precision == "bf16") RETURN_IF_ERROR(stage(createNarrowPass(), kCompiler));
  RETURN_IF_ERROR(
      stage("estimate-kernels", kModel, [&] { return backend_->estimateKernels(*model_.module); }));
  if (options_.profile) {
    RETURN_IF_ERROR(applyProfile(*model_.module, *backend_, options_));
    RETURN_IF_ERROR(stage("apply-profile", kCompiler, [] { return success(); }));
  }
  RETURN_IF_ERROR(dumpPlanningProblem());
  reserve_ = reserveInputsOf(model_, options_.max_threads);
  reserve_.ranks = options_.mesh.size();
  solver_ =
      prepareSolver(*model_.module, traits.alignment_bytes, options_.effort, options_.keeps_order);
  return solver_ ? absl::OkStatus() : diagnostics_.error(kModel);
}

absl::StatusOr<schema::ProgramT> Pipeline::planCopy(const Policy& policy,
                                                    std::optional<int64_t> budget_bytes) {
  CompileOptions options = options_;
  options.recompute = policy.name();
  options.budget_bytes = budget_bytes;
  options.dump.reset();
  mlir::OwningOpRef<ModuleOp> module = model_.module->clone();
  auto exchange = [&] {
    std::swap(options, options_);
    std::swap(module, model_.module);
  };
  exchange();
  absl::StatusOr<schema::ProgramT> program = planStep(/*bounds_time=*/false);
  exchange();
  return program;
}

absl::Status Pipeline::dumpPlanningProblem() {
  if (!options_.dump) return absl::OkStatus();
  llvm::FailureOr<PlanningProblem> problem =
      PlanningProblem::of(findMainEntry(*model_.module), backend_->traits().alignment_bytes);
  if (failed(problem)) return diagnostics_.error(kModel);
  return dump("graph.json", problem->formatAsFile());
}

absl::StatusOr<schema::ProgramT> Pipeline::planStep(bool bounds_time) {
  ModuleOp module = *model_.module;
  PlanRequest request{.alignment_bytes = backend_->traits().alignment_bytes,
                      .bounds_time = bounds_time};
  ASSIGN_OR_RETURN(request.policy, Policy::parse(options_.recompute));
  if (options_.budget_bytes) request.arena_limit_bytes = *options_.budget_bytes - reserveBytes();

  llvm::FailureOr<PlanLimits> limits;
  RETURN_IF_ERROR(stage("rematerialize", kModel, [&]() -> LogicalResult {
    return limits = rematerialize(module, *solver_, request);
  }));
  llvm::FailureOr<ArenaPeak> arena_peak;
  RETURN_IF_ERROR(stage("assign-memory", kCompiler, [&]() -> LogicalResult {
    return arena_peak = assignMemory(module, {.alignment_bytes = request.alignment_bytes,
                                              .arena_limit_bytes = request.arena_limit_bytes,
                                              .keeps_order = options_.keeps_order});
  }));

  schema::ProgramT program = describeProgram(model_, *backend_, options_);
  program.peak_bytes = peakBytes(static_cast<int64_t>(program.arena_bytes));
  int64_t min_budget_bytes = peakBytes(limits->least_arena_bytes);
  program.summary = summarize(program, options_, *arena_peak, limits->most_seconds_above_optimal);
  program.summary->min_budget_bytes = min_budget_bytes;
  program.summary->budget_lower_bound_bytes = peakBytes(limits->arena_lower_bound_bytes);
  if (!options_.budget_bytes) return program;
  if (*options_.budget_bytes < min_budget_bytes) return refuseBudget(program, options_);
  if (program.peak_bytes > program.budget_bytes) {
    return runFailure("the planner met the budget, but the placed program needs %d bytes",
                      program.peak_bytes);
  }
  return program;
}

absl::Status Pipeline::generateCode(schema::ProgramT& program) {
  RETURN_IF_ERROR(stage("emit-kernels", kCompiler, [&] {
    backend_->emitKernels(*model_.module);
    return success();
  }));
  ASSIGN_OR_RETURN(Listings listings,
                   backend_->generateCode(*model_.module, program, options_.dump.has_value()));
  for (const auto& [name, text] : listings) RETURN_IF_ERROR(dump(name, text));
  return absl::OkStatus();
}

absl::Status Pipeline::stage(StringRef name, absl::StatusCode blame,
                             function_ref<LogicalResult()> run) {
  if (failed(run()) || failed(mlir::verify(*model_.module))) return diagnostics_.error(blame);
  if (!options_.dump) return absl::OkStatus();
  std::string text;
  llvm::raw_string_ostream(text) << *model_.module << "\n";
  return dump((name + ".mlir").str(), text);
}

absl::Status Pipeline::stage(std::unique_ptr<mlir::Pass> pass, absl::StatusCode blame) {
  StringRef name = pass->getArgument();
  mlir::PassManager manager(model_.module->getContext());
  manager.enableVerifier(false);
  manager.addPass(std::move(pass));
  return stage(name, blame, [&] { return manager.run(*model_.module); });
}

absl::Status Pipeline::dump(StringRef file_name, std::string_view contents) {
  if (!options_.dump) return absl::OkStatus();
  std::error_code error;
  std::filesystem::create_directories(*options_.dump, error);
  if (error) {
    return badInput("cannot create the --dump folder %s: %s", options_.dump->string(),
                    error.message());
  }
  return writeFileAtomically(*options_.dump / absl::StrFormat("%02d-%s", dumps_++, file_name.str()),
                             contents);
}

}  // namespace reprise
