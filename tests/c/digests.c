// Runs every kernel through its driver, and prints "target family digest" for each target that is named on the
// command line and that the CPU has. .ci/ports compares the digests between architectures and compilers.
#include "core/pool.h"
#include "core/target.h"
#include "fourier_digests.h"
#include "ops/attention/attention.h"
#include "ops/conv/conv.h"
#include "ops/fused/fused.h"
#include "ops/index/positions.h"
#include "ops/index/transfer.h"
#include "ops/layers/layers.h"
#include "ops/linalg/linalg.h"
#include "ops/lines/lines.h"
#include "ops/map/join.h"
#include "ops/map/map.h"
#include "ops/map/sequence.h"
#include "ops/matmul/int8.h"
#include "ops/matmul/matmul.h"
#include "ops/optim/optim.h"
#include "ops/random/random.h"
#include "ops/reduce/reduce.h"
#include "ops/scan/scan.h"
#include "ops/sort/search.h"
#include "ops/sort/sort.h"
#include "samples.h"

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

static void maps(problem p) {
    const ct_view x = operand(p), y = sample(p.dtype, p.rows, p.width, CONTIGUOUS, p.kind);
    const ct_view row = sample(p.dtype, 1, p.width, CONTIGUOUS, ORDINARY);
    const ct_view column = sample(p.dtype, p.rows, 1, CONTIGUOUS, ORDINARY);
    const ct_view condition = sample(CT_BOOL, p.rows, p.width, p.how, ORDINARY);
    const ct_view out = result(p, p.dtype), truths = result(p, CT_BOOL);
    for (int op = 0; op < ct_op_count; op++) {
        const ct_view *to = ct_ops[op].kind == CT_PREDICATE ? &truths : &out;
        const ct_view *in[] = {ct_ops[op].kind == CT_SELECT ? &condition : &x, &y, &row, &column};
        if (ct_find_map_kernel(op, p.dtype)) {
            RUN(ct_map(op, p.dtype, to, in));
            record(to);
        }
    }
}

static void copies(problem p) {
    const ct_view x = operand(p), strided = sample(p.dtype, p.rows, p.width, TRANSPOSED, ORDINARY);
    for (ct_dtype to = 0; to < CT_DTYPE_COUNT; to++) {
        const ct_view out = result(p, to);
        RUN(ct_copy(&out, &x));
        record(&out);
    }
    RUN(ct_copy(&strided, &x));
    record(&strided);
}

// Each row is a small matrix that lies transposed, so that it is gathered by a pattern.
static void patterns(problem p) {
    const ct_view x = sample(p.dtype, p.rows, 2 * p.width, CONTIGUOUS, p.kind),
                  out = resized(p, p.dtype, 1, 2 * p.width);
    const ct_shape shape = {3, {p.rows, p.width, 2}};
    RUN(ct_copy(&(ct_view){out.data, p.dtype, shape, {2 * p.width, 2, 1}},
                &(ct_view){x.data, p.dtype, shape, {2 * p.width, 1, p.width}}));
    record(&out);
}

static void joins(problem p) {
    const ct_view x = operand(p), dense = sample(p.dtype, p.rows, p.width, CONTIGUOUS, p.kind);
    const ct_view to_cast = sample(CT_U8, p.rows, p.width, p.how, ORDINARY);
    for (int dim = 0; dim < 2; dim++) {
        ct_view line = sample(p.dtype, 1, length_along(p, !dim), CONTIGUOUS, p.kind);
        ct_view_squeeze(&line, ct_dim_bit(0));
        const ct_view out = resized(p, p.dtype, dim, 3 * length_along(p, dim) + 1);
        RUN(ct_join(&(ct_join_call){&out, dim, 4, (const ct_view *[]){&x, &line, &to_cast, &dense}}));
        record(&out);
    }
}

static void sequences(problem p) {
    const ct_view out = result(p, p.dtype), flat = {out.data, p.dtype, {1, {p.rows * p.width}}, {1}};
    RUN(ct_sequence(&(ct_sequence_call){CT_ARANGE_INT, &flat, -p.rows, p.how + 1}));
    record(&out);
    RUN(ct_sequence(&(ct_sequence_call){CT_ARANGE_FLOAT, &flat, .a = -0.7, .b = 0.1 * (p.how + 1)}));
    record(&out);
    RUN(ct_sequence(&(ct_sequence_call){CT_LINSPACE, &flat, .a = -0.7, .b = 100.0 / (p.how + 1)}));
    record(&out);
}

