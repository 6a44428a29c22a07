#include "runtime/cpu/code_library.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <cerrno>
#include <system_error>

#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {

absl::StatusOr<CodeLibrary> CodeLibrary::load(std::string_view shared_object,
                                              const std::string& name) {
  const int descriptor = memfd_create("reprise-kernels", MFD_CLOEXEC);
  if (descriptor < 0) {
    return runFailure("cannot load the code of %s: memfd_create: %s", name,
                      std::generic_category().message(errno));
  }
  File file(descriptor, "the code of " + name);
  RETURN_IF_ERROR(file.write(asBytes(shared_object)));
  const std::string path = absl::StrFormat("/proc/self/fd/%d", descriptor);
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return badInput("cannot load %s: %s", file.name(), dlerror());
  return CodeLibrary(std::move(file), handle);
}

absl::StatusOr<format::KernelFunction> CodeLibrary::findKernel(const char* symbol) const {
  void* address = dlsym(handle_.get(), symbol);
  if (address == nullptr) {
    return badInput("%s has no kernel %s; compile it again", file_.name(), quote(symbol));
  }
  return reinterpret_cast<format::KernelFunction>(address);
}

void CodeLibrary::Unloader::operator()(void* handle) const { dlclose(handle); }

}  // namespace reprise::runtime
