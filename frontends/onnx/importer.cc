#include "frontends/onnx/importer.h"

#include "llvm/ADT/StringExtras.h"
#include "mlir/IR/Verifier.h"

#include "frontends/entries.h"
#include "frontends/onnx/converters.h"
#include "frontends/onnx/locations.h"
#include "frontends/onnx/tensors.h"
#include "runtime/format/settings.h"
#include "support/text.h"

namespace reprise::onnx {
namespace {

using namespace graph;
using Names = std::set<std::string_view>;

/// One node can take dozens of ops.
constexpr int64_t kMaxOps = 1'000'000;
constexpr size_t kMaxFaultsShown = 20;
constexpr size_t kMaxOperatorsShown = 100;
constexpr size_t kMaxNodesShown = 8;

bool isNeeded(const NodeProto& node, const Names& needed) {
  return llvm::any_of(node.outputs, [&](std::string_view name) { return needed.contains(name); });
}

void addNeeded(const GraphProto& graph, Names& needed) {
  for (const NodeProto& node : llvm::reverse(graph.nodes)) {
    if (!isNeeded(node, needed)) continue;
    needed.insert(node.inputs.begin(), node.inputs.end());
    for (const AttributeProto& attribute : node.attributes) {
      if (!attribute.graph) continue;
      for (const ValueInfoProto& output : attribute.graph->outputs) needed.insert(output.name);
      needed.erase("");
      addNeeded(*attribute.graph, needed);
    }
    needed.erase("");
  }
}

Names findNeeded(const ModelProto& model, const std::vector<std::string_view>& outputs) {
  if (model.opset < kLeastOpset || model.opset > kGreatestOpset) {
    refuse(
        "it uses opset %d, but %d to %d are supported; export it with another, or convert it "
        "with onnx.version_converter",
        model.opset, kLeastOpset, kGreatestOpset);
  }
  Names needed(outputs.begin(), outputs.end());
  addNeeded(model.graph, needed);
  return needed;
}

/// Refuses with the first error that verifying gives.
void verifyOrRefuse(Operation* op, const char* lead) {
  std::string message;
  mlir::ScopedDiagnosticHandler handler(op->getContext(), [&](mlir::Diagnostic& diagnostic) {
    if (message.empty()) message = diagnostic.str();
  });
  if (failed(mlir::verify(op))) refuse("%s: %s", lead, message);
}

std::string explainUnsupported(StringRef op_type) {
  if (llvm::is_contained({"Loop", "Scan", "SequenceMap"}, op_type)) {
    return "is control flow, but a program is one straight line; export the loop unrolled";
  }
  if (llvm::is_contained({"NonZero", "Unique", "Compress", "NonMaxSuppression"}, op_type)) {
    return "gives a shape that depends on data, but every shape is fixed when compiling; use a "
           "mask";
  }
  return "is not supported";
}

std::string listNodes(ArrayRef<std::string_view> names) {
  auto shown = llvm::map_to_vector(names.take_front(kMaxNodesShown), quote);
  if (names.size() > shown.size()) {
    shown.push_back("and " + formatCount(std::ssize(names) - std::ssize(shown)) + " more");
  }
  return llvm::join(shown, ", ");
}

}  // namespace

Importer::Importer(mlir::MLIRContext& context, const ModelProto& model, ModelFiles& files,
                   const ModelOptions& options, const std::vector<std::string_view>& outputs)
    : model_(model),
      options_(options),
      module_(ModuleOp::create(mlir::UnknownLoc::get(&context))),
      end_(createEntry(*module_, format::kTrainEntry)),
      builder_(end_),
      needed_(findNeeded(model, outputs)),
      variables_(builder_, model.graph, files, options,
                 [this](std::string_view name) { return needed_.contains(name); }) {
  convertNodes(model.graph);
  reportFaults();
  builder_.setLocation(module_->getLoc());
  SmallVector<Value> results;
  for (std::string_view name : outputs) {
    try {
      results.push_back(findTensor(name));
    } catch (const Refusal& refusal) {
      refuse("its output %s", refusal.what());
    }
  }
  end_->setOperands(results);
}

const Importer::Defined& Importer::find(std::string_view name) {
  if (refused_values_.contains(name)) throw FollowsRefusal();
  if (auto known = values_.find(name); known != values_.end()) return known->second;
  Tensor loaded = variables_.load(name);
  if (!loaded) refuse("uses %s, which nothing before it defines", quote(name));
  return values_[name] = {loaded};
}

Tensor Importer::findTensor(std::string_view name) {
  Tensor tensor = find(name).tensor;
  if (!tensor) refuse("needs a tensor, but %s is a sequence", quote(name));
  return tensor;
}

const Elements& Importer::evaluate(Value value) {
  admitNewOps();
  return variables_.constants().evaluate(value);
}

SmallVector<Tensor> Importer::inlineGraph(const GraphProto& graph) {
  for (const TensorProto& tensor : graph.initializers) {
    values_[tensor.name] = {variables_.constant(tensor)};
  }
  convertNodes(graph);
  return llvm::map_to_vector(graph.outputs,
                             [&](const ValueInfoProto& output) { return findTensor(output.name); });
}

void Importer::convertNodes(const GraphProto& graph) {
  for (const NodeProto& node : graph.nodes) {
    if (!isNeeded(node, needed_)) continue;
    if (admitted_ops_ > kMaxOps) {
      refuse("it is too large: a model's nodes may take %s primitive ops", formatCount(kMaxOps));
    }
    const Converter* converter = node.domain.empty() ? findConverter(node.op_type) : nullptr;
    try {
      if (!converter) {
        StringRef dot = node.domain.empty() ? "" : ".";
        unsupported_[(node.domain + dot + node.op_type).str()].push_back(nameOf(node));
      } else if (faults_.size() < kMaxFaultsShown) {
        convert(node, *converter);
        continue;
      }
    } catch (const Refusal& refusal) {
      faults_.push_back(absl::StrFormat("the %s node %s %s", converter->op_type,
                                        quote(nameOf(node)), refusal.what()));
    } catch (const FollowsRefusal&) {  // NOLINT(bugprone-empty-catch): its cause is reported.
    }
    refused_values_.insert(node.outputs.begin(), node.outputs.end());
    last_admitted_ = end_->getPrevNode();
  }
}

void Importer::convert(const NodeProto& node, const Converter& converter) {
  builder_.setLocation(locationOf(*module_->getContext(), node));
  for (std::string_view name : node.outputs) {
    if (llvm::is_contained(node.inputs, name) && !name.empty()) refuse("uses its own output");
    values_.erase(name);
  }
  Node view(*this, node, (converter.traits & kTakesEmpty) != 0);
  converter.convert(view);
  admitNewOps();
  for (std::string_view name : node.outputs) {
    if (!needed_.contains(name)) continue;
    auto defined = values_.find(name);
    if (defined == values_.end()) refuse("cannot give its output %s, which is used", quote(name));
    Tensor& x = defined->second.tensor;
    if (x) x = isEmpty(x) ? builder_.constant(x.type(), 0) : variables_.constants().simplify(x);
  }
}

void Importer::admitNewOps() {
  Operation* op = last_admitted_ ? last_admitted_->getNextNode() : &end_->getBlock()->front();
  for (; op != end_; op = op->getNextNode()) {
    last_admitted_ = op;
    ++admitted_ops_;
    variables_.constants().note(op);
    auto is_empty = [](Value x) { return llvm::is_contained(shapeOf(x), 0); };
    for (Value result : op->getResults()) checkShape(shapeOf(result));
    // The dialect has no empty tensors. They only carry shapes, and are gone in the end.
    if (op->getNumResults() > 0 && llvm::all_of(op->getResults(), is_empty)) continue;
    if (llvm::any_of(op->getOperands(), is_empty)) refuse("cannot take an empty tensor");
    verifyOrRefuse(op, "does not fit its inputs");
  }
}

void Importer::reportFaults() const {
  if (unsupported_.empty() && faults_.empty()) return;
  SmallVector<std::string> lines;
  for (const auto& [op_type, nodes] : unsupported_) {
    if (lines.size() == kMaxOperatorsShown) break;
    lines.push_back(absl::StrFormat("the operator %s %s (%s: %s)", quote(op_type),
                                    explainUnsupported(op_type),
                                    nodes.size() == 1 ? "node" : "nodes", listNodes(nodes)));
  }
  llvm::append_range(lines, faults_);
  refuse("it cannot be imported:\n  %s%s", llvm::join(lines, "\n  "),
         unsupported_.empty() ? "" : "\ndocs/onnx-operators.md lists the supported operators");
}

mlir::OwningOpRef<ModuleOp> Importer::finish() {
  llvm::DenseSet<mlir::Attribute> used;
  for (Operation& op : llvm::make_early_inc_range(llvm::reverse(*end_->getBlock()))) {
    if (auto store = dyn_cast<StoreOp>(op)) used.insert(store.getVariableAttr().getAttr());
    if (op.getNumResults() > 0 && op.use_empty()) {
      op.erase();
      continue;
    }
    if (auto load = dyn_cast<LoadOp>(op)) used.insert(load.getVariableAttr().getAttr());
    if (variables_.constants().overflows(&op)) {
      auto node = dyn_cast<mlir::NameLoc>(op.getLoc());
      refuse("the node %s computes with an integer beyond the 32 bits that programs have",
             quote(node ? node.getName().getValue() : ""));
    }
  }
  for (VariableOp variable : llvm::make_early_inc_range(module_->getOps<VariableOp>())) {
    if (!used.contains(variable.getSymNameAttr())) variable.erase();
  }
  verifyOrRefuse(*module_, "it cannot be imported");
  return std::move(module_);
}

}  // namespace reprise::onnx