static void reductions(problem p) {
    const bool is_float = ct_is_float(p.dtype);
    const ct_view x = operand(p), factor = operand(p);
    for (ct_dims dims = 1; dims <= 3; dims++) {
        const int64_t rows = dims & 1 ? 1 : p.rows, width = dims & 2 ? 1 : p.width;
        for (ct_reduction_op op = CT_SUM; op <= CT_MAX; op++) {
            const bool widens = !is_float && op < CT_MIN && p.how % 2;
            const ct_dtype dtype = widens ? CT_I64 : p.dtype;
            const ct_view out = blank(dtype, rows, width), positions = blank(CT_I64, rows, width);
            ct_reduction call = {op, dtype, dims, &x, .out = &out};
            if (op == CT_MEAN && !is_float)
                continue;
            RUN(ct_reduce(&call));
            record(&out);
            call.factor = op == CT_SUM && is_float ? &factor : NULL;
            call.positions = op >= CT_MIN && dims < 3 ? &positions : NULL;
            RUN(ct_reduce(&call));
            record(&out), record(&positions);
            if ((call.squares = call.factor)) {
                RUN(ct_reduce(&call));
                record(&out);
            }
        }
    }
}

static void scans(problem p) {
    const ct_dtype dtype = ct_is_float(p.dtype) ? p.dtype : CT_I64;
    const ct_view a = operand(p), b = operand(p), out = result(p, dtype);
    const ct_view positions = result(p, CT_I64), second = result(p, dtype);
    for (int way = 0; way < 4; way++) {
        for (ct_scan_op op = 0; op < CT_SCAN_OP_COUNT; op++) {
            ct_scan_call call = {op, dtype, way % 2, way / 2, &a, op > CT_LOGCUMSUMEXP ? &b : NULL, &out};
            if (op == CT_CUMMAX || op == CT_CUMMIN || op == CT_SOFTMAX_PREPARE)
                call.second_out = op == CT_SOFTMAX_PREPARE ? &second : &positions;
            if (op == CT_REPEAT_LEADERS || op == CT_SUM_TO_LEADERS || op == CT_SOFTMAX_SPREAD)
                call.a = op == CT_SOFTMAX_SPREAD ? &second : &positions; // what an earlier op has left
            if (!CT_CURRENT_TABLE(scan)->scan[dtype]->op[op].rows)
                continue;
            RUN(ct_scan(&call));
            record(&out);
            if (call.second_out)
                record(call.second_out);
        }
    }
}

static void lines(problem p) {
    const ct_view x = operand(p), g = operand(p), out = result(p, p.dtype), saved = result(p, p.dtype);
    ct_view parameters[4]; // the weight, the bias and their gradients
    for (int i = 0; i < 4; i++) {
        parameters[i] = sample(p.dtype, 1, p.width, CONTIGUOUS, ORDINARY);
        ct_view_squeeze(&parameters[i], ct_dim_bit(0));
    }
    for (int dim = 0; dim < 2; dim++) {
        const ct_view first = resized(p, p.dtype, dim, 1), second = resized(p, p.dtype, dim, 1);
        for (ct_line_op op = 0; op < CT_LINE_OP_COUNT; op++) {
            const bool reduces = op <= CT_NANMEAN || op == CT_LOGSUMEXP;
            const bool normalises = op >= CT_LAYER_NORM && op <= CT_RMS_NORM_BACKWARD;
            const bool has_grads = op == CT_LAYER_NORM_BACKWARD || op == CT_RMS_NORM_BACKWARD;
            ct_line_call call = {op, p.dtype, ct_dim_bit(dim), normalises ? 1e-5 : 1, &x};
            call.g = has_grads || op >= CT_SOFTMAX_BACKWARD ? &g : NULL;
            *(reduces ? &call.result : &call.out) = reduces ? &first : &out;
            call.second_result = op <= CT_STD ? &second : NULL;
            call.weight = normalises && dim ? &parameters[0] : NULL;
            call.bias = op == CT_LAYER_NORM && dim ? &parameters[1] : NULL;
            call.weight_grad = has_grads && dim ? &parameters[2] : NULL;
            call.bias_grad = op == CT_LAYER_NORM_BACKWARD && dim ? &parameters[3] : NULL;
            if (op == CT_BIAS_BACKWARD) // it has no kernel of its own
                continue;
            if (op >= CT_SOFTMAX_BACKWARD) {
                const ct_line_op forward = op == CT_SOFTMAX_BACKWARD ? CT_SOFTMAX : CT_LOG_SOFTMAX;
                RUN(ct_run_lines(&(ct_line_call){forward, p.dtype, call.dims, .x = &x, .out = &saved}));
                call.x = &saved;
            }
            RUN(ct_run_lines(&call));
            record(reduces ? &first : &out), record(&second);
            for (int i = 2; has_grads && i < 4; i++)
                record(&(ct_view){parameters[i].data, p.dtype, {2, {1, p.width}}, {0, 1}});
        }
    }
}

