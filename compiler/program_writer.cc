#include "compiler/program_writer.h"

#include "absl/strings/str_format.h"

#include "dialects/exec/ops.h"

namespace reprise {
namespace {

schema::Slice sliceOf(exec::SliceAttr slice) {
  return {static_cast<uint64_t>(slice.getOffset()), static_cast<uint64_t>(slice.getBytes())};
}

schema::VariableKind kindOf(graph::VariableOp variable) {
  switch (variable.getKind()) {
    case graph::VariableKind::Parameter:
      return schema::VariableKind::Parameter;
    case graph::VariableKind::Buffer:
      return schema::VariableKind::Buffer;
    case graph::VariableKind::OptimizerState:
      return schema::VariableKind::OptimizerState;
    case graph::VariableKind::Input:
      return schema::VariableKind::Input;
    case graph::VariableKind::Setting:
      return schema::VariableKind::Setting;
    case graph::VariableKind::Output:
      return schema::VariableKind::Output;
    case graph::VariableKind::Accumulator:
      return schema::VariableKind::Accumulator;
    case graph::VariableKind::Constant:
      return schema::VariableKind::Constant;
    case graph::VariableKind::Generation:
      return schema::VariableKind::Generation;
  }
  llvm_unreachable("unknown variable kind");
}

schema::InputDefault defaultOf(graph::VariableOp variable) {
  switch (variable.getInputDefault().value_or(graph::InputDefault::None)) {
    case graph::InputDefault::None:
      return schema::InputDefault::None;
    case graph::InputDefault::Zeros:
      return schema::InputDefault::Zeros;
    case graph::InputDefault::Ones:
      return schema::InputDefault::Ones;
    case graph::InputDefault::Positions:
      return schema::InputDefault::Positions;
  }
  llvm_unreachable("unknown input default");
}

std::unique_ptr<schema::VariableT> describe(graph::VariableOp op, exec::SliceAttr slice) {
  auto variable = std::make_unique<schema::VariableT>();
  Type element = op.getType().getElementType();
  variable->name = op.getSymName();
  variable->kind = kindOf(op);
  variable->element_type = element.isF32()        ? schema::ElementType::F32
                           : element.isBF16()     ? schema::ElementType::BF16
                           : element.isInteger(1) ? schema::ElementType::Bool
                                                  : schema::ElementType::I32;
  variable->shape = op.getType().getShape();
  variable->slice = std::make_unique<schema::Slice>(sliceOf(slice));
  if (op.getStddev()) variable->initializer = schema::InitializerKind::Normal;
  if (auto value = op.getStddev() ? op.getStddev() : op.getFill()) {
    variable->initializer_value = value->convertToDouble();
  }
  variable->aliases = op.aliasNames();
  variable->index_limit = static_cast<int64_t>(op.getIndexLimit().value_or(0));
  variable->allows_ignored = op.getAllowsIgnored();
  variable->frozen = op.getFrozen();
  variable->fresh = op.getFresh();
  variable->input_default = defaultOf(op);
  if (std::optional<ArrayRef<float>> value = op.getValue()) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(value->data());
    variable->data.assign(bytes, bytes + variable->slice->bytes());
  }
  return variable;
}

/// "layer 3 mlp.up backward". An op with no role goes by its kernel.
std::string labelOf(exec::LaunchOp launch) {
  graph::TagAttr tag = graph::tagOf(launch);
  std::string label = tag.getLayer() ? absl::StrFormat("layer %d ", *tag.getLayer()) : "";
  label += tag.getRole().empty() ? launch.getKernel() : tag.getRole();
  return tag.getPhase() == graph::Phase::Backward ? label + " backward" : label;
}

std::unique_ptr<schema::CommandT> describe(exec::LaunchOp launch, graph::KernelOp kernel,
                                           uint32_t kernel_index) {
  auto command = std::make_unique<schema::CommandT>();
  command->kernel = kernel_index;
  for (exec::SliceAttr slice : launch.getReads()) command->reads.push_back(sliceOf(slice));
  for (exec::SliceAttr slice : launch.getWrites()) command->writes.push_back(sliceOf(slice));
  if (auto workspace = launch.getWorkspace()) {
    command->workspace = std::make_unique<schema::Slice>(sliceOf(*workspace));
  }
  command->label = labelOf(launch);
  command->recomputed = launch.getRecomputed();
  command->predicted_seconds = kernel.getSeconds()->convertToDouble();
  return command;
}

std::string spellOptions(const schema::ProgramT& program, const CompileOptions& options) {
  std::string text;
  for (const auto& variable : program.variables) {
    if (variable->name != "input_ids" || variable->shape.size() != 2) continue;
    text = absl::StrFormat("--batch %d --seq %d ", variable->shape[0], variable->shape[1]);
  }
  absl::StrAppendFormat(
      &text, "--target %s:%s --precision %s --optimizer %s --clip-norm %g --recompute %s",
      isForGpu(program) ? "cuda" : "cpu", program.target->name, options.precision,
      options.optimizer, options.clip_norm, options.recompute);
  if (options.model.dropout) absl::StrAppendFormat(&text, " --dropout %g", *options.model.dropout);
  if (!options.loss.empty()) text += " --loss " + options.loss;
  if (!options.device.empty()) text += " --device " + options.device;
  if (!isForGpu(program)) absl::StrAppendFormat(&text, " --max-threads %d", options.max_threads);
  return text;
}

void summarizeMemory(const schema::ProgramT& program, const ArenaPeak& peak,
                     schema::SummaryT& summary) {
  using Kind = schema::VariableKind;
  uint64_t listed_bytes = 0;
  auto add = [&](const char* name, uint64_t bytes) {
    schema::MemoryUseT& use = *summary.memory.emplace_back(std::make_unique<schema::MemoryUseT>());
    use.name = name;
    use.bytes = bytes;
    listed_bytes += bytes;
  };
  auto bytes_of = [&](Kind kind) { return variableBytes(program, kind); };
  add("weights", bytes_of(Kind::Parameter) + bytes_of(Kind::Buffer));
  add("optimizer state", bytes_of(Kind::OptimizerState));
  add("weight gradients", peak.weight_gradient_bytes);
  add("activations", peak.activation_bytes);
  add("activation gradients", peak.activation_gradient_bytes);
  add("workspace", peak.workspace_bytes);
  add("batch and settings",
      bytes_of(Kind::Input) + bytes_of(Kind::Setting) + bytes_of(Kind::Output));
  add("padding", program.arena_bytes - listed_bytes);
  add(isForGpu(program) ? "driver and library reserve" : "process reserve",
      program.peak_bytes - program.arena_bytes);
}

void summarizeTime(const schema::EntryT& entry, schema::SummaryT& summary) {
  std::map<std::string, schema::RecomputationT> kinds;
  double repeated_seconds = 0;
  for (const auto& command : entry.commands) {
    summary.step_seconds += command->predicted_seconds;
    if (!command->recomputed) continue;
    StringRef role = command->label;
    if (role.consume_front("layer ")) role = role.split(' ').second;
    schema::RecomputationT& kind = kinds[role.str()];
    kind.name = role;
    kind.count += 1;
    kind.predicted_seconds += command->predicted_seconds;
    repeated_seconds += command->predicted_seconds;
  }
  if (kinds.empty()) return;
  summary.recompute_overhead = repeated_seconds / (summary.step_seconds - repeated_seconds);
  for (const auto& [name, kind] : kinds) {
    summary.recomputations.push_back(std::make_unique<schema::RecomputationT>(kind));
  }
}

}  // namespace

