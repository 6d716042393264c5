// The loops around a sweep's formula, in the order of Note [Line order]. SWEEP turns a formula into both kernels.
#pragma once

#include "kernels/lines.h"
#include "kernels/sum_order.h"

// A vector of elements: `n` of them, from column `at` of a row of the tiles.
typedef struct {
    const ct_sweep_args *args;
    bool by_rows;
    int64_t row, at, n;
    int64_t swept; // how far the prefetches have come
    vec stat[CT_LINE_STATS];
} site;

// A band's totals. A formula adds to the wide ones, or else uses the narrow ones.
typedef struct {
    vec narrow[2];
    wide_vec wide[CT_LINE_TOTALS];
} tally;

typedef enum { WIDE_SUMS, NARROW_SUMS, PEAK } tally_kind;

typedef struct {
    void (*formula)(const site *, tally *);
    tally_kind kind;
    int totals;
} sweep;

// For formulas

CT_INLINE elem *address(const site *s, ct_tile tile) { return (elem *)(tile.data + s->row * tile.step) + s->at; }

CT_INLINE elem *address_in_stream(const site *s, ct_tile tile) {
    if (LANES > 1)
        prefetch(address(s, tile), s->by_rows ? 1024 : 256);
    return address(s, tile);
}

CT_INLINE vec load_x(const site *s) { return v_load_n(address_in_stream(s, s->args->x), s->n); }
CT_INLINE vec load_g(const site *s) { return v_load_n(address_in_stream(s, s->args->g), s->n); }
CT_INLINE vec load_kept(const site *s) { return v_load_n(address(s, s->args->kept), s->n); }
CT_INLINE void keep(const site *s, vec v) { v_store_n(address(s, s->args->kept), v, s->n); }

CT_INLINE vec load_parameter(const site *s, const elem *parameter) {
    return s->by_rows ? v_load_n(parameter + s->at, s->n) : v_splat(parameter[s->row]);
}

CT_INLINE void put(const site *s, vec v) {
    if (LANES > 1 && s->n == LANES && s->args->stream)
        v_stream(address(s, s->args->out), v);
    else
        v_store_n(address_in_stream(s, s->args->out), v, s->n);
}

CT_INLINE void add_wide(wide_vec *total, wide_vec term) { *total = w_add(*total, term); }

CT_INLINE void add_product(wide_vec *total, wide_vec a, wide_vec b) {
    UNROLLED
    for (int p = 0; p < WIDE_PARTS; p++)
        total->part[p] = d_fma(a.part[p], b.part[p], total->part[p]);
}

// For settling

CT_INLINE double *totals_of(const ct_lines *lines, int which) { return lines->totals + which * lines->pitch; }
CT_INLINE elem *stats_of(const ct_lines *lines, int which) { return (elem *)lines->stats + which * lines->pitch; }

// A loop that the compiler vectorises. It runs on into the padding, so that it needs no tail.
#define FOR_EACH_LINE(i, lines) \
    _Pragma("GCC ivdep") \
    for (int64_t i = 0, end_ = ((lines)->count + LANES - 1) & -LANES; i < end_; i++)

// The loops

CT_INLINE tally empty_tally(sweep how) { return (tally){{v_splat(how.kind == PEAK ? -__builtin_inff() : 0)}}; }

CT_INLINE wide_vec band_total(const tally *t, sweep how, int which) {
    return how.kind == WIDE_SUMS ? t->wide[which] : w_from(t->narrow[which]);
}

CT_INLINE void visit(site *s, sweep how, tally *t) {
    if (LANES > 1 && s->args->pace) {
        s->swept += (uint64_t)s->args->pace * VEC_BYTES / 64;
        __builtin_prefetch(s->args->upcoming[0] + s->swept, 0, 2);
        __builtin_prefetch(s->args->upcoming[1] + s->swept, 0, 2);
    }
    how.formula(s, t);
}

CT_INLINE void visit_at(site *s, sweep how, tally *t, int64_t at, int64_t n) {
    s->at = at, s->n = n;
    visit(s, how, t);
}

// Lanes beyond the end of a row keep the tally that they had.
CT_INLINE void visit_tail(site *s, sweep how, tally *t, int64_t at, int64_t n) {
    tally after = *t;
    visit_at(s, how, &after, at, n);
    UNROLLED
    for (int k = 0; k < how.totals; k++) {
        if (how.kind == WIDE_SUMS)
            t->wide[k] = w_select(m_first(n), after.wide[k], t->wide[k]);
        else
            t->narrow[k] = v_select(m_first(n), after.narrow[k], t->narrow[k]);
    }
}

enum { LANE_VECTORS = SUM_LANES / LANES };

