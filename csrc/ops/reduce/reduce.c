// Breaks a reduction into passes over one dim of at most a chunk. Each pass but the last leaves partial results in the
// wide dtype, so the answer is rounded once. The order of a floating sum or product depends on the shape and the
// strides alone.
#include "ops/reduce/reduce.h"

#include "core/loop.h"
#include "core/pool.h"
#include "ops/map/map.h"
#include "ops/reduce/reduce_pass.h"

enum {
    WORTH_A_COPY = 1 << 13,    // elements
    LEAST_SHARE = 64,          // rows, so that the partial results are few
    SHARED_ELEMENTS = 1 << 17, // the least that pay for a thread
};

static ct_status reduce_dim(const ct_pass *pass);

static bool is_extreme(const ct_pass *pass) { return pass->op == CT_MIN || pass->op == CT_MAX; }

// Allocates partial results for `pass`, with `count` entries along its dim.
static ct_status new_partials(ct_view *partials, const ct_pass *pass, ct_dtype dtype, int64_t count) {
    ct_shape shape;
    ct_shape_copy(&shape, &pass->x->shape);
    shape.size[pass->dim] = count;
    return ct_temporary_new(partials, dtype, &shape, pass->x);
}

static ct_dtype partial_dtype(const ct_pass *pass) {
    return is_extreme(pass) ? pass->dtype : ct_wide_dtype(pass->dtype);
}

static ct_pass into_partials(const ct_pass *pass, const ct_view *partials) {
    ct_pass first = *pass;
    first.out = partials;
    first.divisor = 1;
    first.keeps_wide = true;
    return first;
}

static ct_pass from_partials(const ct_pass *pass, const ct_view *partials) {
    ct_pass second = *pass;
    second.x = partials;
    second.dtype = partials->dtype;
    second.factor = NULL;
    second.shrinks = second.squares = false;
    return second;
}

// Turns the number of the winning chunk, in `positions`, into a position in the whole run.
static void resolve_positions(const ct_view *positions, const ct_view *in_chunk, int dim, int64_t chunk) {
    ct_loop loop;
    ct_cursor at;
    ct_loop_init(&loop, &positions->shape, ct_dim_bit(dim), 2, (const ct_view *[]){positions, in_chunk});
    ct_cursor_seek(&at, &loop, 0);
    for (int64_t left = ct_numel(&positions->shape); left > 0; left--, ct_cursor_next(&at, &loop)) {
        int64_t *position = (int64_t *)at.data[0];
        *position = *position * chunk + ((const int64_t *)at.data[1])[*position * in_chunk->stride[dim]];
    }
}

static ct_status reduce_chunks(const ct_pass *pass, const ct_view *partials, const ct_view *in_chunk, int64_t chunk) {
    int64_t length = pass->x->shape.size[pass->dim];
    ct_pass first = into_partials(pass, partials), second = from_partials(pass, partials);
    first.positions = in_chunk;
    CT_TRY(ct_run_pass(&first, 0, length / chunk, chunk, chunk));
    if (length % chunk)
        CT_TRY(ct_run_pass(&first, length / chunk, 1, chunk, length % chunk));
    CT_TRY(reduce_dim(&second));
    if (in_chunk)
        resolve_positions(pass->positions, in_chunk, pass->dim, chunk);
    return CT_OK;
}

// The dim of more than one element along which `view` moves least, but does move.
static int fastest_dim(const ct_view *view) {
    int fastest = CT_NO_DIM;
    for (int d = 0; d < view->shape.ndim; d++)
        if (view->shape.size[d] > 1 && view->stride[d] &&
            (fastest == CT_NO_DIM || ct_abs(view->stride[d]) < ct_abs(view->stride[fastest])))
            fastest = d;
    return fastest;
}

// Threads read whole rows faster than strips of columns. So where the order is free, each gets a chunk of the rows.
static int64_t chunk_length(const ct_pass *pass) {
    const int64_t length = pass->x->shape.size[pass->dim], share = ct_min(length / ct_num_threads(), CT_CHUNK);
    if (pass->op == CT_PROD)
        return CT_PRODUCT_CHUNK;
    if (!is_extreme(pass) && ct_is_float(pass->dtype))
        return CT_CHUNK;
    const int fastest = fastest_dim(pass->x);
    const int64_t columns = fastest == CT_NO_DIM || fastest == pass->dim ? 0 : pass->x->shape.size[fastest];
    return share >= LEAST_SHARE && columns >= SHARED_ELEMENTS / share ? share : CT_CHUNK;
}