static void matmuls(problem p) {
    static const int64_t heights[] = {1, 3, 8, 13, 53};
    const ct_view b = operand(p), bias = sample(p.dtype, 1, p.width, CONTIGUOUS, ORDINARY);
    for (int i = 0; i < COUNT(heights); i++) {
        const ct_view a = sample(p.dtype, heights[i], p.rows, random_bits() % LAYOUT_COUNT, ORDINARY);
        const ct_view out = blank(p.dtype, heights[i], p.width);
        RUN(ct_matmul(&(ct_matmul_call){&out, &a, &b, random_bits() % 2 ? &bias : NULL}));
        record(&out);
    }
}

static void int8_layers(problem p) {
    const int64_t columns = 1 + random_bits() % 90, blocks = ct_ceil_div(columns, CT_INT8_BLOCK);
    const int64_t groups = ct_ceil_div(p.width, CT_INT8_GROUP), unit = CT_INT8_BLOCK * CT_INT8_GROUP;
    const ct_view x = sample(CT_F32, p.rows, p.width, CONTIGUOUS, p.kind), out = blank(CT_F32, p.rows, columns);
    ct_view weight = sample(CT_I8, blocks, groups * unit, CONTIGUOUS, p.kind);
    ct_view scale = sample(CT_F32, 1, columns, CONTIGUOUS, ORDINARY);
    weight.shape = (ct_shape){4, {blocks, groups, CT_INT8_BLOCK, CT_INT8_GROUP}};
    ct_set_contiguous_strides(&weight);
    ct_view_squeeze(&scale, ct_dim_bit(0));
    RUN(ct_int8_linear(&(ct_int8_call){&out, &x, &weight, &scale, p.rows % 2 ? &scale : NULL}));
    record(&out);
}

static void sorts(problem p) {
    const ct_view x = operand(p);
    for (int dim = 0; dim < 2; dim++) {
        const int64_t length = length_along(p, dim), counts[] = {length, ct_min(3, length), (length + 3) / 4, 1, 1};
        for (int i = 0; i < COUNT(counts); i++) {
            const ct_view out = resized(p, p.dtype, dim, counts[i]), positions = resized(p, CT_I64, dim, counts[i]);
            const ct_sort_op op = i < 3 ? CT_RANKS : i == 3 ? CT_MEDIAN : CT_NANMEDIAN;
            RUN(ct_sort(&(ct_sort_call){op, dim, op == CT_RANKS && random_bits() % 2, 0, &x, &out, &positions}));
            record(&out), record(&positions);
            if (i == 0 && dim == 1 && p.dtype != CT_U8) {
                const ct_view wanted = sample(p.dtype, p.rows, p.width, CONTIGUOUS, p.kind);
                RUN(ct_sort(&(ct_sort_call){op, dim, false, 0, &x, &out, &positions}));
                RUN(ct_search(&(ct_search_call){&positions, &out, &wanted, p.rows % 2}));
                record(&positions);
            }
        }
    }
}

