find_package(absl REQUIRED)

add_library(reprise_planner STATIC
  checkpoint_solver.cc
  eviction.cc
  graph_index.cc
  ordering.cc
  packing.cc
  placement.cc
  pruning.cc
  search_solver.cc
  timeline.cc
  validate.cc
  verifier.cc)
target_link_libraries(reprise_planner PUBLIC absl::status PRIVATE absl::strings)
