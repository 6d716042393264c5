#include "ops/reduce/reduce_pass.h"

#include "core/convert.h"
#include "core/loop.h"
#include "core/memory.h"
#include "core/pool.h"
#include "ops/map/map.h"
#include "ops/tiles/feed.h"

enum { X, FACTOR, OUT, POSITIONS, OPERANDS, INPUTS = 2 };

enum {
    DIRECT_TILE = 1 << 15,     // elements in a tile that needs no staging
    STAGED_BYTES = 16 << 10,   // half of the L1 cache
    CROSSED_BYTES = 128 << 10, // a part of the L2 cache
    SMALL = 8192,              // elements; up to this, a pass may skip the planning
    FULL_WIDTH = 16,           // this many columns fill a vector on any target
    FEW_COLUMNS = 5,           // fewer leave so many lanes idle that they are faster as rows
    TILES_TO_A_THREAD = 4,     // at least, so that a slow thread does not keep the others waiting
    LONG_STRIP = 1024,         // bytes of each row that the hardware needs to prefetch well
};

// A tile is `length` elements along the reduced dim by some along `axis`, and gives one result for each of the latter.
typedef struct {
    const ct_pass *pass;
    ct_reduce_kernel kernel;
    bool by_rows, wide_out, is_far;
    int64_t length;
    ct_loop loop;
    int axis;
    ct_feed feed[OPERANDS]; // in use if they have kernels
} pass_job;

// Replaces the terms by a scaled copy.
static void shrink(const pass_job *job, ct_reduce_args *args, char *buffer, int64_t rows, int64_t width) {
    ct_dtype dtype = job->pass->dtype;
    ct_scalar scale;
    ct_store_float(&scale, dtype, CT_SHRINK);
    ct_tile scaled = {buffer, width * ct_itemsize(dtype), false};
    ct_tile terms = args->factor.data ? scaled : args->x;
    if (args->factor.data)
        ct_find_map_kernel(job->pass->squares ? ct_common_ops.sub_square : ct_common_ops.grad_mul,
                           dtype)(&(ct_map_args){rows, width, terms, {args->x, args->factor}, false});
    ct_find_map_kernel(ct_common_ops.mul,
                       dtype)(&(ct_map_args){rows, width, scaled, {terms, {(char *)&scale, 0, true}}, false});
    args->x = scaled;
    args->factor.data = NULL;
    args->squares = false;
}

static void run_tile(const pass_job *job, ct_stage stages[], char *shrunk, const ct_cursor *at) {
    const ct_pass *pass = job->pass;
    const ct_feed *feeds = job->feed;
    int64_t count = ct_cursor_extent(at, &job->loop, job->axis);
    int64_t rows = job->by_rows ? count : job->length, width = job->by_rows ? job->length : count;
    ct_reduce_args args = {
        .length = job->length,
        .count = count,
        .x = ct_feed_read(&feeds[X], &stages[X], at->data[X], rows, width),
        .out = ct_feed_target(&feeds[OUT], &stages[OUT], at->data[OUT], count).data,
        .is_far = job->is_far,
        .squares = pass->squares,
        .divisor = pass->divisor,
        .wide_out = job->wide_out,
        .largest = pass->op == CT_MAX,
    };
    if (pass->factor)
        args.factor = ct_feed_read(&feeds[FACTOR], &stages[FACTOR], at->data[FACTOR], rows, width);
    if (pass->positions)
        args.positions =
            (int64_t *)ct_feed_target(&feeds[POSITIONS], &stages[POSITIONS], at->data[POSITIONS], count).data;
    if (shrunk)
        shrink(job, &args, shrunk, rows, width);
    if (job->kernel(&args))
        *pass->overflowed = true;
    for (int i = INPUTS; i < OPERANDS; i++)
        if (at->data[i])
            ct_feed_write(&feeds[i], &stages[i], at->data[i], 1, count);
}