// Whole rows, and then single elements within their rows.
static void transfers(problem p) {
    const ct_view x = operand(p), picked = result(p, p.dtype);
    for (int dim = 0; dim < 2; dim++) {
        const ct_view drawn = indices(p.rows, dim ? p.width : 1, length_along(p, dim));
        const ct_view index = blank(p.how % 2 ? CT_I32 : CT_I64, p.rows, drawn.shape.size[1]);
        RUN(ct_copy(&index, &drawn));
        const ct_selection selection = {x.shape,
                                        {dim ? 0 : CT_NO_DIM, dim ? CT_NO_DIM : 1},
                                        ct_dim_bit(dim),
                                        blank(CT_I64, p.rows, index.shape.size[1])};
        RUN(ct_locate(&(ct_locate_call){&selection.positions, &index, length_along(p, dim), true, true}));
        RUN(ct_transfer_elements(&(ct_transfer_call){CT_GATHER, &x, &selection, &picked}));
        record(&picked);
        for (ct_transfer how = CT_ASSIGN; how < CT_TRANSFER_COUNT; how++) {
            const ct_view table = sample(p.dtype, p.rows, p.width, CONTIGUOUS, ORDINARY);
            RUN(ct_transfer_elements(&(ct_transfer_call){how, &table, &selection, &x}));
            record(&table);
        }
    }
}

// From a mask to its positions, their coordinates, and the elements there.
static void masks(problem p) {
    const ct_view x = operand(p), mask = sample(CT_BOOL, p.rows, p.width, CONTIGUOUS, ORDINARY);
    ct_census census;
    RUN(ct_count_true(&(ct_count_call){&census, &mask}));
    const ct_view positions = blank(CT_I64, 1, census.count), coordinates = blank(CT_I64, 2, census.count);
    const ct_view picked = blank(p.dtype, 1, census.count);
    RUN(ct_find_true(&(ct_find_call){&census, (int64_t *)positions.data}));
    RUN(ct_coordinates(
        &(ct_coordinates_call){(int64_t *)coordinates.data, (int64_t *)positions.data, census.count, &x.shape}));
    const ct_selection selection = {picked.shape, {CT_NO_DIM, CT_NO_DIM}, ct_all_dims(2), positions};
    RUN(ct_transfer_elements(&(ct_transfer_call){CT_GATHER, &x, &selection, &picked}));
    record(&positions), record(&coordinates), record(&picked);
}

// Tiles of a few whole rows. Each takes the tanh of x times a number, and then its softmax, its maxima and a part of
// the sums of the columns.
static void fusions(problem p) {
    enum { X, SOFTMAX, MAXIMA, SUMS, PARTIALS, TILE = 5, SPAN = 2 * TILE };
    const ct_view x = operand(p), softmax = result(p, p.dtype), maxima = resized(p, p.dtype, 1, 1);
    const ct_view sums = resized(p, p.dtype, 0, 1), partials = resized(p, CT_F64, 0, ct_ceil_div(p.rows, SPAN));
    const int64_t tile_bytes = ct_round_up(TILE * p.width * ct_itemsize(CT_F64), CT_CACHE_LINE);
    const ct_step_operand input = {CT_IN_MEMORY, X, p.dtype, {x.stride[0], x.stride[1]}};
    const ct_step_operand value = {CT_IN_SCRATCH, 0, p.dtype, {p.width, 1}};
    ct_step_operand number = {CT_IN_PLACE, 0, p.dtype};
    ct_store_float(&number.number, p.dtype, 0.3);
    ct_step steps[] = {
        {CT_MAP_STEP, ct_common_ops.mul, .operands = 3, {value, input, number}},
        {CT_MAP_STEP, op_named("tanh"), .operands = 2, {value, value}},
        {CT_LINE_STEP,
         CT_SOFTMAX,
         .dims = ct_dim_bit(1),
         .operands = 2,
         {{CT_IN_MEMORY, SOFTMAX, p.dtype, {p.width, 1}}, value}},
        {CT_REDUCE_STEP, CT_MAX, .dims = ct_dim_bit(1), .operands = 2, {{CT_IN_MEMORY, MAXIMA, p.dtype, {1}}, value}},
        {CT_SPLIT_REDUCE_STEP,
         CT_SUM,
         .dims = ct_dim_bit(0),
         .operands = 4,
         {{CT_IN_MEMORY, SUMS, p.dtype, {0, 1}},
          value,
          {CT_IN_MEMORY, PARTIALS, CT_F64, {p.width, 1}},
          {CT_IN_SCRATCH, tile_bytes, CT_F64, {0, 1}}}},
    };
    for (int s = 0; s < COUNT(steps); s++)
        steps[s].dtype = p.dtype, steps[s].shape = x.shape, steps[s].axis[1] = CT_WHOLE;
    const ct_fused plan = {1, COUNT(steps), {{p.rows, TILE, SPAN}}, steps, 2 * tile_bytes, 32 * SPAN * p.width};
    RUN(ct_run_fused(&(ct_fused_call){&plan, (char *[]){x.data, softmax.data, maxima.data, sums.data, partials.data}}));
    record(&softmax), record(&maxima), record(&sums);
}

