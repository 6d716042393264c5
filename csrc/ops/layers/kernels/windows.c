// Weighted sums and maxima of windows along one axis. See Note [Window order].
#include "ops/layers/kernels.h"
#include "simd/simd.h"

enum { GROUP = 4 }; // vectors that share the loads of the weights
enum { STRIP_BYTES = 8192 };

#define EACH(v, count) \
    UNROLLED \
    for (int v = 0; v < (count); v++)

// One window. Its taps are `step` elements apart.
typedef struct {
    const elem *x, *x_indices;
    elem *out, *out_indices;
    const ct_weight *weights;
    int64_t count, step, weight_step, index, index_step;
} window;

CT_INLINE vec weight_of(const window *w, int64_t tap) { return v_splat(w->weights[tap * w->weight_step].CT_ELEM); }

// Taps [begin, end) of `vectors` vectors of n lanes.
CT_INLINE void chain(const window *w, int64_t begin, int64_t end, vec sum[], int vectors, int64_t at, int64_t n) {
    const elem *x = w->x + begin * w->step + at;
    EACH(v, vectors)
        sum[v] = weight_of(w, begin) * v_load_n(x + v * LANES, n);
    for (int64_t tap = begin + 1; tap < end; tap++) {
        const vec weight = weight_of(w, tap);
        x += w->step;
        EACH(v, vectors)
#if ELEM_IS_FLOAT
            sum[v] = v_fma(weight, v_load_n(x + v * LANES, n), sum[v]);
#else
            sum[v] = (vec)((uvec)sum[v] + (uvec)weight * (uvec)v_load_n(x + v * LANES, n));
#endif
    }
}

CT_INLINE void weigh(const window *w, int vectors, int64_t at, int64_t n) {
    vec sum[GROUP];
    chain(w, 0, ELEM_IS_FLOAT ? ct_min(w->count, CT_TAP_CHAIN) : w->count, sum, vectors, at, n);
#if ELEM_IS_FLOAT
    if (__builtin_expect(w->count > CT_TAP_CHAIN, false)) {
        vec lost[GROUP] = {0}, part[GROUP];
        for (int64_t tap = CT_TAP_CHAIN; tap < w->count; tap += CT_TAP_CHAIN) {
            chain(w, tap, ct_min(tap + CT_TAP_CHAIN, w->count), part, vectors, at, n);
            EACH(v, vectors) {
                vec total = sum[v] + part[v], taken = total - sum[v];
                lost[v] += (sum[v] - (total - taken)) + (part[v] - taken);
                sum[v] = total;
            }
        }
        EACH(v, vectors)
            sum[v] += v_or_zero(v_isfinite(lost[v]), lost[v]);
    }
#endif
    EACH(v, vectors)
        v_store_n(w->out + at + v * LANES, sum[v], n);
}

#if ELEM_IS_FLOAT
CT_INLINE void weigh_pair_at(const elem *x, const elem *next, vec a, vec b, elem *out, int64_t at, int64_t n) {
    v_store_n(out + at, v_fma(b, v_load_n(next + at, n), a * v_load_n(x + at, n)), n);
}
#endif

// The same sums for the commonest window, of two taps, whose weights can stay in registers. It declines any other.
CT_INLINE bool weigh_pair(const window *w, int64_t width) {
#if ELEM_IS_FLOAT
    if (w->count == 2) {
        const vec a = weight_of(w, 0), b = weight_of(w, 1);
        FOR_EACH_VECTOR(width, weigh_pair_at, w->x, w->x + w->step, a, b, w->out);
        return true;
    }
#endif
    (void)w, (void)width;
    return false;
}

CT_INLINE ivec index_of(const window *w, int64_t tap, int64_t at, int64_t n) {
    ivec own = i_splat((ielem)(w->index + tap * w->index_step));
    return w->x_indices ? own + v_bits(v_load_n(w->x_indices + tap * w->step + at, n)) : own;
}