static ct_status run_tiles(const void *shared, int64_t begin, int64_t end) {
    const pass_job *job = shared;
    int64_t count = job->loop.axis[job->axis].tile;
    int64_t rows = job->by_rows ? count : job->length, width = job->by_rows ? job->length : count;
    int64_t shrunk_bytes = rows * width * ct_itemsize(job->pass->dtype);
    char *shrunk = job->pass->shrinks ? ct_alloc(shrunk_bytes) : NULL;
    ct_status status = job->pass->shrinks && !shrunk ? CT_NO_MEMORY : CT_OK;
    ct_stage stages[OPERANDS];
    for (int i = 0; i < OPERANDS; i++) {
        stages[i].buffer = NULL;
        if (status == CT_OK && job->feed[i].kernels)
            status = ct_stage_open(&stages[i], &job->feed[i], i < INPUTS ? rows : 1, i < INPUTS ? width : count);
    }
    ct_cursor at;
    ct_cursor_seek(&at, &job->loop, begin);
    for (int64_t tile = begin; tile < end && status == CT_OK; tile++, ct_cursor_next(&at, &job->loop))
        run_tile(job, stages, shrunk, &at);
    for (int i = 0; i < OPERANDS; i++)
        if (stages[i].buffer)
            ct_stage_close(&stages[i]);
    ct_free(shrunk, shrunk_bytes);
    return status;
}

static bool is_float_sum(const ct_pass *pass) { return pass->op <= CT_MEAN && ct_is_float(pass->dtype); }

static const ct_reduce_kernels *find_kernels(const ct_pass *pass) {
    const ct_reduce_table *kernels = CT_CURRENT_TABLE(reduce);
    ct_dtype dtype = ct_kernel_dtype(pass->dtype);
    if (pass->op == CT_MIN || pass->op == CT_MAX)
        return kernels->extreme[dtype];
    if (is_float_sum(pass))
        return kernels->sum[dtype];
    return pass->op == CT_PROD ? &kernels->sequential[dtype]->prod : &kernels->sequential[dtype]->integer_sum;
}

// The row kernels of extremes and of sums shrink short rows in registers, which is faster than to transpose them.
static bool takes_short_rows(const pass_job *job, const ct_axis *reduced) {
    const ct_pass *pass = job->pass;
    const int64_t size = ct_itemsize(pass->x->dtype);
    if (size < 4 || reduced->stride[X] != size)
        return false;
    if (pass->op >= CT_MIN)
        return job->length >= 4;
    for (int i = X; i <= (pass->factor ? FACTOR : X); i++)
        if (job->feed[i].stored != pass->dtype || reduced->stride[i] != size ||
            job->loop.axis[job->axis].stride[i] != job->length * size)
            return false;
    return is_float_sum(pass) && !pass->squares && job->length >= 2;
}

// Vectors run along whichever of the reduced dim and the kept ones is faster in memory, if it is long enough.
static void choose_direction(pass_job *job, const ct_axis *reduced) {
    const ct_axis *inner = &job->loop.axis[0];
    int64_t across = ct_axis_reach(inner, INPUTS), along = ct_axis_reach(reduced, INPUTS);
    bool kept_is_faster = across > 0 && (across < along || along == 0);
    // The column kernels of sums and extremes flatten narrow rows that have no gaps. Very narrow ones are staged as
    // rows.
    bool flattens = along == inner->size * across && job->pass->op != CT_PROD && !job->pass->positions;
    bool has_slow_tail = job->pass->positions || (job->pass->op == CT_SUM && !ct_is_float(job->pass->dtype));
    bool fills_vectors = flattens || inner->size >= (has_slow_tail ? FULL_WIDTH : FEW_COLUMNS);
    bool is_short = job->length <= CT_SHORT_RUN;
    job->axis = is_short ? ct_loop_long_axis(&job->loop, FULL_WIDTH) : 0;
    job->by_rows = is_short ? takes_short_rows(job, reduced) : !(kept_is_faster && fills_vectors);
}

