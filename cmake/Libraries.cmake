# Parsing other libraries' headers would be most of the build, so code without MLIR shares them
# precompiled.

set(REPRISE_COMMON_HEADERS
  <algorithm> <array> <cmath> <filesystem> <functional> <map> <memory> <numeric> <optional> <random>
  <ranges> <set> <span> <string> <vector>
  <absl/container/flat_hash_map.h> <absl/status/statusor.h> <absl/strings/str_cat.h>
  <absl/strings/str_format.h> <absl/strings/str_join.h> <flatbuffers/flatbuffers.h>
  <nlohmann/json.hpp>)

# reprise_headers(NAME header...) precompiles headers, for other targets to reuse from NAME.
function(reprise_headers name)
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/empty.cc" CONTENT "")
  add_library(${name} OBJECT "${PROJECT_BINARY_DIR}/empty.cc")
  target_link_libraries(${name}
    PRIVATE absl::statusor flatbuffers::flatbuffers nlohmann_json::nlohmann_json)
  target_precompile_headers(${name} PRIVATE ${ARGN})
endfunction()

find_package(absl REQUIRED)
find_package(FlatBuffers REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
reprise_headers(reprise_common_headers ${REPRISE_COMMON_HEADERS})

function(reprise_use_common_headers target)
  target_precompile_headers(${target} REUSE_FROM reprise_common_headers)
endfunction()

# reprise_library(NAME file...) builds a static library that needs no MLIR.
function(reprise_library name)
  add_library(${name} STATIC ${ARGN})
  reprise_use_common_headers(${name})
endfunction()
