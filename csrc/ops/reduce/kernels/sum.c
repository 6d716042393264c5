// Floating-point sums, plain or fused with a product or a squared difference, in the order of Note [Sum order].
#include "core/memory.h"
#include "ops/reduce/kernels/sum_order.h"

enum {
    STRIP = 1024,            // columns at a time: the hardware prefetches runs of a page well, and shorter ones badly
    SHALLOW_STRIP = 256,     // for a block or two of rows, where it matters more that the accumulators stay in L1
    FLAT_PREFETCH = 32 << 10 // bytes; blocks up to this size are prefetched one ahead, in address order
};

#define UNROLLED_32 _Pragma("GCC unroll 32")

// Term i is the vector at data + i * step. Each of the callbacks stands for a build of every loop.
typedef struct {
    ct_tile x, factor;
} operands;

CT_INLINE vec load_or_splat(ct_tile tile, int64_t i, int64_t n) {
    const elem *p = (const elem *)(tile.data + i * tile.step);
    return tile.splat ? v_splat(*p) : v_load_n(p, n);
}

CT_INLINE vec plain(const void *terms, int64_t i, int64_t n) {
    const operands *o = terms;
    return v_load_n(o->x.data + i * o->x.step, n);
}

CT_INLINE vec reversed(const void *terms, int64_t i, int64_t n) {
    const operands *o = terms;
    return v_flip_first(v_load_n((const elem *)o->x.data - (i + n - 1), n), n);
}

CT_INLINE vec fused(const void *terms, int64_t i, int64_t n) {
    const operands *o = terms;
    return v_grad_mul(load_or_splat(o->x, i, n), load_or_splat(o->factor, i, n));
}

// The commonest kinds of `fused`, without its tests.
CT_INLINE vec fused_rows(const void *terms, int64_t i, int64_t n) {
    const operands *o = terms;
    return v_grad_mul(plain(terms, i, n), v_load_n(o->factor.data + i * o->factor.step, n));
}

CT_INLINE vec fused_splat(const void *terms, int64_t i, int64_t n) {
    const operands *o = terms;
    return v_grad_mul(plain(terms, i, n), v_splat(*(const elem *)(o->factor.data + i * o->factor.step)));
}

CT_INLINE vec squared(const void *terms, int64_t i, int64_t n) {
    const operands *o = terms;
    vec difference = load_or_splat(o->x, i, n) - load_or_splat(o->factor, i, n);
    return difference * difference;
}

CT_INLINE ct_tile moved(ct_tile tile, int64_t rows, int64_t columns) {
    tile.data += rows * tile.step + (tile.splat ? 0 : columns * ELEM_SIZE);
    return tile;
}

CT_INLINE operands move(operands o, term_fn term, int64_t rows, int64_t columns) {
    if (term != plain && term != reversed)
        o.factor = moved(o.factor, rows, columns);
    else
        o.x.splat = false; // as the compiler should know
    o.x = moved(o.x, rows, columns);
    return o;
}

// Stores totals, which are followed by enough padding for a whole vector, and reports any that is not finite.
static bool finish(const ct_reduce_args *args, int64_t first, const double *totals, int64_t count) {
    bool overflowed = false;
    for (int64_t at = 0; at < count; at += LANES) {
        int64_t n = ct_min(LANES, count - at);
        wide_vec total = w_load(totals + at);
        UNROLLED
        for (int p = 0; p < WIDE_PARTS; p++)
            total.part[p] = args->divisor == 1 ? total.part[p] + 0.0 : total.part[p] / args->divisor + 0.0;
        vec rounded = w_narrow(total);
        overflowed |= m_any(m_and(m_first(n), m_not(v_isfinite(rounded))));
        if (ELEM_IS(f32) && args->wide_out)
            memcpy((double *)args->out + first + at, total.part, (size_t)n * sizeof(double));
        else
            v_store_n((elem *)args->out + first + at, rounded, n);
    }
    return overflowed;
}

// Rows

CT_INLINE operands row_of(const ct_reduce_args *args, term_fn term, int64_t r) {
    operands row = move((operands){args->x, args->factor}, term, r, 0);
    row.x.step = row.x.splat ? 0 : ELEM_SIZE;
    row.factor.step = row.factor.splat ? 0 : ELEM_SIZE;
    return row;
}

