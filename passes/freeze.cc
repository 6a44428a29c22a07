#include <fnmatch.h>

#include "passes/passes.h"

namespace reprise {

#define GEN_PASS_DEF_FREEZEPASS
#include "passes/passes.h.inc"

namespace {

using namespace graph;

/// Whether the pattern matches a run of the whole parts between a name's dots.
bool matches(const std::string& pattern, StringRef name) {
  return fnmatch(("*." + pattern + ".*").c_str(), ("." + name + ".").str().c_str(), 0) == 0;
}

bool matches(const std::string& pattern, VariableOp variable) {
  return matches(pattern, variable.getSymName()) ||
         llvm::any_of(variable.aliasNames(),
                      [&](StringRef name) { return matches(pattern, name); });
}

struct Freeze : impl::FreezePassBase<Freeze> {
  using Base::Base;

  void runOnOperation() override {
    auto parameters = llvm::filter_to_vector(getOperation().getOps<VariableOp>(), [](VariableOp v) {
      return v.getKind() == VariableKind::Parameter;
    });
    if (parameters.empty()) return;
    for (const std::string& pattern : patterns) {
      auto chosen = llvm::filter_to_vector(parameters, [&](VariableOp parameter) {
        return matches(StringRef(pattern).trim('.').str(), parameter);
      });
      for (VariableOp parameter : chosen) parameter.setFrozen(true);
      if (!chosen.empty()) continue;
      getOperation().emitError("--freeze '")
          << pattern << "' matches no parameter; give whole parts of a name such as "
          << parameters[parameters.size() / 2].getSymName() << ", with * for any text";
      signalPassFailure();
      return;
    }
  }
};

}  // namespace
}  // namespace reprise
