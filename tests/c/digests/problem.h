// What the families of digests.c share.
#pragma once

#include "../samples.h"
#include "ops/map/map.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

// One operand's description. Each family runs on each.
typedef struct {
    ct_dtype dtype;
    int64_t rows, width;
    layout how;
    values kind;
} problem;

static ct_view operand(problem p) { return sample(p.dtype, p.rows, p.width, p.how, p.kind); }
static ct_view result(problem p, ct_dtype dtype) { return blank(dtype, p.rows, p.width); }
static int64_t length_along(problem p, int dim) { return dim ? p.width : p.rows; }

static ct_view resized(problem p, ct_dtype dtype, int dim, int64_t length) {
    return blank(dtype, dim ? p.rows : length, dim ? length : p.width);
}

static int op_named(const char *name) {
    for (int op = 0; op < ct_op_count; op++)
        if (strcmp(ct_ops[op].name, name) == 0)
            return op;
    fail(name, __LINE__);
    return -1;
}