// Note [Two streams]: memory delivers two distant streams about a tenth faster than one, and prefetching along them
// only slows it. So a kernel that does little but read rows takes the two halves of its tile side by side.
CT_INLINE void sum_two_rows(const ct_reduce_args *args, term_fn term, double *totals, int64_t r, int64_t other) {
    const operands rows[2] = {row_of(args, term, r), row_of(args, term, other)};
    wide_vec lanes[2][SUM_LANES / LANES] = {0};
    int64_t first = 0;
    for (; first + SUM_BLOCK <= args->length; first += SUM_BLOCK) {
        add_whole_block(lanes[0], term, &rows[0], first);
        add_whole_block(lanes[1], term, &rows[1], first);
    }
    totals[r] = end_chunk(lanes[0], term, &rows[0], first, args->length);
    totals[other] = end_chunk(lanes[1], term, &rows[1], first, args->length);
}

CT_INLINE bool sum_rows(const ct_reduce_args *args, term_fn term) {
    const int64_t pairs = (term == plain || term == reversed) && VEC_BYTES >= 32 ? args->count / 2 : 0;
    double totals[CT_MAX_RESULTS + LANES];
    for (int64_t r = 0; r < pairs; r++)
        sum_two_rows(args, term, totals, r, r + pairs);
    for (int64_t r = 2 * pairs; r < args->count; r++) {
        const operands row = row_of(args, term, r);
        totals[r] = sum_chunk(term, &row, args->length);
    }
    w_store(totals + args->count, (wide_vec){0});
    return finish(args, 0, totals, args->count);
}

#if HAS_SHUFFLES
// Of two vectors that hold runs of 2 * `half` lanes: the first halves of the runs, or the second.
CT_INLINE vec halves_of(vec a, vec b, int half, bool second) {
    return v_shuffle2(a, b, i_iota() / half * 2 * half + i_iota() % half + (second ? half : 0));
}

typedef struct {
    const elem *data;
    int64_t length;
} padded_row;

CT_INLINE vec padded_term(const void *terms, int64_t i, int64_t n) {
    const padded_row *row = terms;
    return v_load_part(row->data + i, ct_min(row->length - i, LANES));
}

// Rows of less than a block, and at least DLANES of them. To fold a row's lanes takes longer than to read it, so DLANES
// rows are folded at once. The last of those groups overlaps the one before it.
static bool sum_partial_blocks(const ct_reduce_args *args) {
    double totals[CT_MAX_RESULTS + LANES];
    for (int64_t next = 0; next < args->count; next += DLANES) {
        const int64_t first = ct_min(next, args->count - DLANES);
        dvec sums[DLANES];
        ct_prefetch_short_rows(args, first, DLANES);
        NOT_UNROLLED
        for (int r = 0; r < DLANES; r++) {
            const padded_row row = {(const elem *)(args->x.data + (first + r) * args->x.step), args->length};
            wide_vec lanes[SUM_LANES / LANES];
            UNROLLED_4
            for (int v = 0; v < SUM_LANES / LANES; v++)
                lanes[v] = w_from(sum_tree(padded_term, &row, v * LANES, SUM_LANES, args->length, LANES));
            sums[r] = fold_to_vector(lanes);
        }
        UNROLLED
        for (int half = DLANES / 2; half > 0; half /= 2) {
            UNROLLED
            for (int i = 0; i < half; i++)
                sums[i] = (dvec)halves_of((vec)sums[2 * i], (vec)sums[2 * i + 1], half * WIDE_PARTS, false) +
                          (dvec)halves_of((vec)sums[2 * i], (vec)sums[2 * i + 1], half * WIDE_PARTS, true);
        }
        d_store(totals + first, sums[0]);
    }
    w_store(totals + args->count, (wide_vec){0});
    return finish(args, 0, totals, args->count);
}
#endif

static bool rows(const ct_reduce_args *args) {
#if HAS_SHUFFLES
    if (!args->factor.data && args->length >= SUM_LANES && args->length < SUM_BLOCK && args->count >= DLANES)
        return sum_partial_blocks(args);
#endif
    if (!args->factor.data)
        return sum_rows(args, plain);
    if (args->squares)
        return sum_rows(args, squared);
    return args->x.splat || args->factor.splat ? sum_rows(args, fused) : sum_rows(args, fused_rows);
}