// The first of equal maxima wins, and the last NaN.
CT_INLINE void maximum(const window *w, bool indexed, int vectors, int64_t at, int64_t n) {
    vec best[GROUP];
    ivec index[GROUP];
    EACH(v, vectors) {
        best[v] = v_load_n(w->x + at + v * LANES, n);
        index[v] = indexed ? index_of(w, 0, at + v * LANES, n) : i_splat(0);
    }
    for (int64_t tap = 1; tap < w->count; tap++)
        EACH(v, vectors) {
            vec x = v_load_n(w->x + tap * w->step + at + v * LANES, n);
            mask wins = m_or(v_gt(x, best[v]), v_isnan(x));
            best[v] = v_select(wins, x, best[v]);
            if (indexed)
                index[v] = i_select(wins, index_of(w, tap, at + v * LANES, n), index[v]);
        }
    EACH(v, vectors) {
        v_store_n(w->out + at + v * LANES, best[v], n);
        if (indexed)
            v_store_n(w->out_indices + at + v * LANES, v_from_bits(index[v]), n);
    }
}

typedef enum { WEIGH, MAXIMUM, INDEXED_MAXIMUM } fold;

CT_INLINE void fold_at(const window *w, fold how, int vectors, int64_t at, int64_t n) {
    if (how == WEIGH)
        weigh(w, vectors, at, n);
    else
        maximum(w, how == INDEXED_MAXIMUM, vectors, at, n);
}

// The index of a window without taps stays negative, whatever later passes add to it.
static void fill_empty(elem *out, elem *indices, bool is_max, int64_t count) {
#if ELEM_IS_FLOAT
    const elem lowest = -__builtin_inff();
#else
    const elem lowest = SIGN_BIT;
#endif
    for (int64_t at = 0; at < count; at += LANES) {
        v_store_n(out + at, v_splat(is_max ? lowest : 0), count - at);
        if (indices)
            v_store_n(indices + at, v_from_bits(i_splat(SIGN_BIT)), count - at);
    }
}

CT_INLINE void fold_windows(const ct_window_pass pass, fold how, int64_t inner, int64_t width, int64_t begin,
                            int64_t end) {
    const ct_taps taps = *pass.taps;
    int64_t row = begin / taps.outputs, position = begin % taps.outputs;
    for (int64_t i = begin; i < end; i++) {
        const ct_window *own = &taps.windows[position];
        const int64_t from = own->count ? (row * taps.inputs + own->first - pass.skipped) * inner : 0;
        const window w = {
            .x = (elem *)pass.x + from,
            .x_indices = how == INDEXED_MAXIMUM && pass.x_indices ? (elem *)pass.x_indices + from : NULL,
            .out = (elem *)pass.out + i * inner,
            .out_indices = how == INDEXED_MAXIMUM ? (elem *)pass.out_indices + i * inner : NULL,
            .weights = own->weights,
            .count = own->count,
            .step = taps.dilation * inner,
            .weight_step = taps.weight_step,
            .index = own->first * pass.index_step,
            .index_step = taps.dilation * pass.index_step,
        };
        if (++position == taps.outputs)
            position = 0, row++;
        if (how == WEIGH && weigh_pair(&w, width))
            continue;
        if (!w.count) {
            fill_empty(w.out, w.out_indices, how != WEIGH, width);
            continue;
        }
        int64_t at = 0;
        for (; at + GROUP * LANES <= width; at += GROUP * LANES)
            fold_at(&w, how, GROUP, at, LANES);
        for (; at + LANES <= width; at += LANES)
            fold_at(&w, how, 1, at, LANES);
        if (LANES > 1 && at < width)
            fold_at(&w, how, 1, at, (width - at) & (LANES - 1));
    }
}

CT_INLINE void fold_with(const ct_window_pass *pass, int64_t inner, int64_t width, int64_t begin, int64_t end) {
    if (!pass->is_max)
        fold_windows(*pass, WEIGH, inner, width, begin, end);
    else if (!pass->out_indices)
        fold_windows(*pass, MAXIMUM, inner, width, begin, end);
    else
        fold_windows(*pass, INDEXED_MAXIMUM, inner, width, begin, end);
}

static char *advanced(char *array, int64_t elements) { return array ? array + elements * ELEM_SIZE : NULL; }

