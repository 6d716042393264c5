#include "ops/map/join.h"

#include "core/memory.h"
#include "core/pool.h"
#include "ops/map/map.h"
#include "ops/tiles/kernels.h"

enum {
    TILE_BYTES = 32768,  // narrow pieces each write a part of a cache line, so a tile has to stay in cache
    CALL_ELEMENTS = 512, // a tile takes several rows if that brings its share of a band nearer to this size
    MAX_FORCED_ROWS = 8, // more could fall into one set of the L1 cache, and evict each other
    STAGED_ROW = 256,    // bytes
    STAGED_ROWS = 64,
};

// The output is a matrix whose rows are the dims before `dim`. A band is the columns that one piece fills.
typedef struct {
    const ct_tiles_table *kernels;
    const ct_view *out;
    ct_band *bands;
    bool is_staged, stream;
    int64_t band_count, rows, width, tile_rows, tile_width, tiles_across;
} join_job;

// Whether one stride, in elements, walks dims [first, last) of `view` in order.
static bool merge_dims(const ct_view *view, int first, int last, int64_t *stride) {
    int64_t count = 1;
    *stride = 1;
    for (int d = last - 1; d >= first; count *= view->shape.size[d--]) {
        if (view->shape.size[d] == 1)
            continue;
        if (count == 1)
            *stride = view->stride[d];
        else if (view->stride[d] != *stride * count)
            return false;
    }
    return true;
}

static const ct_band *first_band_past(const join_job *job, int64_t column) {
    int64_t low = 0, high = job->band_count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (job->bands[middle].end > column)
            high = middle;
        else
            low = middle + 1;
    }
    return job->bands + low;
}

static ct_status copy_tiles(const void *shared, int64_t begin, int64_t end) {
    const join_job *job = shared;
    const int64_t item = ct_itemsize(job->out->dtype);
    const ct_move_kernels *moves = ct_moves(job->kernels, job->out->dtype);
    _Alignas(CT_CACHE_LINE) char stage[STAGED_ROWS][STAGED_ROW + CT_CACHE_LINE];
    // Single columns are staged as rows, so that one transposing copy moves them all.
    const ct_matrix staged = job->band_count == job->width ? (ct_matrix){stage[0], item, job->tile_rows * item}
                                                           : (ct_matrix){stage[0], sizeof stage[0], item};
    for (int64_t tile = begin; tile < end; tile++) {
        int64_t top = tile / job->tiles_across * job->tile_rows, rows = ct_min(job->tile_rows, job->rows - top);
        int64_t left = tile % job->tiles_across * job->tile_width, right = ct_min(left + job->tile_width, job->width);
        const ct_matrix out = {job->out->data + (top * job->width + left) * item, job->width * item, item};
        moves->join(job->is_staged ? &staged : &out,
                    &(ct_joined_tile){top, rows, left, right, first_band_past(job, left), job->bands + job->band_count,
                                      job->stream});
        if (job->is_staged)
            moves->copy(out, staged, rows, right - left);
    }
    if (job->stream)
        ct_end_streams();
    return CT_OK;
}

// Narrow pieces come back to each cache line several times, and long rows could all fall into one set of the L1 cache.
// So tiles of the narrowest are put together in a buffer, if the bands leave no column out. So are single columns.
static ct_status copy_bands(join_job *job, bool has_gaps) {
    const int64_t item = ct_itemsize(job->out->dtype), band_width = job->width / job->band_count;
    const int64_t budget = TILE_BYTES / item;
    const int64_t forced_rows = ct_min(ct_min(job->rows, MAX_FORCED_ROWS), ct_ceil_div(CALL_ELEMENTS, band_width));
    const bool is_wide = job->width * item >= 2 * STAGED_ROW, has_single_columns = job->band_count == job->width;
    job->is_staged = !has_gaps && band_width * item <= CT_CACHE_LINE / 4 && (is_wide || has_single_columns) &&
                     job->rows > MAX_FORCED_ROWS;
    job->stream = band_width * item >= CT_STREAMED_ROW && ct_outgrows_cache(job->rows * job->width, 2 * item);
    job->tile_width = ct_min(job->width, job->is_staged ? STAGED_ROW / item : budget / forced_rows);
    const int64_t staged_rows = STAGED_ROWS * (STAGED_ROW / item / job->tile_width);
    job->tile_rows = ct_min(job->rows, job->is_staged ? staged_rows : budget / job->tile_width);
    job->tiles_across = ct_ceil_div(job->width, job->tile_width);
    int64_t tiles = ct_ceil_div(job->rows, job->tile_rows) * job->tiles_across;
    return ct_parallel(tiles, job->tile_rows * job->tile_width, copy_tiles, job);
}

// For a piece that needs a cast, whose elements are too wide for a move, or whose rows are not runs of adjacent ones.
static ct_status copy_piece(const ct_view *out, int dim, int64_t column, const ct_view *piece) {
    ct_view window;
    ct_view_copy(&window, out);
    window.data += column * ct_itemsize(out->dtype);
    if (piece->shape.ndim < out->shape.ndim)
        ct_view_squeeze(&window, ct_dim_bit(dim));
    else
        window.shape.size[dim] = piece->shape.size[dim];
    return ct_copy(&window, piece);
}

ct_status ct_join(const ct_join_call *call) {
    const ct_view *out = call->out;
    const int dim = call->dim;
    const int64_t count = call->count;
    if (ct_numel(&out->shape) == 0)
        return CT_OK;
    join_job job = {CT_CURRENT_TABLE(tiles), out, ct_alloc(count * (int64_t)sizeof(ct_band))};
    if (!job.bands)
        return CT_NO_MEMORY;
    job.rows = ct_reduced_count(&out->shape, ct_all_dims(dim));
    ct_status status = CT_OK;
    bool has_gaps = false;
    for (int64_t i = 0; i < count && status == CT_OK; i++) {
        const ct_view *piece = call->pieces[i];
        if (ct_numel(&piece->shape) == 0)
            continue;
        int64_t step, stride, column = job.width;
        job.width += out->stride[dim] * (piece->shape.ndim < out->shape.ndim ? 1 : piece->shape.size[dim]);
        bool has_rows = merge_dims(piece, 0, dim, &step) && merge_dims(piece, dim, piece->shape.ndim, &stride);
        if (has_rows && stride == 1 && piece->dtype == out->dtype && out->dtype != CT_C128)
            job.bands[job.band_count++] = (ct_band){piece->data, step * ct_itemsize(out->dtype), column, job.width};
        else
            status = copy_piece(out, dim, column, piece), has_gaps = true;
    }
    if (status == CT_OK && job.band_count)
        status = copy_bands(&job, has_gaps);
    ct_free(job.bands, count * (int64_t)sizeof(ct_band));
    return status;
}