static bool reversed_rows(const ct_reduce_args *args) { return sum_rows(args, reversed); }

// Short columns

CT_INLINE void store_short_sums(const ct_reduce_args *args, vec total, mask *finite, int64_t at, int64_t n) {
    total += 0;
    if (ELEM_IS(f32) && args->wide_out) {
        memcpy((double *)args->out + at, w_from(total).part, (size_t)n * sizeof(double));
        return;
    }
    if (LANES > 1)
        prefetch((elem *)args->out + at, 1024); // the hardware fetches for a store only when it comes
    *finite = m_and(*finite, m_or(v_isfinite(total), m_not(m_first(n))));
    v_store_n((elem *)args->out + at, args->divisor == 1 ? total : total / (elem)args->divisor + 0, n);
}

CT_INLINE void sum_short_vector(const ct_reduce_args *args, term_fn term, int64_t length, mask *finite, int64_t at,
                                int64_t n) {
    operands column = move((operands){args->x, args->factor}, term, 0, at);
    store_short_sums(args, sum_short(term, &column, length, n), finite, at, n);
}

CT_INLINE bool sum_short_columns(const ct_reduce_args *shared, term_fn term) {
    const ct_reduce_args args = *shared; // a copy that the stores cannot alias
    mask finite = m_first(LANES);
    // The shortest sums are little but their loop's tests, which a constant length removes.
    if (term == plain && args.length == 2)
        FOR_EACH_VECTOR(args.count, sum_short_vector, &args, term, 2, &finite);
    else if (term == plain && args.length == 3)
        FOR_EACH_VECTOR(args.count, sum_short_vector, &args, term, 3, &finite);
    else if (term == plain && args.length == 4)
        FOR_EACH_VECTOR(args.count, sum_short_vector, &args, term, 4, &finite);
    else
        FOR_EACH_VECTOR(args.count, sum_short_vector, &args, term, args.length, &finite);
    return !m_all(finite);
}

// Short rows with no gaps between them, plain or times a factor that lies likewise

// Lanes `from` to `from + LANES` of rows that are each padded with zeros to `padded` elements.
CT_INLINE vec load_padded(const elem *rows, int64_t length, int padded, int from) {
    if (padded >= LANES) {
        const int64_t column = from % padded, n = ct_min(ct_max(length - column, 0), LANES);
        const elem *p = rows + from / padded * length + column;
        return column + LANES <= padded / 2 ? v_load(p) : v_load_part(p, n);
    }
    const vec dense = v_load_n(rows + from / padded * length, LANES / padded * length);
#if HAS_SHUFFLES
    const ivec column = i_iota() % padded;
    if (length < padded)
        return v_or_zero(i_lt(column, i_splat((ielem)length)),
                         v_shuffle(dense, i_iota() / padded * (ielem)length + column));
#endif
    return dense;
}

// Sums LANES rows. Each round adds the second half of every row to its first, which halves the number of vectors.
CT_INLINE vec sum_padded_rows(const elem *rows, const elem *factors, bool is_fused, int64_t length, int padded) {
    vec v[CT_SHORT_RUN];
    UNROLLED_32
    for (int i = 0; i < padded; i++) {
        v[i] = load_padded(rows, length, padded, i * LANES);
        if (is_fused)
            v[i] = v_grad_mul(v[i], load_padded(factors, length, padded, i * LANES));
    }
    UNROLLED
    for (int half = padded / 2; half > 0; half /= 2) {
        UNROLLED
        for (int i = 0; i < half; i++) {
            if (half >= LANES) {
                const int first = i / (half / LANES) * 2 * (half / LANES) + i % (half / LANES);
                v[i] = v[first] + v[first + half / LANES];
                continue;
            }
#if HAS_SHUFFLES
            v[i] = halves_of(v[2 * i], v[2 * i + 1], half, false) + halves_of(v[2 * i], v[2 * i + 1], half, true);
#endif
        }
    }
    return v[0];
}

// LANES rows of a tile from row `r` on. The last few are padded with rows of zeros, in `spare`.
CT_INLINE const elem *whole_rows(ct_tile tile, int64_t r, int64_t n, int64_t length, elem spare[LANES * CT_SHORT_RUN]) {
    const elem *rows = (const elem *)tile.data + r * length;
    return n == LANES
               ? rows
               : memcpy(memset(spare, 0, LANES * CT_SHORT_RUN * ELEM_SIZE), rows, (size_t)(n * length) * ELEM_SIZE);
}

