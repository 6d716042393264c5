// The loops around a sweep's formulas, in the order of Note [Line order]. The SWEEP macros make both kernels of them.
#pragma once

#include "ops/lines/kernels.h"
#include "ops/reduce/kernels/sum_order.h"

// A vector of elements: `n` of them, from column `at` of a row of the tiles.
typedef struct {
    ct_sweep_args *args;
    bool by_rows;
    int64_t prefetches; // how many bytes ahead, or 0: once to a cache line is enough
    bool streams;
    int64_t row, at, n;
    elem *x, *g, *out, *kept; // the start of that row in each tile
    elem *stash;
    int64_t slot; // in the stash
    vec stat[CT_LINE_STATS];
    wide_vec wide_stat; // stat[0]
    vec value;          // for `put`
} site;

// A band's totals. A formula adds to the wide ones, or else uses the narrow ones.
typedef struct {
    vec narrow[2];
    wide_vec wide[CT_LINE_TOTALS];
} tally;

typedef enum { WIDE_SUMS, NARROW_SUMS, PEAK } tally_kind;

// What a sweep does with each vector of elements. It has one of two callbacks, or both:
//
//   formula  adds one vector to the totals. A sweep that only writes has none.
//   batch    takes up to BATCH vectors at once, so it tests an option, such as whether there is a weight, once for all.
//            In a sweep that only writes, it computes and stores the results.
//
// With both, `batch` does the first half of a long computation, such as an exponential, for a whole band of terms. It
// leaves up to two vectors for each site at `stashed`, and `formula` then takes them from there. The processor overlaps
// the iterations of those two short loops better than those of one long one.
typedef struct {
    void (*batch)(site *, int count);
    void (*formula)(const site *, tally *);
    tally_kind kind;
    int totals;
} sweep;

enum { BATCH = 4, LANE_VECTORS = SUM_LANES / LANES, LINE_VECTORS = CT_CACHE_LINE / sizeof(vec) };

enum { ALONG_ROW = 1024, ALONG_BAND = 256 };     // bytes to prefetch ahead
enum { STASHED = CT_SHORT_RUN * CT_LINE_LANES }; // elements in a band, at most
typedef struct {
    _Alignas(CT_CACHE_LINE) elem values[2 * STASHED];
} stash;

// For formulas

#define EACH(v, count) \
    UNROLLED_4 \
    for (int v = 0; v < (count); v++)

CT_INLINE elem *address_in_stream(const site *s, elem *row) {
    if (LANES > 1 && s->prefetches)
        prefetch(row + s->at, s->prefetches);
    return row + s->at;
}

CT_INLINE vec load_x(const site *s) { return v_load_n(address_in_stream(s, s->x), s->n); }
CT_INLINE vec load_g(const site *s) { return v_load_n(address_in_stream(s, s->g), s->n); }

CT_INLINE wide_vec load_wide_x(const site *s) {
    return s->n == LANES ? w_load_elements(address_in_stream(s, s->x)) : w_from(load_x(s));
}

// From a row that is in cache already.
CT_INLINE vec reload(const site *s, const elem *row) { return v_load_n(row + s->at, s->n); }
CT_INLINE void keep(const site *s, vec v) { v_store_n(s->kept + s->at, v, s->n); }
CT_INLINE elem *stashed(const site *s, int which) { return s->stash + which * STASHED + s->slot; }

CT_INLINE vec load_parameter(const site *s, const elem *parameter) {
    return s->by_rows ? v_load_n(parameter + s->at, s->n) : v_splat(parameter[s->row]);
}

