// Sums over each channel, and a linear map of each. Both compute in float64, in which no float32 can overflow, and an
// offset costs no digits. Only `rescale`, whose statistics are given, stays in float32. See Note [Channel order].
#include "ops/layers/kernels.h"
#include "simd/simd.h"

enum { VECTORS = CT_CHANNEL_LANES / LANES, ROWS_IN_LANE = 2 };

#define EACH(i, count) \
    UNROLLED \
    for (int i = 0; i < (count); i++)

// `value`, or 0 where `factor` is 0. See Note [Zero gradient].
CT_INLINE dvec unless_zero(dvec factor, dvec value) {
#if VEC_BYTES
    typedef int64_t words VECTOR;
    return (dvec)((words)value & (words)(factor != 0));
#else
    return factor != 0 ? value : 0;
#endif
}

// How many bytes ahead to prefetch. A block of columns needs the same ones of a later row.
CT_INLINE int64_t ahead(const ct_channel_block *b) {
    return b->channels_last ? ct_max(8 * ELEM_SIZE * b->step, 4096) : 2048;
}

CT_INLINE void load_floats(const float *p, int64_t n, dvec parts[WIDE_PARTS]) {
    if (n >= LANES)
        v_load_widened(p, parts);
    else
        v_widen(v_load_part(p, n), parts);
}

// The coefficients of n lanes: one channel's in all of them, or those of adjacent channels.
CT_INLINE void load_coefficients(const double *p, bool differ, int64_t n, dvec parts[WIDE_PARTS]) {
    double padded[LANES] = {0};
    for (int i = 0; differ && n < LANES && i < n; i++)
        padded[i] = p[i];
    EACH(part, WIDE_PARTS)
        parts[part] = differ ? d_load((n < LANES ? padded : p) + part * DLANES) : d_splat(*p);
}

CT_INLINE void add_terms(const ct_channel_block *b, bool with_g, int64_t at, int64_t n, const dvec shift[],
                         dvec first[], dvec second[]) {
    dvec x[WIDE_PARTS], g[WIDE_PARTS];
    const int64_t distance = b->channels_last ? ROWS_IN_LANE * CT_CHANNEL_LANES * ELEM_SIZE * b->step : ahead(b);
    load_floats(b->x + at, n, x);
    prefetch(b->x + at, distance);
    if (with_g)
        load_floats(b->g + at, n, g), prefetch(b->g + at, distance);
    else if (n < LANES) // to leave out the lanes beyond the end
        v_widen(v_or_zero(m_first(n), v_splat(1)), g);
    EACH(part, WIDE_PARTS) {
        dvec d = with_g || n < LANES ? unless_zero(g[part], x[part] - shift[part]) : x[part] - shift[part];
        first[part] += with_g ? g[part] : d;
        second[part] = d_fma(with_g ? g[part] : d, d, second[part]);
    }
}

CT_INLINE double add_lanes(const double *lanes, int64_t step) {
    double total = 0;
    EACH(lane, CT_CHANNEL_LANES)
        total += lanes[lane * step];
    return total;
}

CT_INLINE void total_rows(const ct_channel_block b, bool with_g, double *first, double *second) {
    for (int64_t row = 0; row < b.rows; row++) {
        dvec shift[WIDE_PARTS], sums[2][VECTORS * WIDE_PARTS] = {0};
        load_coefficients(b.shift + row, false, LANES, shift);
        int64_t at = row * b.step, left = b.columns;
        for (; left >= CT_CHANNEL_LANES; left -= CT_CHANNEL_LANES, at += CT_CHANNEL_LANES)
            EACH(v, VECTORS)
                add_terms(&b, with_g, at + v * LANES, LANES, shift, sums[0] + v * WIDE_PARTS, sums[1] + v * WIDE_PARTS);
        EACH(v, VECTORS)
            if (left > v * LANES)
                add_terms(&b, with_g, at + v * LANES, left - v * LANES, shift, sums[0] + v * WIDE_PARTS,
                          sums[1] + v * WIDE_PARTS);
        double lanes[2][CT_CHANNEL_LANES];
        EACH(i, VECTORS * WIDE_PARTS)
            d_store(lanes[0] + i * DLANES, sums[0][i]), d_store(lanes[1] + i * DLANES, sums[1][i]);
        first[row] = add_lanes(lanes[0], 1), second[row] = add_lanes(lanes[1], 1);
    }
}

typedef union {
    dvec parts[2][CT_CHANNEL_BLOCK / DLANES];
    double values[2][CT_CHANNEL_BLOCK];
} column_sums;

// The rows of a lane are CT_CHANNEL_LANES apart. This adds `count` of them while their sums are in registers.
CT_INLINE void add_rows(const ct_channel_block *b, bool with_g, int64_t row, int count, const dvec *shift,
                        column_sums *sums, int64_t at, int64_t n) {
    const int64_t part = at / DLANES;
    dvec own[3][WIDE_PARTS];
    EACH(p, WIDE_PARTS) {
        own[0][p] = row < CT_CHANNEL_LANES ? d_splat(0) : sums->parts[0][part + p];
        own[1][p] = row < CT_CHANNEL_LANES ? d_splat(0) : sums->parts[1][part + p];
        own[2][p] = shift[part + p];
    }
    for (int i = 0; i < count; i++)
        add_terms(b, with_g, (row + i * CT_CHANNEL_LANES) * b->step + at, n, own[2], own[0], own[1]);
    EACH(p, WIDE_PARTS)
        sums->parts[0][part + p] = own[0][p], sums->parts[1][part + p] = own[1][p];
}

