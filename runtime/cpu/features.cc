#include "runtime/cpu/features.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "absl/strings/str_join.h"
#include "support/status.h"
#include "support/text.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace reprise::runtime {

#ifdef __x86_64__

namespace {

enum Register { kEax, kEbx, kEcx, kEdx };

/// Bits of XCR0: the registers that the operating system saves when it switches threads.
constexpr uint32_t kAvxState = 0x06;
constexpr uint32_t kAvx512State = 0xE6;

struct Feature {
  std::string_view name;
  uint32_t leaf;
  Register output;
  int bit;
  uint32_t needed_state = 0;
  uint32_t subleaf = 0;
};

constexpr auto kFeatures = std::to_array<Feature>({
    {"sse2", 1, kEdx, 26},
    {"sse3", 1, kEcx, 0},
    {"ssse3", 1, kEcx, 9},
    {"sse4.1", 1, kEcx, 19},
    {"sse4.2", 1, kEcx, 20},
    {"movbe", 1, kEcx, 22},
    {"popcnt", 1, kEcx, 23},
    {"bmi", 7, kEbx, 3},
    {"bmi2", 7, kEbx, 8},
    {"lzcnt", 0x80000001, kEcx, 5},
    {"fma", 1, kEcx, 12, kAvxState},
    {"avx", 1, kEcx, 28, kAvxState},
    {"f16c", 1, kEcx, 29, kAvxState},
    {"avx2", 7, kEbx, 5, kAvxState},
    {"avx512f", 7, kEbx, 16, kAvx512State},
    {"avx512dq", 7, kEbx, 17, kAvx512State},
    {"avx512cd", 7, kEbx, 28, kAvx512State},
    {"avx512bw", 7, kEbx, 30, kAvx512State},
    {"avx512vl", 7, kEbx, 31, kAvx512State},
    {"avx512bf16", 7, kEax, 5, kAvx512State, 1},
});

bool processorHas(const Feature& feature) {
  std::array<uint32_t, 4> out = {};
  __get_cpuid_count(feature.leaf, feature.subleaf, &out[kEax], &out[kEbx], &out[kEcx], &out[kEdx]);
  return (out[feature.output] >> feature.bit & 1) != 0;
}

uint32_t savedState() {
  if (!processorHas({"osxsave", 1, kEcx, 27})) return 0;
  uint32_t state = 0;
  asm volatile("xgetbv" : "=a"(state) : "c"(0) : "edx");
  return state;
}

}  // namespace

Cpu hostCpu() {
  Cpu cpu{.architecture = "x86_64"};
  const uint32_t state = savedState();
  for (const Feature& feature : kFeatures) {
    if (processorHas(feature) && (state & feature.needed_state) == feature.needed_state) {
      cpu.features.push_back(feature.name);
    }
  }
  return cpu;
}

#elif defined(__aarch64__)

// Linux's ABI for this architecture requires NEON.
Cpu hostCpu() { return {.architecture = "aarch64", .features = {"neon"}}; }

#else
#error "Reprise runs on x86-64 and arm64"
#endif

absl::Status checkTarget(const format::ProgramFile& file, const Cpu& cpu) {
  const schema::Target& target = *file.program().target();
  if (format::view(target.architecture()) != cpu.architecture) {
    return badInput(
        "%s was compiled for the architecture %s, and this machine is %s; compile it again here "
        "with `--target cpu`",
        file.name(), quote(format::view(target.architecture())), cpu.architecture);
  }
  std::vector<std::string> missing;
  for (const flatbuffers::String* feature : *target.features()) {
    if (std::ranges::count(cpu.features, format::view(feature)) == 0) {
      missing.push_back(feature->str());
    }
  }
  if (missing.empty()) return absl::OkStatus();
  const bool has_v3 = std::ranges::count(cpu.features, "avx2") > 0;
  return badInput(
      "%s was compiled for %s and uses instructions that this CPU lacks: %s; compile it again here "
      "with `--target cpu`%s",
      file.name(), quote(format::view(target.name())), absl::StrJoin(missing, ", "),
      has_v3 ? ", or anywhere with `--target cpu:x86-64-v3`" : "");
}

}  // namespace reprise::runtime
