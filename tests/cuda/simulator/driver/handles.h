// The objects behind one kind of opaque handle.
#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "tests/cuda/simulator/fault.h"

namespace reprise::simulator {

/// Handles are never reused, so that one which was destroyed, or is another context's, is refused.
template <typename Handle, typename Object>
class Handles {
 public:
  explicit Handles(const char* kind) : kind_(kind) {}

  Handle add(Object object) {
    static uintptr_t last = 0x1000;
    const auto handle = reinterpret_cast<Handle>(last += 8);
    objects_.emplace(handle, std::move(object));
    return handle;
  }
  Object& operator[](Handle handle) { return find(handle)->second; }
  void remove(Handle handle) { objects_.erase(find(handle)); }

  auto begin() { return objects_.begin(); }
  auto end() { return objects_.end(); }

 private:
  auto find(Handle handle) {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) {
      fail(CUDA_ERROR_INVALID_HANDLE, "the ", kind_,
           " is unknown, destroyed or of another context");
    }
    return found;
  }

  const char* kind_;
  std::map<Handle, Object> objects_;
};

}  // namespace reprise::simulator