CT_INLINE void total_columns(const ct_channel_block b, bool with_g, double *first, double *second) {
    column_sums sums[CT_CHANNEL_LANES], shift = {0};
    const int64_t lanes = ct_min(CT_CHANNEL_LANES, b.rows);
    memcpy(shift.values[0], b.shift, (size_t)b.columns * sizeof(double));
    for (int64_t start = 0; start < b.rows; start += ROWS_IN_LANE * CT_CHANNEL_LANES)
        for (int64_t row = start; row < ct_min(start + CT_CHANNEL_LANES, b.rows); row++) {
            const int count = (int)ct_min(ROWS_IN_LANE, ct_ceil_div(b.rows - row, CT_CHANNEL_LANES));
            FOR_EACH_VECTOR(b.columns, add_rows, &b, with_g, row, count, shift.parts[0], &sums[row - start]);
        }
    for (int64_t part = 0; part * DLANES < b.columns; part++)
        for (int64_t lane = 1; lane < lanes; lane++)
            sums[0].parts[0][part] += sums[lane].parts[0][part], sums[0].parts[1][part] += sums[lane].parts[1][part];
    memcpy(first, sums[0].values[0], (size_t)b.columns * sizeof(double));
    memcpy(second, sums[0].values[1], (size_t)b.columns * sizeof(double));
}

// Not inlined, so that the other paths do not carry its large frame.
__attribute__((noinline)) static void totals_by_columns(const ct_channel_block *b, double *first, double *second) {
    if (b->g)
        total_columns(*b, true, first, second);
    else
        total_columns(*b, false, first, second);
}

static void totals(const ct_channel_block *b, double *first, double *second) {
    if (b->channels_last)
        totals_by_columns(b, first, second);
    else if (b->g)
        total_rows(*b, true, first, second);
    else
        total_rows(*b, false, first, second);
}

typedef struct {
    dvec shift[WIDE_PARTS], slope[WIDE_PARTS], offset[WIDE_PARTS], gain[WIDE_PARTS];
} line;

CT_INLINE line line_at(const ct_channel_block *b, bool with_g, bool differ, int64_t channel, int64_t n) {
    line l = {0};
    load_coefficients(b->shift + channel, differ, n, l.shift);
    load_coefficients(b->slope + channel, differ, n, l.slope);
    load_coefficients(b->offset + channel, differ, n, l.offset);
    if (with_g)
        load_coefficients(b->gain + channel, differ, n, l.gain);
    return l;
}

CT_INLINE void map_at(const ct_channel_block *b, bool with_g, const line *l, float *out, int64_t row, int64_t column,
                      int64_t n) {
    const int64_t at = row * b->step + column;
    dvec x[WIDE_PARTS], g[WIDE_PARTS];
    load_floats(b->x + at, n, x);
    prefetch(b->x + at, ahead(b));
    if (with_g)
        load_floats(b->g + at, n, g), prefetch(b->g + at, ahead(b));
    EACH(p, WIDE_PARTS) {
        dvec d = x[p] - l->shift[p];
        x[p] = d_fma(with_g ? unless_zero(l->slope[p], d) : d, l->slope[p], l->offset[p]);
        if (with_g)
            x[p] = d_fma(g[p], unless_zero(g[p], l->gain[p]), x[p]);
    }
    prefetch(out + at, ahead(b));
    v_store_n(out + at, v_narrow(x), n);
}

CT_INLINE void map_columns(const ct_channel_block *b, bool with_g, float *out, int64_t begin, int64_t end,
                           int64_t column, int64_t n) {
    const line l = line_at(b, with_g, true, column, n);
    for (int64_t row = begin; row < end; row++)
        map_at(b, with_g, &l, out, row, column, n);
}

CT_INLINE void map_block(const ct_channel_block b, bool with_g, float *out) {
    enum { ROWS = 4 }; // that share the loads of the coefficients
    for (int64_t row = 0; row < b.rows && b.channels_last; row += ROWS)
        FOR_EACH_VECTOR(b.columns, map_columns, &b, with_g, out, row, ct_min(row + ROWS, b.rows));
    for (int64_t row = 0; row < b.rows && !b.channels_last; row++) {
        const line l = line_at(&b, with_g, false, row, LANES);
        FOR_EACH_VECTOR(b.columns, map_at, &b, with_g, &l, out, row);
    }
}

static void affine(const ct_channel_block *b, float *out) {
    if (b->g)
        map_block(*b, true, out);
    else
        map_block(*b, false, out);
}

CT_INLINE vec of_channels(const float *p, bool differ, int64_t n) { return differ ? v_load_n(p, n) : v_splat(*p); }

CT_INLINE void rescale_at(const ct_rescaling *r, bool differ, int64_t start, int64_t channel, int64_t at, int64_t n) {
    const int64_t own = differ ? at : channel;
    const vec d = v_load_n(r->x + start + at, n) - of_channels(r->mean + own, differ, n);
    const vec bias = r->bias ? of_channels(r->bias + own, differ, n) : v_splat(-0.0f); // which keeps a product of -0
    prefetch(r->x + start + at, 2048), prefetch(r->out + start + at, 2048);
    v_store_n(r->out + start + at, v_fma(d, of_channels(r->scale + own, differ, n), bias), n);
}

static void rescale(const ct_rescaling *shared, int64_t begin, int64_t end) {
    const ct_rescaling r = *shared;
    for (int64_t row = begin; row < end && r.s.channels_last; row++)
        FOR_EACH_VECTOR(r.s.channels, rescale_at, &r, true, row * r.s.channels, 0);
    for (int64_t row = begin, channel = begin % r.s.channels; row < end && !r.s.channels_last; row++) {
        FOR_EACH_VECTOR(r.s.positions, rescale_at, &r, false, row * r.s.positions, channel);
        channel = channel + 1 < r.s.channels ? channel + 1 : 0;
    }
}

CT_EXPORT_KERNELS(channels) = {totals, affine, rescale};