// Long rows go in strips, so that one which several windows read is still in the first-level cache.
static void wide_windows(const ct_window_pass *pass, int64_t begin, int64_t end) {
    if (LANES > 1 && pass->inner == LANES) { // as when rows are staged
        fold_with(pass, LANES, LANES, begin, end);
        return;
    }
    const bool overlaps = pass->taps->weight_step && pass->taps->outputs > pass->taps->inputs;
    const int64_t width = overlaps ? STRIP_BYTES / ELEM_SIZE : pass->inner;
    ct_window_pass strip = *pass;
    for (int64_t at = 0; at < pass->inner; at += width) {
        strip.x = advanced(pass->x, at), strip.x_indices = advanced(pass->x_indices, at);
        strip.out = advanced(pass->out, at), strip.out_indices = advanced(pass->out_indices, at);
        fold_with(&strip, pass->inner, ct_min(width, pass->inner - at), begin, end);
    }
}

#if VEC_BYTES
// Moves n columns of some rows to a vector for each column, or back.
CT_INLINE void move_square(bool stages, elem *lanes, elem *rows, int64_t length, int64_t count, int64_t at, int64_t n) {
    vec v[LANES];
    EACH(i, LANES)
        if (stages)
            v[i] = i < count ? v_load_n(rows + i * length + at, n) : v_zero();
        else
            v[i] = i < n ? v_load(lanes + (at + i) * LANES) : v_zero();
    v_transpose(v);
    EACH(i, LANES)
        if (stages && i < n)
            v_store(lanes + (at + i) * LANES, v[i]);
        else if (!stages && i < count)
            v_store_n(rows + i * length + at, v[i], n);
}

static void stage(char *lanes, char *rows, int64_t first, int64_t length, int64_t count) {
    FOR_EACH_VECTOR(length, move_square, true, (elem *)lanes, (elem *)rows + first * length, length, count);
}

static void unstage(char *lanes, char *rows, int64_t first, int64_t length, int64_t count) {
    FOR_EACH_VECTOR(length, move_square, false, (elem *)lanes, (elem *)rows + first * length, length, count);
}

static void narrow_windows(const ct_window_pass *pass, int64_t begin, int64_t end, char *scratch) {
    const int64_t inputs = pass->taps->inputs * pass->inner, outputs = pass->taps->outputs * pass->inner;
    ct_window_pass staged = *pass;
    staged.inner *= LANES;
    staged.x = scratch, staged.out = scratch + inputs * VEC_BYTES;
    staged.x_indices = pass->x_indices ? staged.x + (inputs + outputs) * VEC_BYTES : NULL;
    staged.out_indices = pass->out_indices ? staged.out + (inputs + outputs) * VEC_BYTES : NULL;
    for (int64_t row = begin; row < end; row += LANES) {
        const int64_t count = ct_min(LANES, end - row);
        stage(staged.x, pass->x, row, inputs, count);
        if (pass->x_indices)
            stage(staged.x_indices, pass->x_indices, row, inputs, count);
        wide_windows(&staged, 0, pass->taps->outputs);
        unstage(staged.out, pass->out, row, outputs, count);
        if (pass->out_indices)
            unstage(staged.out_indices, pass->out_indices, row, outputs, count);
    }
}
#else
static void narrow_windows(const ct_window_pass *pass, int64_t begin, int64_t end, char *scratch) {
    (void)scratch;
    wide_windows(pass, begin * pass->taps->outputs, end * pass->taps->outputs);
}
#endif

CT_INLINE void add_at(elem *out, const elem *values, const int64_t *indices, int64_t count, int64_t channels,
                      int64_t positions) {
    for (int64_t i = 0; i < count * channels; i += channels)
        for (int64_t c = 0; c < channels; c++) {
            const int64_t index = indices[i + c];
            if ((uint64_t)index < (uint64_t)positions)
                out[index * channels + c] += values[i + c];
        }
}

static void scatter(char *out, const char *values, const int64_t *indices, int64_t count, int64_t channels,
                    int64_t positions) {
    memset(out, 0, (size_t)(positions * channels) * sizeof(elem));
    if (channels == 1)
        add_at((elem *)out, (const elem *)values, indices, count, 1, positions);
    else
        add_at((elem *)out, (const elem *)values, indices, count, channels, positions);
}

CT_EXPORT_KERNELS(windows) = {wide_windows, narrow_windows, scatter};
