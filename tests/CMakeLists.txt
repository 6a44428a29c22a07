find_package(GTest REQUIRED)
include(GoogleTest)

# reprise_test(NAME SOURCES file... LIBRARIES target...) builds one GoogleTest executable.
function(reprise_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

add_subdirectory(support)
add_subdirectory(runtime)
add_subdirectory(passes/planner)