static void choose_tile(pass_job *job, const ct_axis *reduced) {
    ct_axis *kept = &job->loop.axis[job->axis];
    bool direct = true, crosses = false;
    for (int i = 0; i < INPUTS && job->feed[i].kernels; i++) {
        ct_feed *feed = &job->feed[i];
        feed->step = (job->by_rows ? kept : reduced)->stride[i];
        feed->stride = (job->by_rows ? reduced : kept)->stride[i];
        if (!job->by_rows && job->length > CT_SHORT_RUN && kept->size < FULL_WIDTH / 2 && is_float_sum(job->pass))
            feed->form |= CT_DENSE;
        direct &= ct_feed_is_direct(feed, job->length, job->by_rows ? job->length : kept->size);
        crosses |= feed->step && ct_abs(feed->step) < ct_abs(feed->stride);
    }
    int64_t staged_tile = STAGED_BYTES / ct_max(ct_itemsize(job->pass->dtype), 4) / (job->pass->factor ? 2 : 1);
    int64_t count = (direct && !job->pass->shrinks ? DIRECT_TILE : staged_tile) / job->length;
    if (job->by_rows && direct && !job->pass->shrinks) // Note [Two streams] needs long ones
        count = ct_max(count, kept->size / (TILES_TO_A_THREAD * ct_num_threads()));
    else if (!job->by_rows && direct)
        count = ct_max(
            count, ct_loop_strip(&job->loop, job->axis, ct_num_threads(), LONG_STRIP / ct_itemsize(job->pass->dtype)));
    else if (!job->by_rows && !crosses)
        count = ct_max(count, 4 * FULL_WIDTH);
    else if (!job->by_rows && job->pass->factor && job->length > CT_SHORT_RUN) // one may be read along its rows
        count = ct_max(count, ct_min(LONG_STRIP, CROSSED_BYTES / job->length) / ct_itemsize(job->pass->dtype));
    if (!job->by_rows || crosses)
        count = ct_round_up(ct_max(count, 1), FULL_WIDTH);
    kept->tile = ct_min(ct_max(count, 1), ct_min(kept->size, CT_MAX_RESULTS));
    for (int i = INPUTS; i < OPERANDS; i++)
        job->feed[i].stride = kept->stride[i];
}

// Long runs that descend in memory make one stream if they are taken in descending order too.
static void descend(ct_loop *loop) {
    for (ct_axis *axis = loop->axis; axis < loop->axis + loop->ndim; axis++) {
        for (int i = OPERANDS - 1; i >= X && axis->stride[X] > 0; i--) {
            if (loop->data[i])
                loop->data[i] += (axis->size - 1) * axis->stride[i];
            axis->stride[i] = -axis->stride[i];
        }
    }
}

