// How the simulator refuses. A fault unwinds to the API's boundary, which prints it and returns its
// code.
#pragma once

#include <cuda.h>

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace reprise::simulator {

struct Fault {
  CUresult code;
  std::string cause;
  /// The lane at fault, if the cause lies in a kernel.
  int lane = 0;
};

inline std::string hex(uint64_t value) {
  char digits[16];
  return "0x" + std::string(digits, std::to_chars(digits, digits + sizeof(digits), value, 16).ptr);
}

template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  const auto append = [&]<typename Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part> || std::is_enum_v<Part>) {
      text += std::to_string(part);
    } else {
      text += std::string_view(part);
    }
  };
  (append(parts), ...);
  return text;
}

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(CUresult code, const Parts&... parts) {
  throw Fault{code, concat(parts...)};
}

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void failInLane(int lane, CUresult code,
                                                       const Parts&... parts) {
  throw Fault{code, concat(parts...), lane};
}

}  // namespace reprise::simulator