static ct_status reduce_dim(const ct_pass *pass) {
    int64_t length = pass->x->shape.size[pass->dim], chunk = chunk_length(pass);
    if (length <= chunk)
        return ct_run_pass(pass, 0, 1, length, length);
    ct_view partials, in_chunk;
    in_chunk.data = NULL;
    ct_status status = new_partials(&partials, pass, partial_dtype(pass), ct_ceil_div(length, chunk));
    if (status == CT_OK && pass->positions)
        status = new_partials(&in_chunk, pass, CT_I64, ct_ceil_div(length, chunk));
    if (status == CT_OK)
        status = reduce_chunks(pass, &partials, pass->positions ? &in_chunk : NULL, chunk);
    ct_temporary_free(&partials);
    ct_temporary_free(&in_chunk);
    return status;
}

static bool runs_on(const ct_view *view, int inner, int outer) {
    return view->stride[outer] == view->stride[inner] * view->shape.size[inner];
}

// Merges those of `dims` that run on from each other in both views, and returns the ones left that are longer than 1.
static ct_dims merge_dims(ct_view *x, ct_view *factor, ct_dims dims) {
    int64_t *size = x->shape.size;
    for (int d = 0; d < x->shape.ndim; d++)
        if (size[d] == 1)
            dims &= ~ct_dim_bit(d);
    for (int inner = x->shape.ndim - 1; inner >= 0; inner--) {
        for (int outer = x->shape.ndim - 1; outer >= 0 && ct_has_dim(dims, inner); outer--) {
            if (outer == inner || !ct_has_dim(dims, outer) || !runs_on(x, inner, outer) ||
                !runs_on(factor, inner, outer))
                continue;
            factor->shape.size[inner] = size[inner] *= size[outer];
            factor->shape.size[outer] = size[outer] = 1;
            dims &= ~ct_dim_bit(outer);
            outer = x->shape.ndim; // the longer dim may reach one that was passed over
        }
    }
    return dims;
}

// The longest dim goes first, which leaves the fewest partial results. But a tile spans only that dim and one more, so
// if two full operands disagree about the fastest dim, it has to be one of theirs.
static int first_dim(const ct_pass *pass, ct_dims dims) {
    const int64_t *size = pass->x->shape.size;
    int first = __builtin_ctz(dims);
    for (int d = first + 1; d < pass->x->shape.ndim; d++)
        if (ct_has_dim(dims, d) && size[d] >= size[first])
            first = d;
    if (!pass->factor || !pass->factor->stride[first] || !pass->x->stride[first])
        return first;
    const int fastest[2] = {fastest_dim(pass->x), fastest_dim(pass->factor)};
    for (int i = 0; i < 2 && fastest[0] != fastest[1] && first != fastest[0] && first != fastest[1]; i++)
        if (ct_has_dim(dims, fastest[i]) && size[fastest[i]] > CT_SHORT_RUN)
            return fastest[i];
    return first;
}

// Reduces one of `dims` and strikes it out. Unless it was the last, the results go to new `partials`.
static ct_status reduce_one_dim(ct_pass pass, ct_dims *dims, ct_view *partials) {
    ct_view x, factor;
    ct_view_copy(&x, pass.x);
    pass.x = &x;
    if (pass.factor) {
        ct_view_copy(&factor, pass.factor);
        ct_view_expand(&factor, &x.shape);
        pass.factor = &factor;
    }
    *dims = merge_dims(&x, pass.factor ? &factor : &x, *dims);
    pass.dim = *dims ? first_dim(&pass, *dims) : CT_NO_DIM;
    if (!*dims) // each result has one term
        return ct_run_pass(&pass, 0, 1, 1, 1);
    *dims &= ~ct_dim_bit(pass.dim);
    if (!*dims)
        return reduce_dim(&pass);
    CT_TRY(new_partials(partials, &pass, partial_dtype(&pass), 1));
    ct_pass first = into_partials(&pass, partials);
    return reduce_dim(&first);
}

// A loop, since a frame for each dim would not fit a small stack.
static ct_status reduce_dims(const ct_pass *whole, ct_dims dims) {
    ct_pass pass = *whole;
    ct_view partials[2]; // each step reads one and writes the other
    partials[0].data = partials[1].data = NULL;
    for (int turn = 0;; turn = !turn) {
        ct_status status = reduce_one_dim(pass, &dims, &partials[turn]);
        ct_temporary_free(&partials[!turn]);
        partials[!turn].data = NULL;
        if (status != CT_OK || !dims) {
            ct_temporary_free(&partials[turn]);
            return status;
        }
        pass = from_partials(&pass, &partials[turn]);
    }
}

// A sum can overflow on the way to an answer that fits. Sums again with the terms scaled down, and replaces the
// results that were not finite. The others keep their bits, so a row still does not depend on its neighbours.
static ct_status redo_scaled(ct_pass pass, ct_dims dims) {
    const ct_view *out = pass.out;
    ct_view again;
    ct_status status = ct_temporary_new(&again, out->dtype, &out->shape, out);
    pass.out = &again;
    pass.divisor *= CT_SHRINK;
    if (status == CT_OK)
        status = reduce_dims(&pass, dims);
    if (status == CT_OK)
        status = ct_map(ct_common_ops.finite_or, out->dtype, out, (const ct_view *[]){out, &again});
    ct_temporary_free(&again);
    return status;
}