ct_status ct_run_pass(const ct_pass *pass, int64_t first, int64_t runs, int64_t spacing, int64_t length) {
    const ct_tiles_table *kernels = CT_CURRENT_TABLE(tiles);
    const ct_reduce_kernels *family = find_kernels(pass);
    const ct_view *views[OPERANDS] = {pass->x, pass->factor, pass->out, pass->positions};
    pass_job job;
    job.pass = pass;
    job.length = length;
    job.is_far = ct_outgrows_cache(ct_numel(&pass->x->shape), 2 * ct_itemsize(pass->x->dtype)); // the cache is shared
    job.wide_out = pass->op <= CT_PROD && (pass->keeps_wide || !is_float_sum(pass));

    ct_loop_init(&job.loop, &pass->x->shape, pass->dim == CT_NO_DIM ? 0 : ct_dim_bit(pass->dim), OPERANDS, views);
    ct_axis reduced = {0}, *by_run = ct_loop_append(&job.loop, runs);
    for (int i = 0; i < OPERANDS; i++) {
        job.feed[i].kernels = NULL;
        if (!views[i])
            continue;
        job.feed[i] = (ct_feed){kernels, views[i]->dtype, pass->dtype,
                                .form = i < INPUTS && pass->factor ? CT_SPLAT_OK : CT_ROWS};
        reduced.stride[i] = pass->dim == CT_NO_DIM ? 0 : views[i]->stride[pass->dim] * ct_itemsize(views[i]->dtype);
        by_run->stride[i] = reduced.stride[i] * (i < INPUTS ? spacing : 1);
        job.loop.data[i] += first * by_run->stride[i];
    }
    job.feed[POSITIONS].computed = CT_I64;
    job.feed[OUT].computed = job.wide_out ? ct_wide_dtype(pass->dtype) : pass->dtype;
    if (!pass->out) // the kernel still needs somewhere to keep the values, and a cast makes the feed stage them
        job.feed[OUT] = (ct_feed){kernels, CT_BOOL, pass->dtype, .form = CT_ROWS};

    const bool is_reversed = reduced.stride[X] == -ct_itemsize(pass->x->dtype) && !pass->factor;
    if (is_reversed && length * -reduced.stride[X] >= LONG_STRIP)
        descend(&job.loop);
    ct_loop_simplify(&job.loop, INPUTS);
    choose_direction(&job, &reduced);
    const bool reads_reversed =
        is_reversed && job.by_rows && family->reversed_rows && pass->x->dtype == pass->dtype && !pass->shrinks;
    if (reads_reversed) // so that the feed hands the rows over where they lie
        reduced.stride[X] = -reduced.stride[X];
    choose_tile(&job, &reduced);
    const bool is_short_sum = length <= CT_SHORT_RUN && is_float_sum(pass);
    job.kernel = !job.by_rows     ? family->columns
                 : is_short_sum   ? family->short_rows
                 : reads_reversed ? family->reversed_rows
                                  : family->rows;
    const int64_t density = pass->op >= CT_MIN && ct_itemsize(pass->dtype) == 1 ? 4 : 1; // of a vector, against float32
    return ct_parallel(ct_loop_tiles(&job.loop), job.loop.axis[job.axis].tile * length / density, run_tiles, &job);
}

bool ct_try_small_pass(const ct_pass *pass, ct_dims dims, int64_t length) {
    const ct_view *x = pass->x, *out = pass->out;
    int64_t count = out ? ct_numel(&out->shape) : 0, size = ct_itemsize(pass->dtype);
    bool wide_out = pass->keeps_wide && is_float_sum(pass);
    if (pass->factor || pass->positions || pass->shrinks || length > CT_CHUNK || count > CT_MAX_RESULTS ||
        length * count > SMALL || x->dtype != pass->dtype || out->dtype != (wide_out ? CT_F64 : pass->dtype) ||
        !(is_float_sum(pass) || pass->op >= CT_MIN))
        return false;
    ct_dims kept = 0;
    for (int d = 0; d < x->shape.ndim; d++) {
        kept |= x->shape.size[d] != 1 && !ct_has_dim(dims, d) ? ct_dim_bit(d) : 0;
        dims &= x->shape.size[d] == 1 ? ~ct_dim_bit(d) : ~(ct_dims)0;
    }
    bool by_rows = length > CT_SHORT_RUN && kept < (dims & -dims); // the reduced dims are the last
    bool by_columns = !kept || dims < (kept & -kept);              // or the first
    if (!(by_rows || by_columns) || !ct_is_contiguous(x) || !ct_is_contiguous(out))
        return false;
    const ct_reduce_kernels *family = find_kernels(pass);
    ct_reduce_args args = {length, count, {x->data, (by_rows ? length : count) * size, false}, out->data};
    args.divisor = pass->divisor;
    args.wide_out = wide_out;
    args.largest = pass->op == CT_MAX;
    if ((by_rows ? family->rows : family->columns)(&args))
        *pass->overflowed = true;
    return true;
}