static void draws(problem p) {
    const ct_view out = result(p, p.dtype), integers = result(p, CT_I64);
    const ct_stream from = {random_bits(), UINT32_MAX - 5}; // the counter carries
    for (ct_distribution distribution = 0; distribution < CT_DISTRIBUTION_COUNT; distribution++) {
        RUN(ct_run_draw(&(ct_draw_call){&(ct_draw){CT_DRAW_REALS, distribution, 0.25, 3}, &out, from}));
        record(&out);
    }
    for (ct_draw_kind kind = CT_DRAW_INTEGERS; kind <= CT_DRAW_PERMUTATION; kind++) {
        RUN(ct_run_draw(&(ct_draw_call){&(ct_draw){kind, .lowest = -3, .highest = 1000}, &integers, from}));
        record(&integers);
    }
}

// The operand is an image for the windows, channels of positions for the norms, and one step of sequences for an LSTM.
static void layers(problem p) {
    const int64_t rows = p.rows, width = p.width;
    p.how = CONTIGUOUS;
    const ct_view x = operand(p), small = blank(p.dtype, 5, 7), indices = blank(CT_I64, 5, 7);
    const double scales[] = {(double)rows / 5, (double)width / 7};
    for (int64_t filter = 1; filter <= 8 && rows && width; filter++) {
        const int64_t axes[] = {1, 1, 0, 2, filter, rows, 5, 0, 1, 1, 0, 1, 0, filter, width, 7, 0, 1, 1, 0, 1, 0};
        RUN(ct_weigh_windows(&(ct_layer_call){"", p.dtype, {small.data, x.data}, axes, scales}));
        record(&small);
        if (filter == 1) {
            RUN(ct_max_windows(&(ct_layer_call){"", p.dtype, {small.data, x.data, indices.data}, axes, scales}));
            record(&small), record(&indices);
        }
    }
    for (int last = 0; last < 2 && p.dtype == CT_F32 && rows && width; last++) {
        const int64_t channels = last ? width : rows, sizes[] = {1, channels, last ? rows : width, last, 0};
        const ct_view out = result(p, p.dtype), for_weight = blank(p.dtype, 1, channels);
        char *const mean = blank(CT_F64, 1, channels).data, *const var = blank(CT_F64, 1, channels).data;
        ct_layer_call call = {"", p.dtype, {out.data, x.data, NULL, mean, var}, sizes, scales};
        RUN(ct_standardise(&call));
        record(&out);
        call.arrays[0] = for_weight.data, call.arrays[5] = x.data, call.arrays[6] = out.data;
        call.arrays[7] = blank(p.dtype, 1, channels).data;
        RUN(ct_standardise_backward(&call));
        record(&out), record(&for_weight);
    }
    if (rows && width && width <= 40) {
        const ct_view out = result(p, p.dtype), c = operand(p);
        char *const gates = sample(p.dtype, rows, 4 * width, CONTIGUOUS, p.kind).data;
        char *const weight = sample(p.dtype, 4 * width, width, CONTIGUOUS, ORDINARY).data;
        const int64_t sizes[] = {3, width, 0, rows, rows, 1, rows};
        RUN(ct_recur(&(ct_layer_call){"", p.dtype, {out.data, x.data, c.data, NULL, gates, weight}, sizes}));
        record(&out), record(&c);
    }
    for (int64_t taps = 1; taps <= 4 && rows && width; taps *= 2) {
        const ct_view image = operand(p), grid = sample(p.dtype, 35, 2, CONTIGUOUS, p.kind);
        const ct_view for_image = result(p, p.dtype), for_grid = blank(p.dtype, 35, 2);
        const int64_t sizes[] = {1, 1, 35, taps, rows % 3, width % 2, 2, rows, width};
        RUN(ct_sample_grid(&(ct_layer_call){"", p.dtype, {small.data, image.data, grid.data}, sizes}));
        RUN(ct_sample_grid(&(ct_layer_call){"", p.dtype, {for_grid.data, image.data, grid.data, small.data}, sizes}));
        RUN(ct_sample_grid_transposed(&(ct_layer_call){"", p.dtype, {for_image.data, small.data, grid.data}, sizes}));
        record(&small), record(&for_grid), record(&for_image);
    }
    if (p.dtype == CT_F64 && rows && width && width <= 40) {
        const ct_view total = blank(p.dtype, 1, 1), alpha = result(p, p.dtype), emitted = operand(p);
        int64_t counts[] = {rows, width / 2};
        char may_skip[40] = {[3] = 1, [7] = 1};
        RUN(ct_sum_alignments(
            &(ct_layer_call){"",
                             p.dtype,
                             {total.data, emitted.data, may_skip, (char *)counts, (char *)(counts + 1), alpha.data},
                             (int64_t[]){1, rows, width}}));
        record(&total), record(&alpha);
    }
}