static bool is_narrow_integer(ct_dtype dtype) { return !ct_is_float(dtype) && dtype != CT_I64; }

static ct_status reduce_directly(const ct_reduction *r, int64_t count) {
    atomic_bool overflowed = false;
    ct_pass pass = {
        .op = r->op,
        .dtype = ct_compute_dtype(r->dtype),
        .x = r->x,
        .factor = r->factor,
        .squares = r->squares,
        .out = r->out,
        .positions = r->positions,
        .divisor = r->op == CT_MEAN ? (double)count : 1,
        .overflowed = &overflowed,
    };
    if (r->positions && ct_itemsize(pass.dtype) == 1) // a lane as narrow as the values could not hold a position
        pass.dtype = CT_I32;
    if (r->op <= CT_PROD && r->dtype == CT_I64 && !r->factor && is_narrow_integer(r->x->dtype))
        pass.dtype = ct_kernel_dtype(ct_compute_dtype(r->x->dtype)); // their kernels widen as they go
    if (!ct_try_small_pass(&pass, r->dims, count))
        CT_TRY(reduce_dims(&pass, r->dims));
    pass.shrinks = true;
    return overflowed && count > 1 ? redo_scaled(pass, r->dims) : CT_OK;
}

// The kept dims along which a broadcast input repeats itself, and so does the result.
static ct_dims repeated_dims(const ct_reduction *r) {
    ct_dims repeated = 0;
    for (int d = 0; d < r->x->shape.ndim && !r->factor && !r->positions; d++)
        if (!r->x->stride[d] && r->x->shape.size[d] > 1 && !ct_has_dim(r->dims, d))
            repeated |= ct_dim_bit(d);
    return repeated;
}

// Whether the results' order would part narrow kept dims that run on from each other in the input.
static bool splits_short_rows(const ct_reduction *r) {
    const int inner = fastest_dim(r->x);
    if (r->positions || inner == CT_NO_DIM || ct_has_dim(r->dims, inner) || r->x->shape.size[inner] > CT_SHORT_RUN)
        return false;
    for (int d = 0; d < r->x->shape.ndim; d++)
        if (r->out->shape.size[d] > 1 && runs_on(r->x, inner, d) && !runs_on(r->out, inner, d))
            return true;
    return false;
}

// Gives each distinct result once, in the input's order, and then copies them.
static ct_status reduce_then_copy(ct_reduction r, ct_dims repeated) {
    const ct_view *out = r.out;
    ct_view x, once;
    ct_shape shape;
    ct_view_copy(&x, r.x);
    ct_collapse_dims(&x.shape, repeated);
    ct_shape_copy(&shape, &out->shape);
    ct_collapse_dims(&shape, repeated);
    ct_status status = ct_temporary_new(&once, out->dtype, &shape, &x);
    r.x = &x, r.out = &once;
    if (status == CT_OK)
        status = reduce_directly(&r, ct_reduced_count(&x.shape, r.dims));
    if (status == CT_OK)
        status = ct_copy(out, &once);
    ct_temporary_free(&once);
    return status;
}

ct_status ct_reduce(const ct_reduction *r) {
    const int64_t count = ct_reduced_count(&r->x->shape, r->dims), elements = ct_numel(&r->x->shape);
    if (elements == 0)
        return !r->out ? CT_OK : ct_fill(r->out, r->op == CT_MEAN ? __builtin_nan("") : r->op == CT_PROD);
    if (elements >= WORTH_A_COPY && count >= 4 && (repeated_dims(r) || splits_short_rows(r)))
        return reduce_then_copy(*r, repeated_dims(r));
    return reduce_directly(r, count);
}

static bool is_redone(const ct_reduction *r, const ct_split_sum *split) {
    return split->is_second_try && r->op <= CT_MEAN && ct_is_float(r->dtype);
}

ct_status ct_reduce_part(const ct_reduction *r, const ct_split_sum *split) {
    ct_pass pass = {r->op, ct_compute_dtype(r->dtype), .x = r->x, .factor = r->factor, .squares = r->squares};
    pass.overflowed = split->overflowed;
    pass.shrinks = is_redone(r, split);
    pass = into_partials(&pass, r->out);
    return ct_try_small_pass(&pass, r->dims, ct_reduced_count(&r->x->shape, r->dims)) ? CT_OK
                                                                                      : reduce_dims(&pass, r->dims);
}

ct_status ct_reduce_parts(const ct_reduction *r, int64_t count, const ct_split_sum *split) {
    ct_pass pass = {r->op, r->x->dtype, .x = r->x, .out = r->out, .overflowed = split->overflowed};
    pass.divisor = r->op == CT_MEAN ? (double)count : 1;
    return is_redone(r, split) ? redo_scaled(pass, r->dims) : reduce_dims(&pass, r->dims);
}