CT_INLINE bool sum_short_rows(const ct_reduce_args *shared, bool is_fused, int64_t length, int padded) {
    const ct_reduce_args args = *shared; // a copy that the stores cannot alias
    mask finite = m_first(LANES);
    elem spare[2][LANES * CT_SHORT_RUN];
    for (int64_t r = 0; r < args.count; r += LANES) {
        const int64_t n = ct_min(LANES, args.count - r);
        const elem *rows = whole_rows(args.x, r, n, length, spare[0]);
        const elem *factors = is_fused ? whole_rows(args.factor, r, n, length, spare[1]) : NULL;
        ct_prefetch_short_rows(&args, r, LANES);
        store_short_sums(&args, sum_padded_rows(rows, factors, is_fused, length, padded), &finite, r, n);
    }
    return !m_all(finite);
}

CT_INLINE bool sum_any_short_rows(const ct_reduce_args *args, bool is_fused) {
    const int64_t length = args->length;
    if (length <= 4)
        return length <= 2 ? sum_short_rows(args, is_fused, 2, 2) : sum_short_rows(args, is_fused, length, 4);
    if (length <= 16)
        return length <= 8 ? sum_short_rows(args, is_fused, length, 8) : sum_short_rows(args, is_fused, length, 16);
    return sum_short_rows(args, is_fused, length, 32);
}

static bool short_rows(const ct_reduce_args *args) {
    return args->factor.data ? sum_any_short_rows(args, true) : sum_any_short_rows(args, false);
}

// Long columns

typedef struct {
    operands from;
    int64_t rows;
    double *lanes;
    bool squares, is_first;
    int64_t ahead;           // bytes to the block to prefetch, or 0
    int64_t to_next_lane[2]; // likewise in each operand of a product, if its rows are too many short streams
} block;

CT_INLINE void add_tree(const block *b, term_fn term, int64_t rows, int64_t at, int64_t n) {
    operands column = move(b->from, term, 0, at);
    if (b->ahead && at * SUM_TREE * ELEM_SIZE % CT_CACHE_LINE == 0) {
        UNROLLED
        for (int line = 0; line < ct_max(1, VEC_BYTES * SUM_TREE / CT_CACHE_LINE); line++) {
            int64_t offset = b->ahead + at * SUM_TREE * ELEM_SIZE + line * CT_CACHE_LINE;
            prefetch(b->from.x.data, offset);
            if (term != plain)
                prefetch(b->from.factor.data, offset);
        }
    }
    if (LANES > 1 && term != plain && b->to_next_lane[0] && at * ELEM_SIZE % CT_CACHE_LINE == 0) {
        for (int r = 0; r < rows; r++) {
            prefetch(column.x.data, r * column.x.step + b->to_next_lane[0]);
            prefetch(column.factor.data, r * column.factor.step + b->to_next_lane[1]);
        }
    }
    vec tree = sum_tree(term, &column, 0, 1, rows, n);
    if (n < LANES) // the accumulators beyond belong to the next lane
        tree = v_select(m_first(n), tree, v_zero());
    w_store(b->lanes + at, b->is_first ? w_from(tree) : w_add(w_load(b->lanes + at), w_from(tree)));
}

// Adds the sums of up to 8 rows to `width` accumulators.
static void add_block(const block *shared, int64_t width) {
    const block b = *shared;
    const bool is_usual_product = b.from.factor.data && !b.from.x.splat && b.rows == SUM_TREE;
    if (b.squares)
        FOR_EACH_VECTOR(width, add_tree, &b, squared, b.rows);
    else if (is_usual_product && b.from.factor.splat)
        FOR_EACH_VECTOR(width, add_tree, &b, fused_splat, SUM_TREE);
    else if (is_usual_product)
        FOR_EACH_VECTOR(width, add_tree, &b, fused_rows, SUM_TREE);
    else if (b.from.factor.data)
        FOR_EACH_VECTOR(width, add_tree, &b, fused, b.rows);
    else if (b.rows == SUM_TREE)
        FOR_EACH_VECTOR(width, add_tree, &b, plain, SUM_TREE);
    else
        FOR_EACH_VECTOR(width, add_tree, &b, plain, b.rows);
}