static void optim_steps(problem p) {
    ct_view state[CT_OPTIM_OPERANDS];
    for (int i = 0; i < CT_OPTIM_OPERANDS; i++)
        state[i] = i == CT_GRADIENT ? operand(p) : sample(p.dtype, p.rows, p.width, CONTIGUOUS, NEAR_ONE);
    for (int count = 2; count <= CT_OPTIM_OPERANDS; count++) {
        const ct_optim_options options = {
            count < 4 ? CT_SGD : CT_ADAM, p.rows % 2, count == 3, count == 5, 0.01, 0.1, 0.9, 0.125, 0.999, 1e-8};
        RUN(ct_optim_step(&(ct_optim_call){options, 3, count, state}));
        record(&state[CT_PARAMETER]);
    }
}

// The rows are the keys, and there are as many queries as the keys are wide.
static void attentions(problem p) {
    const int64_t queries = ct_min(p.width, 70), keys = p.rows, width = p.width;
    const ct_view q = sample(p.dtype, queries, width, CONTIGUOUS, ORDINARY), k = operand(p), v = operand(p);
    const ct_view mask = sample(CT_BOOL, queries, keys, CONTIGUOUS, ORDINARY), stats = blank(p.dtype, queries, 2);
    const ct_view out = blank(p.dtype, queries, width), of_q = blank(p.dtype, queries, width);
    const ct_view of_k = blank(p.dtype, keys, width), of_v = blank(p.dtype, keys, width);
    for (int causal = 0; causal < 2; causal++) {
        ct_attention_call call = {{&q, &k, &v, causal ? NULL : &mask, NULL, &out, &stats, &q, &of_q, &of_k, &of_v},
                                  0.25,
                                  causal * 0.1,
                                  causal};
        RUN(ct_attend(&call));
        RUN(ct_attend_backward(&call));
        record(&out), record(&of_q), record(&of_k), record(&of_v);
    }
}

// A matrix as one image, with a channel in each row; or as filters, with an output in each.
static ct_view unflattened(ct_view matrix, int64_t first, int64_t second, int64_t height, int64_t width) {
    RUN(ct_view_reshape(&matrix, &(ct_shape){4, {first, second, height, width}}) ? CT_OK : CT_UNSUPPORTED);
    return matrix;
}

// Winograd if there are enough channels, depthwise, strided, and with few outputs.
static void convolutions(problem p) {
    const int64_t channels = p.rows, height = p.width % 2 ? 1 : 2, width = p.width / height;
    for (int variant = 0; variant < 4 && channels < 100; variant++) {
        const int64_t groups = variant == 1 ? channels : 1, outputs = variant == 3 ? 3 : channels;
        const int64_t inputs = channels / groups, stride = variant == 2 ? 2 : 1, across = ct_ceil_div(width, stride);
        for (ct_conv_result result = CT_CONV_OUTPUT; result <= CT_CONV_WEIGHT; result++) {
            const ct_view matrices[] = {
                sample(p.dtype, outputs, height * across, CONTIGUOUS, ORDINARY),
                result == CT_CONV_INPUT ? blank(p.dtype, p.rows, p.width) : operand(p),
                sample(p.dtype, outputs, inputs * 9, CONTIGUOUS, ORDINARY),
            };
            const ct_view y = unflattened(matrices[0], 1, outputs, height, across);
            const ct_view x = unflattened(matrices[1], 1, channels, height, width);
            const ct_view weight = unflattened(matrices[2], outputs, inputs, 3, 3);
            RUN(ct_convolve(&(ct_conv_call){result, &y, &x, &weight, NULL, groups, {1, stride}, {1, 1}, {1, 1}}));
            record(&matrices[result]);
            free_samples();
        }
    }
}

