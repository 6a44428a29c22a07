reprise_tablegen(reprise_passes_inc passes.td passes.h.inc "-gen-pass-decls -name Graph")
reprise_tablegen(reprise_parallel_passes_inc parallel/passes.td
  passes.h.inc "-gen-pass-decls -name Parallel")
reprise_tablegen(reprise_recognition_passes_inc recognize/passes.td
  passes.h.inc "-gen-pass-decls -name Recognition")

reprise_library(reprise_policy policy.cc step_solver.cc)
target_link_libraries(reprise_policy PUBLIC reprise_planner reprise_support)

reprise_mlir_library(reprise_passes
  SOURCES
    accumulate_gradients.cc
    apply_optimizer.cc
    assign_memory.cc
    attach_loss.cc
    autodiff.cc
    bound_inputs.cc
    chunk_loss.cc
    chunk_rows.cc
    clip_gradients.cc
    decompose.cc
    derive_evaluation.cc
    derive_forward.cc
    drop_training.cc
    expand_convolutions.cc
    freeze.cc
    fuse.cc
    fusion_groups.cc
    inference_entry.cc
    kernel_table.cc
    narrow.cc
    narrow_frozen.cc
    parallel/layout.cc
    parallel/propagation.cc
    parallel/resharding.cc
    parallel/shard_weights.cc
    parallel/split_batches.cc
    parallel/split_tensors.cc
    parallel/sum_gradients.cc
    planning_problem.cc
    recognize/activations.cc
    recognize/attention.cc
    recognize/flatten_rows.cc
    recognize/known_values.cc
    recognize/losses.cc
    recognize/masks.cc
    recognize/matching.cc
    recognize/norms.cc
    recognize/passes.cc
    recognize/recognize_composites.cc
    recognize/tag_modules.cc
    rematerialize.cc
    sink_transposes.cc
    utilities.cc
  LIBRARIES reprise_dialects reprise_graph_file reprise_policy)
add_dependencies(reprise_passes
  reprise_passes_inc reprise_parallel_passes_inc reprise_recognition_passes_inc)