static bool is_flat(ct_tile tile, int64_t width) {
    return !tile.data || tile.step == (tile.splat ? 0 : width * ELEM_SIZE);
}

// Fills lanes[16][width]. Where rows follow each other without a gap, 16 of them are taken as one flat row, so that
// narrow columns use whole vectors.
static void sum_lanes(double *lanes, const ct_reduce_args *args, operands from, int64_t width) {
    const int64_t length = args->length;
    const bool flat = is_flat(from.x, width) && is_flat(from.factor, width);
    const int64_t block_bytes = SUM_BLOCK * width * ELEM_SIZE;
    const int64_t ahead = flat && block_bytes <= FLAT_PREFETCH ? ct_max(block_bytes, 8192) : 0;
    w_store(lanes + SUM_LANES * width, (wide_vec){0});
    for (int64_t first = 0; first < length; first += SUM_BLOCK) {
        int64_t left = ct_min(SUM_BLOCK, length - first);
        for (int64_t lane = 0, together; lane < ct_min(SUM_LANES, left); lane += together) {
            together = !flat ? 1 : lane < left % SUM_LANES ? left % SUM_LANES : SUM_LANES - lane;
            block b = {move(from, from.factor.data ? fused : plain, first + lane, 0),
                       ct_ceil_div(left - lane, SUM_LANES),
                       lanes + lane * width,
                       args->squares,
                       first == 0,
                       ahead,
                       {args->is_far && !flat ? from.x.step : 0, from.factor.step}};
            b.from.x.step *= SUM_LANES;
            b.from.factor.step *= SUM_LANES;
            add_block(&b, together * width);
        }
    }
}

// Adds by halving the 16 lanes of some columns.
CT_INLINE dvec fold_across(const double *lanes, int64_t width) {
    dvec sums[SUM_LANES / 2];
    UNROLLED
    for (int k = 0; k < SUM_LANES / 2; k++)
        sums[k] = d_load(lanes + k * width) + d_load(lanes + (k + SUM_LANES / 2) * width);
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

// The doubles that a strip needs: its totals and then its lanes, each padded for a whole vector.
#define STRIP_ROOM(width) ((width) + SUM_LANES + SUM_LANES * (width) + SUM_LANES)

static bool sum_strips(const ct_reduce_args *args, double *room, int64_t widest) {
    double *totals = room, *lanes = room + widest + SUM_LANES;
    bool overflowed = false;
    const int64_t even = ct_round_up(ct_ceil_div(args->count, ct_ceil_div(args->count, widest)), LANES);
    for (int64_t first = 0; first < args->count; first += even) {
        int64_t width = ct_min(even, args->count - first);
        operands strip = move((operands){args->x, args->factor}, args->factor.data ? fused : plain, 0, first);
        sum_lanes(lanes, args, strip, width);
        for (int64_t at = 0; at < width; at += DLANES)
            d_store(totals + at, fold_across(lanes + at, width));
        w_store(totals + width, (wide_vec){0});
        overflowed |= finish(args, first, totals, width);
    }
    return overflowed;
}

// A full strip is too large for a small stack. The width changes no bit, so narrow ones serve if memory has run out.
static bool sum_long_columns(const ct_reduce_args *args) {
    _Alignas(CT_CACHE_LINE) double on_stack[STRIP_ROOM(SHALLOW_STRIP)];
    const int64_t bytes = STRIP_ROOM(STRIP) * sizeof(double);
    double *room = args->length > 2 * SUM_BLOCK && args->count > SHALLOW_STRIP ? ct_alloc(bytes) : NULL;
    bool overflowed = sum_strips(args, room ? room : on_stack, room ? STRIP : SHALLOW_STRIP);
    ct_free(room, bytes);
    return overflowed;
}

static bool columns(const ct_reduce_args *args) {
    if (args->length > CT_SHORT_RUN)
        return sum_long_columns(args);
    if (!args->factor.data)
        return sum_short_columns(args, plain);
    return args->squares ? sum_short_columns(args, squared) : sum_short_columns(args, fused);
}

CT_EXPORT_KERNELS(sum) = {rows, columns, short_rows, reversed_rows};
