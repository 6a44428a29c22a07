// The parts that a vendor library's table of functions is made of.
#pragma once

#include <functional>
#include <utility>

#include "absl/status/status.h"

namespace reprise::runtime::cuda {

struct Symbol {
  const char* name;
  void* address;
};

/// Looks up a table's functions as the table is initialized, and remembers the first that it
/// missed.
class SymbolFinder {
 public:
  /// `look_up` returns null for a name that the library lacks.
  explicit SymbolFinder(std::function<void*(const char*)> look_up) : look_up_(std::move(look_up)) {}

  Symbol operator()(const char* name) {
    void* address = look_up_(name);
    if (address == nullptr && missing_ == nullptr) missing_ = name;
    return {name, address};
  }

  /// Null if every function was found.
  const char* missing() const { return missing_; }

 private:
  std::function<void*(const char*)> look_up_;
  const char* missing_ = nullptr;
};

/// Each library specializes this for its type of return code.
template <typename Code>
absl::Status statusOfCall(const char* function, Code code);

/// A library's function that returns a status in place of a code, so that none can go unchecked.
template <typename Pointer>
class Function;

template <typename Code, typename... Parameters>
class Function<Code (*)(Parameters...)> {
 public:
  explicit Function(Symbol symbol) : symbol_(symbol) {}

  absl::Status operator()(Parameters... arguments) const { return statusOf(codeOf(arguments...)); }

  /// The same in two steps, for a caller that has more to say about some codes.
  [[nodiscard]] Code codeOf(Parameters... arguments) const {
    return reinterpret_cast<Code (*)(Parameters...)>(symbol_.address)(arguments...);
  }
  absl::Status statusOf(Code code) const { return statusOfCall(symbol_.name, code); }

 private:
  Symbol symbol_;
};

/// Frees a handle with the function `Free` of the table `Table()`. That fails only once the context
/// is broken, which the call that broke it has reported.
template <auto Table, auto Free>
struct Deleter {
  void operator()(auto* handle) const { (Table().*Free)(handle).IgnoreError(); }
};

}  // namespace reprise::runtime::cuda