// A vector, or with `length` -1 a scalar.
static ct_view blank_line(ct_dtype dtype, int64_t length) {
    ct_view view = blank(dtype, length < 0 ? 1 : length, 1);
    view.shape.ndim = length >= 0;
    return view;
}

// The kernels work in place, so each gets a new first operand. It is recorded, and so is `result` if there is one.
static void factorise(const char *name, int options, problem p, const ct_view *result, int count, ct_view others[]) {
    const ct_view first = sample(p.dtype, p.rows, p.width, CONTIGUOUS, p.kind);
    ct_linalg_call call = {name, options, count + 1, {&first}};
    for (int i = 0; i < count; i++)
        call.operands[i + 1] = &others[i];
    RUN(ct_linalg(&call));
    record(result ? result : &first);
}

static void fouriers(problem p) { fourier_transforms(operand(p), p.how % 2); }

static void factorisations(problem p) {
    const int64_t n = ct_min(p.rows, p.width), m = ct_max(p.rows, p.width);
    if (m > 130 || p.how != CONTIGUOUS)
        return;
    const problem wide = {p.dtype, n, m, p.how, p.kind}, square = {p.dtype, n, n, p.how, p.kind};
    const ct_view info = blank_line(CT_I32, -1), values = blank_line(p.dtype, n), longer = blank(p.dtype, n, m);
    const ct_view shorter = blank(p.dtype, n, n), triangle = operand(square), points = operand(wide);
    factorise("cholesky", 0, square, NULL, 1, (ct_view[]){info});
    factorise("lu", 1, p, NULL, 2, (ct_view[]){blank_line(CT_I32, n), info});
    factorise("solve_triangular", CT_UPPER, wide, NULL, 1, (ct_view[]){triangle});
    const ct_view pivots = blank_line(CT_I32, n), product = blank_line(p.dtype, -1);
    factorise("lu", 1, square, NULL, 2, (ct_view[]){pivots, info});
    factorise("lu_solve", 0, wide, NULL, 2, (ct_view[]){triangle, pivots});
    factorise("cofactors", 0, square, NULL, 2, (ct_view[]){triangle, pivots});
    RUN(ct_linalg(&(ct_linalg_call){"determinant", 0, 3, {&product, &triangle, &pivots}}));
    record(&product);
    factorise("qr", 0, wide, &longer, 1, (ct_view[]){longer});
    factorise("eigh", 0, square, &shorter, 3, (ct_view[]){values, shorter, info});
    factorise("svd", 0, wide, &longer, 4, (ct_view[]){values, longer, shorter, info});
    factorise("exponential", 0, square, NULL, 0, NULL);
    factorise("distances", CT_EUCLIDEAN, wide, NULL, 2, (ct_view[]){triangle, points});
}

// Results that outgrow the cache, and so are streamed.
static void streams(void) {
    enum { ROWS = 2753, WIDTH = 1024 };
    const ct_view row = sample(CT_F32, 1, WIDTH, CONTIGUOUS, ORDINARY), x = blank(CT_F32, ROWS, WIDTH);
    const ct_view column = sample(CT_F32, ROWS, 1, CONTIGUOUS, ORDINARY), out = blank(CT_F32, ROWS, WIDTH);
    ct_view edge = out; // recording it all would take longer than the rest
    edge.shape.size[1] = 35;
    RUN(ct_map(ct_common_ops.mul, CT_F32, &x, (const ct_view *[]){&row, &column}));
    RUN(ct_map(ct_common_ops.add, CT_F32, &out, (const ct_view *[]){&x, &x}));
    record(&edge);
    RUN(ct_run_lines(&(ct_line_call){CT_RMS_NORM, CT_F32, ct_dim_bit(1), 1e-5, &x, .out = &out}));
    record(&edge);
    const ct_selection rows = {x.shape, {CT_NO_DIM, 1}, ct_dim_bit(0), indices(ROWS, 1, ROWS)};
    RUN(ct_transfer_elements(&(ct_transfer_call){CT_GATHER, &x, &rows, &out}));
    record(&edge);
    free_samples();
}

