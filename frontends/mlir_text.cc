#include "frontends/mlir_text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"
#include "mlir/Parser/Parser.h"

#include "frontends/diagnostics.h"
#include "frontends/entries.h"
#include "runtime/format/settings.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise {
namespace {

using namespace graph;

constexpr int kMaxNesting = 200;
constexpr int kMaxAffineTokens = 1000;

bool isInName(char c) { return llvm::isAlnum(c) || StringRef("_$.@%#!^").contains(c); }

/// Of the comment, string, arrow, name or other character that the text begins with.
size_t tokenLength(StringRef text) {
  if (text.starts_with("//")) return text.find_first_of("\r\n");
  if (text.starts_with("->")) return 2;
  if (!text.starts_with('"')) return std::max<size_t>(text.take_while(isInName).size(), 1);
  size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return end + 1;
}

/// MLIR's parser recurses on brackets, and on each operator of an affine expression, and would
/// overflow the stack.
absl::Status checkRecursion(StringRef text, const std::string& name) {
  int depth = 0;
  // Counted from the keyword to the next token that no affine expression holds.
  std::optional<int> affine_tokens;
  while (!text.empty()) {
    StringRef token = text.take_front(tokenLength(text));
    text = text.drop_front(token.size());
    if (token == "affine_map" || token == "affine_set") affine_tokens = 0;
    if (StringRef("%#@}").contains(token.front())) affine_tokens.reset();
    if (affine_tokens && !token.trim().empty() && ++*affine_tokens > kMaxAffineTokens) {
      return badInput("%s: an affine expression is too long; remove it, as no op reads one", name);
    }
    if (StringRef("([{<").contains(token.front()) && ++depth > kMaxNesting) {
      return badInput("%s: brackets nest more than %d deep; check that they are closed", name,
                      kMaxNesting);
    }
    if (StringRef(")]}>").contains(token.front()) && depth > 0) --depth;
  }
  return absl::OkStatus();
}

/// A graph's shapes are fixed, so an option can only agree with them.
LogicalResult checkExtent(VariableOp input, StringRef option, int64_t axis,
                          std::optional<int64_t> extent) {
  RankedTensorType type = input.getType();
  if (!extent || axis >= type.getRank() || type.getDimSize(axis) == *extent) return success();
  return input.emitError("the input @") << input.getSymName() << " is a " << type << ", which "
                                        << option << " " << *extent << " cannot change; leave the "
                                        << "option out, or edit the graph";
}

LogicalResult checkVariable(VariableOp variable, const ModelOptions& options,
                            std::optional<int64_t>& rows) {
  if (variable.getSymName() == StringRef(format::kRandomKey)) {
    if (variable.getKind() == VariableKind::Setting && hasShape(variable.getType(), {3}) &&
        variable.getType().getElementType().isInteger(32)) {
      return success();
    }
    return variable.emitError("the random key must be a setting of tensor<3xi32>");
  }
  if (variable.getSymName().starts_with("reprise.")) {
    return variable.emitError("names that begin with `reprise.` are the compiler's; rename this");
  }
  if (variable.getSymName() == "__metadata__" || !llvm::json::isUTF8(variable.getSymName())) {
    return variable.emitError("a safetensors file cannot hold this name; rename it");
  }
  if (llvm::is_contained({VariableKind::Setting, VariableKind::OptimizerState,
                          VariableKind::Accumulator, VariableKind::Generation},
                         variable.getKind())) {
    return variable.emitError("a model declares parameters, buffers, constants, inputs and ")
           << "outputs; the compiler adds settings and optimizer state";
  }
  if (variable.getKind() != VariableKind::Input) return success();
  if (!rows) rows = variable.getType().getDimSize(0);
  if (variable.getType().getDimSize(0) != *rows) {
    return variable.emitError("every input needs the same first extent, the rows of a batch");
  }
  bool holds_tokens = variable.getSymName() == "input_ids";
  return success(succeeded(checkExtent(variable, "--batch", 0, options.batch)) &&
                 (!holds_tokens || succeeded(checkExtent(variable, "--seq", 1, options.seq))));
}

LogicalResult checkModel(ModuleOp module, const ModelOptions& options) {
  if (options.seq && !module.lookupSymbol("input_ids")) {
    return module.emitError("--seq means nothing to a graph with no @input_ids; leave it out");
  }
  if (options.lora.rank > 0 || options.z_loss || options.packs || !options.task.empty() ||
      options.labels) {
    return module.emitError("--lora-rank, --z-loss, --pack, --task and --labels shape a model ")
           << "that is built from a config; leave them out, and edit the graph";
  }
  std::optional<int64_t> rows;
  for (Operation& op : *module.getBody()) {
    if (auto variable = dyn_cast<VariableOp>(op)) {
      if (failed(checkVariable(variable, options, rows))) return failure();
      continue;
    }
    auto entry = dyn_cast<EntryOp>(op);
    if (!entry || entry.getSymName() != StringRef(format::kTrainEntry)) {
      return op.emitError("a model holds variables and one `graph.entry @train`, nothing else");
    }
    for (Operation& inner : *entry.getBody()) {
      if (!isa<GraphDialect>(inner.getDialect()) || isa<GradientOp>(inner)) {
        return inner.emitOpError("does not belong in a model's forward pass");
      }
      if (llvm::any_of(inner.getResults(), isBf16)) {
        return inner.emitOpError("is in bf16, which has no gradient; use f32 and --precision bf16");
      }
    }
  }
  return success();
}

/// A graph that returns its own loss is left to `derive-forward`, which refuses it.
void storeReturnedPredictions(ModuleOp module) {
  auto entry = module.lookupSymbol<EntryOp>(format::kTrainEntry);
  if (!entry) return;
  Operation* end = entry.getBody()->getTerminator();
  if (end->getNumOperands() != 1 || shapeOf(end->getOperand(0)).empty()) return;
  Builder b(end);
  storePredictions(b(end->getOperand(0)));
}

void overrideDropout(ModuleOp module, double rate) {
  mlir::FloatAttr attribute = mlir::Builder(module).getF64FloatAttr(rate);
  module.walk([&](DropoutOp op) { op.setRateAttr(attribute); });
  module.walk([&](AttentionOp op) {
    if (!op.getStream()) return;
    op.setDropoutAttr(attribute);
    if (rate == 0) op.getStreamMutable().clear();
  });
}

}  // namespace

absl::StatusOr<Model> parseMlirModel(mlir::MLIRContext& context, std::string_view text,
                                     const std::string& name, const ModelOptions& options) {
  if (std::optional<std::string_view> encoding = detectWideEncoding(text)) {
    return badInput("%s is in %s; save it as UTF-8", name, std::string(*encoding));
  }
  if (text.starts_with(kUtf8ByteOrderMark)) text.remove_prefix(kUtf8ByteOrderMark.size());
  RETURN_IF_ERROR(checkRecursion(text, name));
  context.loadDialect<GraphDialect>();
  DiagnosticCapture diagnostics(context, name);
  // The copy ends in the null byte that the lexer needs.
  auto module = mlir::parseSourceString<ModuleOp>(std::string(text), &context, name);
  if (!module || failed(checkModel(*module, options))) {
    return diagnostics.error(absl::StatusCode::kInvalidArgument);
  }
  if (options.dropout) overrideDropout(*module, *options.dropout);
  if (options.predictions != Predictions::kNone) storeReturnedPredictions(*module);
  return Model{.module = std::move(module)};
}

}  // namespace reprise
