// The driver API: modules, their functions, and launches.

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "tests/cuda/simulator/driver/driver.h"
#include "tests/cuda/simulator/machine/launch.h"
#include "tests/cuda/simulator/ptx/decoder.h"

using namespace reprise::simulator;

namespace {

void checkRunsOn(const syntax::Module& source, const Device& device) {
  if (source.version > device.ptxVersion()) {
    fail(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "PTX ", source.version / 10, ".", source.version % 10,
         " is newer than driver ", device.driver_version);
  }
  if (source.architecture > device.architecture ||
      (source.architecture_specific && source.architecture != device.architecture)) {
    fail(CUDA_ERROR_INVALID_PTX, "PTX for sm_", source.architecture,
         source.architecture_specific ? "a" : "", " does not run on sm_", device.architecture);
  }
}

CUmodule load(Context& context, const char* text) {
  context.streams.forbidDuringCapture("loading a module");
  const syntax::Module source = syntax::parse(text);
  checkRunsOn(source, context.device);

  Module module;
  GlobalAddresses globals;
  for (const syntax::Variable& variable : source.variables) {
    if (variable.space == Space::kShared || variable.bytes == 0) continue;
    const uint64_t address = globals[variable.name] = context.memory.allocate(variable.bytes);
    module.variables.push_back(address);
    std::ranges::transform(variable.initializer, context.memory.write(address, variable.bytes),
                           [](uint8_t byte) { return std::byte{byte}; });
  }
  for (const syntax::Entry& entry : source.entries) {
    const auto kernel = std::make_shared<const Kernel>(decodeKernel(source, entry, globals));
    module.functions[kernel->name] = context.functions.add(
        {kernel, source.architecture, kDefaultSharedBytes - kernel->static_shared_bytes});
  }
  return context.modules.add(std::move(module));
}

/// Fills the buffer that one option names, and sets the option of its size to the length used.
void writeLog(std::span<const CUjit_option> options, void** values, CUjit_option buffer_option,
              CUjit_option size_option, const std::string& text) {
  const size_t buffer = std::ranges::find(options, buffer_option) - options.begin();
  const size_t size = std::ranges::find(options, size_option) - options.begin();
  if (buffer == options.size() || size == options.size()) return;
  const auto capacity = static_cast<unsigned>(reinterpret_cast<uintptr_t>(values[size]));
  if (capacity == 0) return;
  std::snprintf(static_cast<char*>(values[buffer]), capacity, "%s", text.c_str());
  values[size] = reinterpret_cast<void*>(std::min<uintptr_t>(text.size(), capacity - 1));
}

void checkLimits(const Launch& launch, const Function& function) {
  const auto refuse = [&](const auto&... cause) {
    fail(CUDA_ERROR_INVALID_VALUE, "kernel ", function.kernel->name,
         ": launch limits exceeded: ", cause...);
  };
  for (int axis = 0; axis < 3; ++axis) {
    const std::string_view name = std::string_view("xyz").substr(axis, 1);
    if (launch.grid[axis] == 0 || launch.grid[axis] > kMaxGrid[axis]) {
      refuse(launch.grid[axis], " blocks along ", name, ", not 1 to ", kMaxGrid[axis]);
    }
    if (launch.block[axis] == 0 || launch.block[axis] > kMaxBlock[axis]) {
      refuse(launch.block[axis], " threads along ", name, ", not 1 to ", kMaxBlock[axis]);
    }
    const uint32_t required = function.kernel->required_block[axis];
    if (required != 0 && launch.block[axis] != required) {
      refuse(launch.block[axis], " threads along ", name, " where .reqntid says ", required);
    }
  }
  if (launch.blockThreads() > function.kernel->max_threads) {
    refuse(launch.blockThreads(), " threads in a block, of at most ", function.kernel->max_threads);
  }
  if (launch.dynamic_shared_bytes > function.max_dynamic_shared_bytes) {
    refuse(launch.dynamic_shared_bytes, " bytes of dynamic shared memory, of at most ",
           function.max_dynamic_shared_bytes, " without opting in to more");
  }
}

std::vector<std::byte> packParameters(const Kernel& kernel, void** values) {
  std::vector<std::byte> packed(kernel.parameter_bytes);
  for (const Kernel::Parameter& parameter : kernel.parameters) {
    if (values == nullptr || *values == nullptr) {
      fail(CUDA_ERROR_INVALID_VALUE, "kernel ", kernel.name, " lacks a parameter");
    }
    std::memcpy(&packed[parameter.offset_bytes], *values++, parameter.bytes);
  }
  return packed;
}

int attributeOf(const Function& function, CUfunction_attribute attribute) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return function.kernel->max_threads;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
      return function.kernel->static_shared_bytes;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
      return function.kernel->local_bytes;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
      return function.architecture;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return function.max_dynamic_shared_bytes;
    default:
      fail(CUDA_ERROR_NOT_SUPPORTED, "attribute ", attribute, " is not simulated");
  }
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return cuModuleLoadDataEx(module, image, 0, nullptr, nullptr);
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count,
                            CUjit_option* options, void** values) {
  return callInContext(__func__, [&](Context& context) {
    writeLog({options, count}, values, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
             "");
    const auto log_error = [&](const std::string& text) {
      writeLog({options, count}, values, CU_JIT_ERROR_LOG_BUFFER,
               CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, text);
    };
    try {
      out(module) = load(context, &out(static_cast<const char*>(image)));
    } catch (const Fault& fault) {
      log_error(fault.cause);
      throw;
    }
    log_error("");
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return callInContext(__func__, [&](Context& context) {
    const Module& module = context.modules[handle];
    context.streams.synchronizeAll();
    for (const auto& [_, function] : module.functions) context.functions.remove(function);
    for (const CUdeviceptr variable : module.variables) context.memory.free(variable);
    context.modules.remove(handle);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return callInContext(__func__, [&](Context& context) {
    const auto& functions = context.modules[module].functions;
    const auto found = functions.find(&out(name));
    if (found == functions.end()) fail(CUDA_ERROR_NOT_FOUND, "the module has no kernel ", name);
    out(function) = found->second;
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return callInContext(__func__, [&](Context& context) {
    out(value) = attributeOf(context.functions[function], attribute);
  });
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset_bytes,
                            size_t* bytes) {
  // Callers count the parameters by asking for one too many, which is no fault.
  bool exists = true;
  const CUresult result = callInContext(__func__, [&](Context& context) {
    const auto& parameters = context.functions[function].kernel->parameters;
    exists = index < parameters.size();
    if (exists) out(offset_bytes) = parameters[index].offset_bytes;
    if (exists && bytes != nullptr) *bytes = parameters[index].bytes;
  });
  return exists ? result : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return callInContext(__func__, [&](Context& context) {
    Function& function = context.functions[handle];
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) return;
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
      fail(CUDA_ERROR_INVALID_VALUE, "attribute ", attribute, " cannot be set");
    }
    const int limit = context.device.opt_in_shared_bytes - function.kernel->static_shared_bytes;
    if (value < 0 || value > limit) {
      fail(CUDA_ERROR_INVALID_VALUE, "kernel ", function.kernel->name,
           ": launch limits exceeded: ", value, " bytes of dynamic shared memory, of at most ",
           limit, " on sm_", context.device.architecture);
    }
    function.max_dynamic_shared_bytes = value;
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  return callInContext(__func__, [&](Context& context) {
    if (extra != nullptr) fail(CUDA_ERROR_NOT_SUPPORTED, "a parameter buffer is not simulated");
    const Function& function = context.functions[handle];
    const Launch launch{function.kernel,
                        {grid_x, grid_y, grid_z},
                        {block_x, block_y, block_z},
                        shared_bytes,
                        packParameters(*function.kernel, parameters)};
    checkLimits(launch, function);
    context.enqueue(stream, [launch, &context] {
      execute(launch, context.memory, driver().counters[launch.kernel->name],
              context.streams.nextRandom());
    });
  });
}