enum {
    FLOATS = 1 << CT_F32 | 1 << CT_F64,
    NUMBERS = FLOATS | 1 << CT_U8 | 1 << CT_I32 | 1 << CT_I64,
    ANY = (1 << CT_DTYPE_COUNT) - 1,
};

static const struct {
    const char *name;
    void (*run)(problem);
    unsigned dtypes;
    int64_t most_elements;
} FAMILIES[] = {
    {"map", maps, NUMBERS, 1200},
    {"copy", copies, ANY, 9000},
    {"pattern", patterns, ANY, 9000},
    {"join", joins, ANY, 9000},
    {"sequence", sequences, ANY, 1200},
    {"reduce", reductions, NUMBERS, 50000},
    {"scan", scans, FLOATS | 1 << CT_I32, 5000},
    {"lines", lines, FLOATS, 9000},
    {"matmul", matmuls, FLOATS | 1 << CT_F16 | 1 << CT_BF16 | 1 << CT_I32, 50000},
    {"int8", int8_layers, 1 << CT_F32, 9000},
    {"attention", attentions, FLOATS, 9000},
    {"layers", layers, FLOATS, 1200},
    {"conv", convolutions, FLOATS, 4000},
    {"sort", sorts, NUMBERS, 50000},
    {"index", transfers, NUMBERS | 1 << CT_F16, 9000},
    {"mask", masks, NUMBERS, 9000},
    {"fused", fusions, FLOATS, 9000},
    {"random", draws, FLOATS, 1200},
    {"linalg", factorisations, FLOATS, 4000},
    {"fft", fouriers, FLOATS, 50000},
    {"optim", optim_steps, FLOATS, 1200},
};

// Around the lengths of vectors, panels, short runs, blocks, chains and chunks.
static const int64_t SHAPES[][2] = {
    {1, 1},    {3, 2},    {2, 7},    {67, 3},   {35, 4},   {5, 15},   {33, 8},   {18, 16},   {9, 17},    {17, 31},
    {16, 32},  {7, 33},   {13, 48},  {6, 63},   {4, 64},   {11, 65},  {3, 129},  {2, 515},   {131, 9},   {37, 100},
    {32, 256}, {261, 19}, {2, 2115}, {2051, 2}, {70, 290}, {300, 70}, {4200, 5}, {1, 40001}, {1030, 47},
};

static void run_family(int f) {
    for (ct_dtype dtype = 0; dtype < CT_DTYPE_COUNT; dtype++) {
        for (int s = 0; s < COUNT(SHAPES) && FAMILIES[f].dtypes >> dtype & 1; s++) {
            // A small shape takes every layout. A large one takes the two dense ones.
            const int64_t elements = SHAPES[s][0] * SHAPES[s][1];
            for (layout how = 0; elements <= FAMILIES[f].most_elements && how < (elements < 1200 ? LAYOUT_COUNT : 2);
                 how++) {
                const values kind = (s + how) % 3 == 2 ? EXTREME : (s + how) % 6 == 1 ? NEAR_ONE : ORDINARY;
                FAMILIES[f].run((problem){dtype, SHAPES[s][0], SHAPES[s][1], how, kind});
                free_samples();
            }
        }
    }
}

static void run_target(const char *name) {
    for (int f = 0; f <= COUNT(FAMILIES); f++) {
        random_state = digest = 0;
        f < COUNT(FAMILIES) ? run_family(f) : streams();
        printf("%s %s %016llx\n", name, f < COUNT(FAMILIES) ? FAMILIES[f].name : "stream", (unsigned long long)digest);
        fflush(stdout);
    }
}

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) {
        for (int target = 0; target < ct_target_count(); target++) {
            if (strcmp(arguments[i], ct_target_name(target)) == 0) {
                ct_set_default_target(target);
                ct_set_num_threads(target == CT_SCALAR_TARGET ? 1 : 2);
                run_target(arguments[i]);
            }
        }
    }
}
