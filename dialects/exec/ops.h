// The exec dialect: a planned step, as kernels on slices of one arena. See ops.td.
#pragma once

#include "dialects/graph/ops.h"

#include "dialects/exec/dialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/exec/attributes.h.inc"
#define GET_OP_CLASSES
#include "dialects/exec/ops.h.inc"
