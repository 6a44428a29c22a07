#include "compiler/cpu/target.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

#include "support/status.h"
#include "support/text.h"

namespace reprise::cpu {
namespace {

struct Level {
  llvm::StringRef name;
  /// What it adds to the level before.
  llvm::StringRef features;
  int64_t lanes;
  int64_t registers;
};

/// The levels of the x86-64 psABI. A program built for a level runs on every CPU of it.
constexpr std::array kX86Levels = {
    Level{"x86-64", "sse2", 4, 16},
    Level{"x86-64-v2", "sse3 ssse3 sse4.1 sse4.2 popcnt", 4, 16},
    Level{"x86-64-v3", "avx avx2 fma f16c bmi bmi2 lzcnt movbe", 8, 16},
    Level{"x86-64-v4", "avx512f avx512vl avx512bw avx512dq avx512cd", 16, 32},
};

Target arm64() {
  return {.architecture = "aarch64", .name = "arm64", .features = {"neon"}, .registers = 32};
}

std::vector<Target> x86Targets() {
  std::vector<Target> targets;
  Target target{.architecture = "x86_64"};
  for (const Level& level : kX86Levels) {
    target.name = level.name;
    for (llvm::StringRef feature : llvm::split(level.features, ' ')) {
      target.features.emplace_back(feature);
    }
    target.lanes = level.lanes;
    target.registers = level.registers;
    targets.push_back(target);
  }
  return targets;
}

/// `cpu` never stands for this one, since many processors with AVX-512 could not run its programs.
Target x86WithBf16() {
  Target target = x86Targets().back();
  target.name += "-bf16";
  target.features.emplace_back("avx512bf16");
  target.multiplies_pairs = true;
  return target;
}

absl::StatusOr<Target> host() {
  llvm::Triple triple(llvm::sys::getProcessTriple());
  if (!triple.isAArch64() && triple.getArch() != llvm::Triple::x86_64) {
    return badInput("this machine is neither x86-64 nor arm64; name one of them with --target");
  }
  Target best = triple.isAArch64() ? arm64() : x86Targets().front();
  if (!triple.isAArch64()) {
    llvm::StringMap<bool> present = llvm::sys::getHostCPUFeatures();
    auto is_present = [&](const std::string& feature) { return present.lookup(feature); };
    for (const Target& target : x86Targets()) {
      if (llvm::all_of(target.features, is_present)) best = target;
    }
  }
  best.tuning = llvm::sys::getHostCPUName();
  return best;
}

}  // namespace

absl::StatusOr<Target> Target::parse(std::string_view text) {
  if (text == "cpu" || text == "cpu:native") return host();
  if (text == "cpu:arm64" || text == "cpu:aarch64") return arm64();
  if (text == "cpu:x86-64-v4-bf16") return x86WithBf16();
  for (const Target& target : x86Targets()) {
    if (text == "cpu:" + target.name) return target;
  }
  return badInput(
      "--target %s is not available; use cpu, cpu:x86-64, cpu:x86-64-v2, cpu:x86-64-v3, "
      "cpu:x86-64-v4, cpu:x86-64-v4-bf16, cpu:arm64 or cuda",
      quote(text));
}

bool Target::has(std::string_view feature) const { return llvm::is_contained(features, feature); }

}  // namespace reprise::cpu