// Writes the values of a batch.
CT_INLINE void put(const site *s, int count) {
    if (LANES > 1 && s->n == LANES && s->streams)
        EACH(v, count)
            v_stream(s->out + s[v].at, s[v].value);
    else
        EACH(v, count)
            v_store_n(address_in_stream(&s[v], s->out), s[v].value, s->n);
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
    INDEPENDENT \
    for (int64_t i = 0, end_ = ((lines)->count + LANES - 1) & -LANES; i < end_; i++)

// The loops

CT_INLINE tally empty_tally(sweep how) { return (tally){{v_splat(how.kind == PEAK ? -__builtin_inff() : 0)}}; }

CT_INLINE wide_vec band_total(const tally *t, sweep how, int which) {
    return how.kind == WIDE_SUMS ? t->wide[which] : w_from(t->narrow[which]);
}

// Prefetches as many elements of the upcoming tiles as are being swept. It is called often, because bursts stall.
CT_INLINE void keep_pace(ct_sweep_args *args, sweep how, int64_t elements) {
    if (LANES == 1 || how.kind == PEAK || !args->upcoming[0])
        return;
    UNROLLED_4
    for (int64_t at = 0; at < elements * ELEM_SIZE; at += CT_CACHE_LINE) {
        __builtin_prefetch(args->upcoming[0] + args->fetched + at, 0, 2);
        if (how.totals && args->upcoming[1] != args->upcoming[0])
            __builtin_prefetch(args->upcoming[1] + args->fetched + at, 0, 2);
    }
    args->fetched += elements * ELEM_SIZE;
}

CT_INLINE elem *row_of(ct_tile tile, int64_t row) { return (elem *)((intptr_t)tile.data + row * tile.step); }

CT_INLINE void enter_row(site *s, int64_t row) {
    const ct_sweep_args *args = s->args;
    s->row = row;
    s->x = row_of(args->x, row), s->g = row_of(args->g, row), s->out = row_of(args->out, row);
    s->kept = row_of(args->kept, s->by_rows ? row >> args->kept_shift : row);
}

CT_INLINE void load_stats(site *s) {
    UNROLLED
    for (int k = 0; k < CT_LINE_STATS; k++) {
        const elem *stats = (const elem *)s->args->stats + k * s->args->pitch;
        s->stat[k] = s->by_rows ? v_splat(stats[s->row]) : v_load(stats + s->at);
    }
    s->wide_stat = w_from(s->stat[0]);
}

// Makes sites of `count` adjacent vectors in the row of `origin`.
CT_INLINE void place(site s[], const site *origin, int count, int64_t at, int64_t n) {
    EACH(v, count) {
        s[v] = *origin;
        s[v].at = at + v * LANES, s[v].n = n, s[v].prefetches = v % LINE_VECTORS ? 0 : origin->prefetches;
        s[v].slot = s[v].at - origin->at;
        if (!origin->by_rows)
            load_stats(&s[v]);
    }
}

CT_INLINE void run_batch(const site *row, sweep how, int count, int64_t first, int64_t at, int64_t n) {
    site s[BATCH];
    place(s, row, count, first + at, n);
    how.batch(s, count);
}

CT_INLINE void run_batches(const site *row, sweep how, int64_t first, int64_t size) {
    int64_t at = 0;
    for (; at + BATCH * LANES <= size; at += BATCH * LANES) {
        if (!row->by_rows) // the output is staged, if there is anything to prefetch
            keep_pace(row->args, how, BATCH * LANES);
        run_batch(row, how, BATCH, first, at, LANES);
    }
    FOR_EACH_VECTOR(size - at, run_batch, row, how, 1, first + at);
}

// Without totals the order is free, so both kernels follow memory. Only whole cache lines are streamed.
CT_INLINE void write_row(ct_sweep_args *args, site *row, sweep how, int64_t width) {
    const int64_t line = CT_CACHE_LINE / ELEM_SIZE;
    const int64_t head =
        args->stream ? ct_min((int64_t)(-(uintptr_t)row->out % CT_CACHE_LINE / sizeof(elem)), width) : 0;
    const int64_t tail = args->stream ? width - ((width - head) & (line - 1)) : width;
    for (int64_t at = 0, end; at < width; at = end) {
        end = at < head ? head : at < tail ? tail : width;
        row->streams = args->stream && at >= head && at < tail;
        run_batches(row, how, at, end - at);
    }
}

CT_INLINE void start_row(site *s) {
    enter_row(s, s->row);
    if (s->by_rows)
        load_stats(s);
}

CT_INLINE void write_rows(ct_sweep_args *args, sweep how, bool by_rows) {
    const int64_t rows = by_rows ? args->count : args->length, width = by_rows ? args->length : args->count;
    const bool has_whole_lines = ((intptr_t)args->out.data | args->out.step | width * ELEM_SIZE) % CT_CACHE_LINE == 0;
    site row = {args, by_rows, .streams = args->stream && has_whole_lines};
    if (LANES > 1 && by_rows && width <= SUM_BLOCK) { // too short to be cut up, or to prefetch along
        for (; row.row < rows; row.row++) {
            start_row(&row);
            run_batches(&row, how, 0, width);
        }
        return;
    }
    for (row.prefetches = args->is_one_lane ? args->x.step : ALONG_ROW; row.row < rows; row.row++) {
        start_row(&row);
        write_row(args, &row, how, width);
    }
}

// Rows

// Vector v adds to tally v modulo `tallies`.
CT_INLINE void visit_at(const site *row, int count, sweep how, tally t[], int tallies, int64_t at, int64_t n) {
    site s[BATCH];
    place(s, row, count, at, n);
    EACH(v, count)
        how.formula(&s[v], &t[v % tallies]);
}

// Lanes beyond the end of a row keep the tally that they had.
CT_INLINE void visit_tail(const site *row, sweep how, tally *t, int64_t at, int64_t n) {
    tally after = *t;
    visit_at(row, 1, how, &after, 1, at, n);
    UNROLLED
    for (int k = 0; k < how.totals; k++) {
        if (how.kind == WIDE_SUMS)
            t->wide[k] = w_select(m_first(n), after.wide[k], t->wide[k]);
        else
            t->narrow[k] = v_select(m_first(n), after.narrow[k], t->narrow[k]);
    }
}

// How many vectors of lanes to tally at once: all, unless their totals would not fit in 16 registers.
CT_INLINE int abreast(sweep how) {
    return (int)ct_min(BATCH, LANE_VECTORS > 1 && how.totals > 2 ? LANE_VECTORS / 2 : LANE_VECTORS);
}

// One band of the lanes from `lane` on, in the block of `size` elements at `row->at`.
CT_INLINE void tally_band(const site *row, sweep how, tally t[], int64_t lane, int64_t size) {
    const int count = how.kind == WIDE_SUMS ? abreast(how) : BATCH;
    int64_t at = lane;
    for (; at + count * LANES <= size; at += ct_max(SUM_LANES, count * LANES)) {
        keep_pace(row->args, how, count * LANES);
        visit_at(row, count, how, t, abreast(how), row->at + at, LANES);
    }
    EACH(v, count) {
        if (at + v * LANES < size)
            visit_tail(row, how, &t[v % abreast(how)], row->at + at + v * LANES,
                       LANES == 1 ? 1 : ct_min(LANES, size - at - v * LANES));
    }
}

CT_INLINE void tally_block(site *row, sweep how, wide_vec lanes[][LANE_VECTORS], vec *peak, int64_t size) {
    if (how.batch)
        run_batches(row, how, row->at, size);
    UNROLLED_4
    for (int group = 0; group < LANE_VECTORS; group += abreast(how)) {
        tally t[BATCH];
        EACH(v, abreast(how))
            t[v] = empty_tally(how);
        tally_band(row, how, t, group * LANES, size);
        EACH(v, abreast(how)) {
            *peak = v_max(t[v].narrow[0], *peak);
            EACH(k, how.totals)
                add_wide(&lanes[k][group + v], band_total(&t[v], how, k));
        }
    }
}

CT_INLINE void tally_row(ct_sweep_args *args, site *row, sweep how) {
    wide_vec lanes[CT_LINE_TOTALS][LANE_VECTORS];
    EACH(k, how.totals) {
        UNROLLED
        for (int v = 0; v < LANE_VECTORS; v++)
            lanes[k][v] = (wide_vec){0};
    }
    vec peak = empty_tally(how).narrow[0];
    stash passed;
    row->at = 0, row->stash = passed.values;
    for (; LANES > 1 && row->at + SUM_BLOCK <= args->length; row->at += SUM_BLOCK) // whole blocks need no tests
        tally_block(row, how, lanes, &peak, SUM_BLOCK);
    for (; row->at < args->length; row->at += SUM_BLOCK)
        tally_block(row, how, lanes, &peak, ct_min(SUM_BLOCK, args->length - row->at));
    EACH(k, how.totals) {
        args->totals[k * args->pitch + row->row] =
            how.kind == PEAK ? v_lane(v_fold(peak, v_max), 0) : fold_lanes(lanes[k]);
    }
}

CT_INLINE void sweep_rows(const ct_sweep_args *shared, sweep how) {
    ct_sweep_args args = *shared; // a copy that the stores cannot alias
    if (!how.totals) {
        write_rows(&args, how, true);
        return;
    }
    for (site row = {&args, true, .prefetches = ALONG_ROW}; row.row < args.count; row.row++) {
        start_row(&row);
        args.fetched = row.row * args.x.step;
        tally_row(&args, &row, how);
    }
}

// Columns

// Some rows, `spacing` apart, that go to one lane's totals.
typedef struct {
    int64_t first, spacing, end;
    double *totals;
    bool is_first;
} band;

CT_INLINE void tally_columns(ct_sweep_args *args, sweep how, const band *b, int count, int64_t at, int64_t n) {
    site s[BATCH];
    tally t[BATCH];
    stash passed;
    place(s, &(site){args, false, .prefetches = ALONG_BAND, .stash = passed.values}, count, at, n);
    EACH(v, count) {
        t[v] = empty_tally(how);
        if (how.kind == PEAK && !b->is_first)
            t[v].narrow[0] = w_narrow(w_load(b->totals + s[v].at));
    }
    for (int64_t row = b->first, i = 0; how.batch && row < b->end; row += b->spacing, i += count) {
        EACH(v, count)
            enter_row(&s[v], row), s[v].slot = (i + v) * LANES;
        how.batch(s, count);
    }
    int64_t i = 0;
    for (int64_t row = b->first; row < b->end; row += b->spacing, i += count) {
        keep_pace(args, how, count * n);
        EACH(v, count) {
            enter_row(&s[v], row), s[v].slot = (i + v) * LANES;
            how.formula(&s[v], &t[v]);
        }
    }
    EACH(v, count) {
        EACH(k, how.totals) {
            double *total = b->totals + k * args->pitch + s[v].at;
            wide_vec sum = band_total(&t[v], how, k);
            w_store(total, b->is_first || how.kind == PEAK ? sum : w_add(w_load(total), sum));
        }
    }
}

// Takes whole cache lines if the registers allow: rows a power of two apart evict each other before a second visit.
CT_INLINE void tally_all_columns(ct_sweep_args *args, sweep how, const band *b) {
    const int count = how.kind == PEAK ? BATCH : how.totals > 2 ? 1 : 2;
    int64_t at = 0;
    for (; at + count * LANES <= args->count; at += count * LANES)
        tally_columns(args, how, b, count, at, LANES);
    for (; at < args->count; at += LANES)
        tally_columns(args, how, b, 1, at, LANES == 1 ? 1 : ct_min(LANES, args->count - at));
}

// The totals of the lanes `lane` and `lane + 8`, of those that are in use.
CT_INLINE wide_vec pair_of_lanes(const vec lanes[], int64_t used, int lane) {
    const wide_vec first = w_from(lane < used ? lanes[lane] : v_zero());
    return lane + 8 < used ? w_add(first, w_from(lanes[lane + 8])) : first;
}

CT_INLINE wide_vec quarter_of_lanes(const vec lanes[], int64_t used, int lane) {
    const wide_vec first = pair_of_lanes(lanes, used, lane);
    return lane + 4 < used ? w_add(first, pair_of_lanes(lanes, used, lane + 4)) : first;
}

// Short lines in the order of long ones: all their lanes at once, of which each has at most two terms.
// Two vectors of lines, where the stash holds them, overlap their chains and take half the time.
CT_INLINE void tally_short_columns(ct_sweep_args *args, sweep how, int count, int64_t at, int64_t n) {
    site s[BATCH];
    stash passed;
    vec lanes[2][2][CT_LINE_LANES]; // for each vector of lines, and each total
    const int64_t length = args->length;
    place(s, &(site){args, false, .prefetches = ALONG_BAND, .stash = passed.values}, count, at, n);
    for (int64_t row = 0; how.batch && row < length; row++) {
        EACH(v, count)
            enter_row(&s[v], row), s[v].slot = (row * count + v) * LANES;
        how.batch(s, count);
    }
    for (int64_t row = 0; row < length; row++) {
        keep_pace(args, how, count * n);
        EACH(v, count) {
            tally t = empty_tally(how);
            enter_row(&s[v], row), s[v].slot = (row * count + v) * LANES;
            how.formula(&s[v], &t);
            EACH(k, how.totals) {
                vec *lane = &lanes[v][k][row % CT_LINE_LANES];
                *lane = row < CT_LINE_LANES ? t.narrow[k] : *lane + t.narrow[k];
            }
        }
    }
    NOT_UNROLLED
    for (int i = 0; i < count * how.totals; i++) {
        const vec *of = lanes[i / how.totals][i % how.totals];
        w_store(args->totals + i % how.totals * args->pitch + at + i / how.totals * LANES,
                w_add(w_add(quarter_of_lanes(of, length, 0), quarter_of_lanes(of, length, 2)),
                      w_add(quarter_of_lanes(of, length, 1), quarter_of_lanes(of, length, 3))));
    }
}

CT_INLINE void sweep_columns(const ct_sweep_args *shared, sweep how) {
    ct_sweep_args args = *shared;
    if (!how.totals) {
        write_rows(&args, how, false);
        return;
    }
    if (how.kind == NARROW_SUMS && args.lanes == 1 && !args.is_one_lane) {
        int64_t at = 0;
        for (; args.length <= CT_LINE_LANES && at + 2 * LANES <= args.count; at += 2 * LANES)
            tally_short_columns(&args, how, 2, at, LANES);
        for (; at < args.count; at += LANES)
            tally_short_columns(&args, how, 1, at, LANES == 1 ? 1 : ct_min(LANES, args.count - at));
        return;
    }
    const int64_t lanes = how.kind == PEAK ? 1 : args.lanes, size = how.totals * args.pitch;
    double *lane_totals = lanes == 1 ? args.totals : args.lane_totals;
    const bool has_spare_bits = how.kind == PEAK || (ELEM_IS(f32) && how.kind == WIDE_SUMS);
    const int64_t rows = has_spare_bits && args.lanes == 1 && !args.is_one_lane ? CT_SHORT_RUN : lanes * SUM_TREE;
    for (int64_t first = 0; first < args.length; first += rows) {
        for (int64_t lane = 0; lane < lanes; lane++) {
            band b = {first + lane, lanes, ct_min(first + rows, args.length), lane_totals + lane * size, !first};
            tally_all_columns(&args, how, &b);
        }
    }
    for (int64_t half = lanes / 2 * size; lanes > 1 && half >= size; half /= 2)
        for (int64_t at = 0; at < half; at += DLANES)
            d_store((half == size ? args.totals : lane_totals) + at,
                    d_load(lane_totals + at) + d_load(lane_totals + at + half));
}

#define SWEEP_OF(name, batch, formula, kind, totals) \
    enum { name##_totals = totals, name##_traits = kind == PEAK ? CT_FINDS_PEAK : 0 }; \
    static void name##_rows(const ct_sweep_args *args) { sweep_rows(args, (sweep){batch, formula, kind, totals}); } \
    static void name##_columns(const ct_sweep_args *args) { \
        sweep_columns(args, (sweep){batch, formula, kind, totals}); \
    }

#define SWEEP(formula, kind, totals) SWEEP_OF(formula, NULL, formula, kind, totals)
#define SWEEP_AFTER(batch, formula, kind, totals) SWEEP_OF(formula, batch, formula, kind, totals)
#define WRITING_SWEEP(batch) SWEEP_OF(batch, batch, NULL, NARROW_SUMS, 0)

#define STEP(name, traits, settle) {name##_rows, name##_columns, name##_totals, name##_traits | (traits), settle}