schema::ProgramT describeProgram(const Model& model, const Backend& backend,
                                 const CompileOptions& options) {
  ModuleOp module = *model.module;
  exec::ArenaOp arena = *module.getOps<exec::ArenaOp>().begin();
  mlir::SymbolTable symbols(module);

  schema::ProgramT program;
  program.arena_bytes = arena.getBytes();
  program.budget_bytes = options.budget_bytes.value_or(0);
  backend.describeTarget(program);
  program.objective = model.objective;
  program.context_tokens = model.context_tokens;
  if (model.adapter) program.adapter = std::make_unique<schema::AdapterT>(*model.adapter);

  for (exec::PlaceOp place : arena.getOps<exec::PlaceOp>()) {
    program.variables.push_back(
        describe(symbols.lookup<graph::VariableOp>(place.getVariable()), place.getSlice()));
  }
  DenseMap<Operation*, uint32_t> kernel_indexes;
  for (graph::KernelOp kernel : module.getOps<graph::KernelOp>()) {
    kernel_indexes[kernel] = program.kernels.size();
    program.kernels.push_back(std::make_unique<schema::KernelT>(backend.describeKernel(kernel)));
  }
  for (exec::EntryOp op : arena.getOps<exec::EntryOp>()) {
    schema::EntryT& entry = *program.entries.emplace_back(std::make_unique<schema::EntryT>());
    entry.name = op.getName();
    for (exec::LaunchOp launch : op.getOps<exec::LaunchOp>()) {
      auto kernel = symbols.lookup<graph::KernelOp>(launch.getKernel());
      entry.commands.push_back(describe(launch, kernel, kernel_indexes.at(kernel)));
    }
  }
  for (const auto& [name, contents] : model.assets) {
    schema::AssetT& asset = *program.assets.emplace_back(std::make_unique<schema::AssetT>());
    asset.name = name;
    asset.contents.assign(contents.begin(), contents.end());
  }
  return program;
}

void summarize(schema::ProgramT& program, const CompileOptions& options, const ArenaPeak& peak,
               int64_t min_budget_bytes) {
  program.summary = std::make_unique<schema::SummaryT>();
  schema::SummaryT& summary = *program.summary;
  summary.options = spellOptions(program, options);
  summary.min_budget_bytes = min_budget_bytes;
  for (const auto& variable : program.variables) {
    if (variable->kind != schema::VariableKind::Parameter) continue;
    summary.parameters += llvm::product_of(variable->shape);
  }
  summarizeMemory(program, peak, summary);
  summarizeTime(*program.entries.front(), summary);
}

int64_t variableBytes(const schema::ProgramT& program, schema::VariableKind kind) {
  int64_t bytes = 0;
  for (const auto& variable : program.variables) {
    if (variable->kind == kind) bytes += static_cast<int64_t>(variable->slice->bytes());
  }
  return bytes;
}

}  // namespace reprise
