// Note [Op table]: each kernel file here has a list of rows, in <file>_ops.h. A row X(name, inputs, kind, cost) needs a
// formula op_<name> in that file. The lists, end to end, are ct_ops. A kernel file sees only its own list, and code
// outside this family sees none, so a new row rebuilds little.
//
// kind: VALUE gives the inputs' dtype, PREDICATE gives bool, and SELECT is VALUE with a bool as the first input.
// cost: the time per element, in additions. It decides when a second thread pays, and Note [Batches].
#pragma once

#include "core/dispatch.h"
#include "ops/map/map.h"

// Declares CT_ROW_<name>, an op's place in its own list, and the struct that the file exports.
#define CT_DECLARE_OPS(file, OPS) \
    enum { OPS(CT_ROW_ENUMERATOR) CT_ROWS_OF_##file }; \
    typedef struct { \
        ct_map_kernel op[CT_ROWS_OF_##file]; \
    } ct_##file##_kernels
#define CT_ROW_ENUMERATOR(name, inputs, kind, cost) CT_ROW_##name,
