#include "runtime/cuda/context.h"

#include "support/status.h"

namespace reprise::runtime::cuda {

absl::StatusOr<Context> Context::retain(CUdevice device) {
  CUcontext context = nullptr;
  RETURN_IF_ERROR(driver().device_primary_ctx_retain(&context, device));
  return Context(device, context);
}

Context::~Context() {
  if (context_ != nullptr) driver().device_primary_ctx_release(device_).IgnoreError();
}

absl::Status Context::enter(absl::FunctionRef<absl::Status()> work) const {
  RETURN_IF_ERROR(driver().ctx_push_current(context_));
  absl::Status status = work();
  CUcontext popped = nullptr;
  status.Update(driver().ctx_pop_current(&popped));
  return status;
}

}  // namespace reprise::runtime::cuda
