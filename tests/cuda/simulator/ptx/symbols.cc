#include "tests/cuda/simulator/ptx/symbols.h"

#include <algorithm>

#include "tests/cuda/simulator/fault.h"

namespace reprise::simulator {
namespace {

/// Returns the offset of `bytes` more in a space that has `used_bytes`.
uint32_t append(uint32_t& used_bytes, uint64_t bytes, uint32_t alignment_bytes) {
  const uint32_t offset = (used_bytes + alignment_bytes - 1) / alignment_bytes * alignment_bytes;
  used_bytes = offset + bytes;
  return offset;
}

Register specialRegister(std::string_view name) {
  static constexpr std::pair<std::string_view, Register> kVectors[] = {{"%tid.", kThreadIndex},
                                                                       {"%ntid.", kBlockSize},
                                                                       {"%ctaid.", kBlockIndex},
                                                                       {"%nctaid.", kGridSize}};
  static constexpr std::pair<std::string_view, Register> kScalars[] = {
      {"%laneid", kLaneIndex},       {"%warpid", kWarpIndex},
      {"%lanemask_eq", kLaneMaskEq}, {"%lanemask_lt", kLaneMaskLt},
      {"%lanemask_le", kLaneMaskLe}, {"%lanemask_gt", kLaneMaskGt},
      {"%lanemask_ge", kLaneMaskGe}, {"%dynamic_smem_size", kDynamicSharedBytes}};
  const int axis = name.back() - 'x';
  for (const auto& [prefix, first] : kVectors) {
    if (name.substr(0, name.size() - 1) == prefix && axis >= 0 && axis < 3) return first + axis;
  }
  for (const auto& [spelling, which] : kScalars) {
    if (name == spelling) return which;
  }
  return kNoRegister;
}

const syntax::RegisterSet* findDeclaration(const syntax::Scope& scope, std::string_view name) {
  auto found = scope.registers.find(name);
  if (found != scope.registers.end() && found->second.count == 0) return &found->second;
  const size_t stem = name.find_last_not_of("0123456789") + 1;
  uint32_t index = 0;
  if (std::from_chars(name.data() + stem, name.data() + name.size(), index).ec != std::errc()) {
    return nullptr;
  }
  found = scope.registers.find(name.substr(0, stem));
  return found != scope.registers.end() && index < found->second.count ? &found->second : nullptr;
}

template <typename Table>
const Table::mapped_type& findLabel(const syntax::Entry& entry, Table syntax::Scope::* table,
                                    std::string_view name, uint32_t scope) {
  for (;; scope = entry.scopes[scope].parent) {
    const Table& labels = entry.scopes[scope].*table;
    if (const auto found = labels.find(name); found != labels.end()) return found->second;
    if (scope == 0) fail(CUDA_ERROR_INVALID_PTX, "unknown label '", name, "'");
  }
}

}  // namespace

Symbols::Symbols(const syntax::Module& module, const syntax::Entry& entry,
                 const GlobalAddresses& globals, Kernel& kernel)
    : module_(module), entry_(entry), globals_(globals), kernel_(kernel) {
  for (const syntax::Variable& parameter : entry.parameters) {
    const uint32_t offset =
        append(kernel.parameter_bytes, parameter.bytes, parameter.alignment_bytes);
    kernel.parameters.push_back({offset, static_cast<uint32_t>(parameter.bytes)});
    addresses_[parameter.name] = constant(offset);
  }
}

Register Symbols::findRegister(std::string_view name, uint32_t scope) {
  for (;; scope = entry_.scopes[scope].parent) {
    if (const syntax::RegisterSet* set = findDeclaration(entry_.scopes[scope], name)) {
      const auto [entry, is_new] = registers_.try_emplace({scope, name}, kernel_.registers);
      if (is_new) kernel_.registers += set->type.bits == 128 ? 2 : 1;
      return entry->second;
    }
    if (scope == 0) return kNoRegister;
  }
}

bool Symbols::isPredicate(std::string_view name, uint32_t scope) const {
  for (;; scope = entry_.scopes[scope].parent) {
    if (const auto* set = findDeclaration(entry_.scopes[scope], name)) return set->type == kPred;
    if (scope == 0) return false;
  }
}

Register Symbols::value(std::string_view name, uint32_t scope) {
  if (const Register found = findRegister(name, scope); found != kNoRegister) return found;
  if (const Register found = specialRegister(name); found != kNoRegister) return found;
  if (name == "WARP_SZ") return constant(kWarpSize);
  if (const auto found = addresses_.find(name); found != addresses_.end()) return found->second;
  for (const auto* variables : {&entry_.variables, &module_.variables}) {
    const auto found = std::ranges::find(*variables, name, &syntax::Variable::name);
    if (found != variables->end()) return addresses_[name] = addressOf(*found);
  }
  fail(CUDA_ERROR_INVALID_PTX, "unknown name '", name, "'");
}

Register Symbols::addressOf(const syntax::Variable& variable) {
  if (variable.space == Space::kLocal) {
    return constant(append(kernel_.local_bytes, variable.bytes, variable.alignment_bytes));
  }
  if (variable.space != Space::kShared) {
    const auto found = globals_.find(variable.name);
    if (found == globals_.end()) fail(CUDA_ERROR_INVALID_PTX, variable.name, " has no storage");
    return constant(found->second);
  }
  if (variable.bytes > 0) {
    return constant(append(kernel_.static_shared_bytes, variable.bytes, variable.alignment_bytes));
  }
  dynamic_alignment_bytes_ = std::max(dynamic_alignment_bytes_, variable.alignment_bytes);
  if (dynamic_shared_ == kNoRegister) dynamic_shared_ = temporary();
  return dynamic_shared_;
}

Register Symbols::constant(uint64_t value) {
  const auto [entry, is_new] = constants_.try_emplace(value, kernel_.registers);
  if (is_new) kernel_.constants.push_back({temporary(), value});
  return entry->second;
}

uint32_t Symbols::label(std::string_view name, uint32_t scope) const {
  return findLabel(entry_, &syntax::Scope::labels, name, scope);
}

const std::vector<std::string_view>& Symbols::branchTable(std::string_view name,
                                                          uint32_t scope) const {
  return findLabel(entry_, &syntax::Scope::branch_tables, name, scope);
}

void Symbols::finish() {
  if (dynamic_shared_ == kNoRegister) return;
  kernel_.constants.push_back(
      {dynamic_shared_, append(kernel_.static_shared_bytes, 0, dynamic_alignment_bytes_)});
}

}  // namespace reprise::simulator
