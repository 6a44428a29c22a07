// RUN: reprise-opt %s --freeze='patterns=h.1,lm_head' | FileCheck %s
// RUN: reprise-opt %s --freeze='patterns=h.*.bias' | FileCheck %s --check-prefix=GLOB
// RUN: not reprise-opt %s --freeze=patterns=eigh 2>&1 | FileCheck %s --check-prefix=UNMATCHED

// CHECK: @model.h.1.weight {{.*}}frozen
// CHECK: @model.h.10.bias : tensor<2xf32>{{$}}
// An alias counts as a name.
// CHECK: @model.embedding.weight {{.*}}frozen

// GLOB: @model.h.1.weight : tensor<2xf32>{{$}}
// GLOB: @model.h.10.bias {{.*}}frozen

// UNMATCHED: --freeze 'eigh' matches no parameter
graph.variable parameter @model.h.1.weight : tensor<2xf32>
graph.variable parameter @model.h.10.bias : tensor<2xf32>
graph.variable parameter @model.embedding.weight : tensor<2xf32> {aliases = ["lm_head.weight"]}