CT_INLINE void tally_band(site *s, sweep how, tally t[LANE_VECTORS], int64_t at, int64_t end) {
    for (; at + SUM_LANES <= end; at += SUM_LANES) {
        UNROLLED_4
        for (int v = 0; v < LANE_VECTORS; v++)
            visit_at(s, how, &t[v], at + v * LANES, LANES);
    }
    UNROLLED_4
    for (int v = 0; v < LANE_VECTORS; v++)
        if (at + v * LANES < end)
            visit_tail(s, how, &t[v], at + v * LANES, LANES == 1 ? 1 : ct_min(LANES, end - at - v * LANES));
}

CT_INLINE void tally_row(site *s, sweep how) {
    const ct_sweep_args *args = s->args;
    wide_vec lanes[CT_LINE_TOTALS][LANE_VECTORS] = {0};
    vec peak = empty_tally(how).narrow[0];
    for (int64_t first = 0; first < args->length; first += SUM_BLOCK) {
        tally t[LANE_VECTORS];
        UNROLLED
        for (int v = 0; v < LANE_VECTORS; v++)
            t[v] = empty_tally(how);
        tally_band(s, how, t, first, ct_min(first + SUM_BLOCK, args->length));
        UNROLLED
        for (int v = 0; v < LANE_VECTORS; v++) {
            peak = v_max(t[v].narrow[0], peak);
            UNROLLED
            for (int k = 0; k < how.totals; k++)
                add_wide(&lanes[k][v], band_total(&t[v], how, k));
        }
    }
    UNROLLED
    for (int k = 0; k < how.totals; k++)
        args->totals[k * args->pitch + s->row] =
            how.kind == PEAK ? v_lane(v_fold(peak, v_max), 0) : fold_lanes(lanes[k]);
}

CT_INLINE void sweep_rows(const ct_sweep_args *shared, sweep how) {
    const ct_sweep_args args = *shared; // a copy that the stores cannot alias
    site s = {&args, true};
    for (; s.row < args.count; s.row++) {
        UNROLLED
        for (int k = 0; k < CT_LINE_STATS; k++)
            s.stat[k] = v_splat(((const elem *)args.stats)[k * args.pitch + s.row]);
        if (how.totals)
            tally_row(&s, how);
        else
            FOR_EACH_VECTOR(args.length, visit_at, &s, how, NULL);
    }
}

// Up to 8 rows, `spacing` apart, that go to one lane's totals.
typedef struct {
    int64_t first, spacing, end;
    double *totals;
    bool is_first;
} band;

CT_INLINE void tally_columns(site *s, sweep how, const band *b, int64_t at, int64_t n) {
    const int64_t pitch = s->args->pitch;
    tally t = empty_tally(how);
    UNROLLED
    for (int k = 0; k < CT_LINE_STATS; k++)
        s->stat[k] = v_load((const elem *)s->args->stats + k * pitch + at);
    if (how.kind == PEAK && !b->is_first)
        t.narrow[0] = v_narrow(w_load(b->totals + at).part);
    for (s->row = b->first; s->row < b->end; s->row += b->spacing)
        visit_at(s, how, &t, at, n);
    UNROLLED
    for (int k = 0; k < how.totals; k++) {
        double *total = b->totals + k * pitch + at;
        w_store(total, b->is_first || how.kind == PEAK ? band_total(&t, how, k)
                                                       : w_add(w_load(total), band_total(&t, how, k)));
    }
}

CT_INLINE void sweep_columns(const ct_sweep_args *shared, sweep how) {
    const ct_sweep_args args = *shared;
    const int64_t lanes = how.totals && how.kind != PEAK ? args.lanes : 1, size = how.totals * args.pitch;
    double *lane_totals = lanes == 1 ? args.totals : args.lane_totals;
    site s = {&args, false};
    for (int64_t first = 0; first < args.length; first += lanes * SUM_TREE) {
        for (int64_t lane = 0; lane < lanes; lane++) {
            band b = {first + lane, lanes, ct_min(first + lanes * SUM_TREE, args.length), lane_totals + lane * size,
                      !first};
            FOR_EACH_VECTOR(args.count, tally_columns, &s, how, &b);
        }
    }
    for (int64_t half = lanes / 2 * size; lanes > 1 && half >= size; half /= 2)
        for (int64_t at = 0; at < half; at += DLANES)
            d_store((half == size ? args.totals : lane_totals) + at,
                    d_load(lane_totals + at) + d_load(lane_totals + at + half));
}

#define SWEEP(name, kind, totals) \
    enum { name##_totals = totals, name##_traits = kind == PEAK ? CT_FINDS_PEAK : 0 }; \
    static void name##_rows(const ct_sweep_args *args) { sweep_rows(args, (sweep){name, kind, totals}); } \
    static void name##_columns(const ct_sweep_args *args) { sweep_columns(args, (sweep){name, kind, totals}); }

#define STEP(name, traits, settle) {name##_rows, name##_columns, name##_totals, name##_traits | (traits), settle}
