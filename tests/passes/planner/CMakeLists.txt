reprise_test(planner_test
  SOURCES
    checkpoint_solver_test.cc
    placement_test.cc
    random_graph.cc
    search_solver_test.cc
    simulator.cc
    transformer_step.cc
    validate_test.cc
    verifier_test.cc
  LIBRARIES reprise_planner)
