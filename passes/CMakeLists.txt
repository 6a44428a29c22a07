reprise_tablegen(reprise_passes_inc passes.td passes.h.inc "-gen-pass-decls -name Graph")

reprise_mlir_library(reprise_passes
  SOURCES
    apply_optimizer.cc
    assign_memory.cc
    attach_loss.cc
    autodiff.cc
    bound_inputs.cc
    chunk_loss.cc
    clip_gradients.cc
    decompose.cc
    fuse.cc
    fusion_groups.cc
    kernel_table.cc
    narrow.cc
    planning_problem.cc
    rematerialize.cc
    utilities.cc
  LIBRARIES reprise_dialects reprise_planner)
add_dependencies(reprise_passes reprise_passes_inc)
