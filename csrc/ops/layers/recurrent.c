// One direction of a recurrent layer, over all its steps. Sequences do not depend on each other, so each thread takes
// some of them from start to end, and no step waits for another thread.
#include "core/memory.h"
#include "core/pool.h"
#include "ops/layers/kernels.h"
#include "ops/layers/layers.h"
#include "ops/map/map.h"
#include "ops/matmul/kernels.h"
#include "ops/matmul/matmul.h"

enum { FEWEST_SEQUENCES = 4 }; // for a thread

typedef struct {
    int64_t cell, hidden, reverse, batch, rows, steps;
    int64_t batch_sizes[]; // of each step. They never grow, and add up to `rows`
} ct_sequences;

typedef struct {
    const ct_layer_call *call;
    const ct_sequences *sequences;
    bool is_backward;
    int64_t shares;
    // The step's right operand, cut into panels that the product reads as they lie: whole ones, and then the rest.
    ct_view panels[2];
} recurrent_job;

static char *at(const recurrent_job *job, int array, int64_t element) {
    char *data = job->call->arrays[array];
    return data ? data + element * ct_itemsize(job->call->dtype) : NULL;
}

static ct_status pack_weight(recurrent_job *job) {
    const ct_dtype dtype = job->call->dtype;
    const int64_t hidden = job->sequences->hidden, gates = hidden * ct_cell_gates(job->sequences->cell);
    const int64_t depth = job->is_backward ? gates : hidden, columns = job->is_backward ? hidden : gates;
    const int64_t down = job->is_backward ? hidden : 1, across = job->is_backward ? 1 : hidden;
    const int64_t width = CT_PANEL_BYTES / ct_itemsize(dtype), whole = columns / width;
    const ct_view parts[2] = {
        {at(job, 5, 0), dtype, {3, {whole, depth, width}}, {width * across, down, across}},
        {at(job, 5, whole * width * across), dtype, {3, {1, depth, columns % width}}, {0, down, across}},
    };
    for (int i = 0; i < 2; i++)
        if (ct_numel(&parts[i].shape)) {
            CT_TRY(ct_temporary_new(&job->panels[i], dtype, &parts[i].shape, NULL));
            CT_TRY(ct_copy(&job->panels[i], &parts[i]));
        }
    return CT_OK;
}

// `rows` rows of `a` times the weight. Those of `out` have `columns` elements.
static ct_status multiply(const recurrent_job *job, char *out, char *a, int64_t rows, int64_t columns,
                          ct_update update) {
    const ct_dtype dtype = job->call->dtype;
    for (const ct_view *b = job->panels; b < job->panels + 2; b++) {
        if (!b->data)
            continue;
        const int64_t count = b->shape.size[0], depth = b->shape.size[1], width = b->shape.size[2];
        const ct_view left = {a, dtype, {2, {rows, depth}}, {depth, 1}};
        const ct_view result = {out, dtype, {3, {count, rows, width}}, {width, columns, 1}};
        CT_TRY(ct_matmul(&(ct_matmul_call){&result, &left, b, NULL, update}));
        out += count * width * ct_itemsize(dtype);
    }
    return CT_OK;
}

// Sequences [first, first + count) at the step whose rows begin at `start`. `product` has room for their gates.
static ct_status step_forward(const recurrent_job *job, int64_t start, int64_t first, int64_t count, char *product) {
    const ct_cell cell = job->sequences->cell;
    const int64_t hidden = job->sequences->hidden, gates = hidden * ct_cell_gates(cell);
    const ct_cells_kernels *kernels = CT_CURRENT_TABLE(layers)->cells[job->call->dtype];
    CT_TRY(multiply(job, product, at(job, 1, first * hidden), count, gates, CT_OVERWRITE));
    for (int64_t i = first, row = start + first; i < first + count; i++, row++)
        kernels->forward[cell](&(ct_cell_step){
            .hidden = hidden,
            .from_input = at(job, 4, row * gates),
            .from_hidden = product + (i - first) * gates * ct_itemsize(job->call->dtype),
            .h = at(job, 1, i * hidden),
            .c = at(job, 2, i * hidden),
            .out = at(job, 0, row * hidden),
            .kept = at(job, 3, row * hidden * ct_cell_kept(cell)),
            .bias = at(job, 6, 0),
        });
    return CT_OK;
}

// Only in a GRU do the two parts of the gates have different gradients, and does h reach the next step directly.
static ct_status step_backward(const recurrent_job *job, int64_t start, int64_t first, int64_t count) {
    const ct_cell cell = job->sequences->cell;
    const int64_t hidden = job->sequences->hidden, gates = hidden * ct_cell_gates(cell);
    const ct_cells_kernels *kernels = CT_CURRENT_TABLE(layers)->cells[job->call->dtype];
    for (int64_t i = first, row = start + first; i < first + count; i++, row++)
        kernels->backward[cell](&(ct_cell_step){
            .hidden = hidden,
            .from_input = at(job, 0, row * gates),
            .from_hidden = at(job, 3, row * gates),
            .h = at(job, 1, i * hidden),
            .c = at(job, 2, i * hidden),
            .out = at(job, 4, row * hidden),
            .kept = at(job, 6, row * hidden * ct_cell_kept(cell)),
        });
    char *from_hidden = at(job, cell == CT_GRU ? 3 : 0, (start + first) * gates);
    return multiply(job, at(job, 1, first * hidden), from_hidden, count, hidden,
                    cell == CT_GRU ? CT_ADD_TO : CT_OVERWRITE);
}

static ct_status run_shares(const void *shared, int64_t begin, int64_t end) {
    const recurrent_job *job = shared;
    const ct_sequences *s = job->sequences;
    const int64_t first = s->batch * begin / job->shares, last = s->batch * end / job->shares;
    const int64_t bytes = (last - first) * s->hidden * ct_cell_gates(s->cell) * ct_itemsize(job->call->dtype);
    const bool from_end = s->reverse != job->is_backward;
    char *product = job->is_backward ? NULL : ct_alloc(bytes);
    ct_status status = product || job->is_backward ? CT_OK : CT_NO_MEMORY;
    for (int64_t i = 0, passed = 0; i < s->steps && status == CT_OK; i++) {
        const int64_t size = s->batch_sizes[from_end ? s->steps - 1 - i : i], count = ct_min(size, last) - first;
        const int64_t start = from_end ? s->rows - passed - size : passed;
        passed += size;
        if (count > 0)
            status =
                product ? step_forward(job, start, first, count, product) : step_backward(job, start, first, count);
        if (status == CT_OK && i % 16 == 15)
            status = ct_checkpoint();
    }
    ct_free(product, bytes);
    return status;
}

static ct_status recur(const ct_layer_call *call, bool is_backward) {
    const ct_sequences *s = (const ct_sequences *)call->integers;
    recurrent_job job = {call, s, is_backward, ct_max(ct_min(ct_num_threads(), s->batch / FEWEST_SEQUENCES), 1)};
    const int64_t cost = s->rows / job.shares * s->hidden * ct_cell_gates(s->cell) * (8 + s->hidden / 8);
    ct_status status = pack_weight(&job);
    if (status == CT_OK) // with one share, the threads are left to each step's product
        status = job.shares > 1 ? ct_parallel(job.shares, cost, run_shares, &job) : run_shares(&job, 0, 1);
    for (int i = 0; i < 2; i++)
        if (job.panels[i].data)
            ct_temporary_free(&job.panels[i]);
    return status;
}

ct_status ct_recur(const ct_layer_call *call) { return recur(call, false); }
ct_status ct_recur_backward(const ct_layer_call *call) { return recur(call, true); }
