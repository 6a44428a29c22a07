reprise_test(planner_test
  SOURCES
    checkpoint_solver_test.cc
    exhaustive.cc
    placement_test.cc
    random_graph.cc
    search_parts_test.cc
    search_solver_test.cc
    simulator.cc
    transformer_step.cc
    validate_test.cc
    verifier_test.cc
  LIBRARIES reprise_planner)

reprise_test(planner_bounds_test
  SOURCES exhaustive.cc graph_file_test.cc lower_bound_test.cc random_graph.cc transformer_step.cc
  LIBRARIES reprise_graph_file)

reprise_test(packing_test SOURCES packing_test.cc LIBRARIES reprise_planner)

if(TARGET reprise_policy)
  reprise_test(policy_test SOURCES policy_test.cc LIBRARIES reprise_policy)
endif()
