// Choosing a length's factors, making its tables, and keeping the plans that were used last.
#include <string.h>

#include "core/os.h"
#include "ops/fft/fft.h"
#include "ops/fft/long_signal.h"

enum { KEPT_PLANS = 32, KEPT_BYTES = 64 << 20, ROOTS_AT_ONCE = 128 };

// A plan for more points than this needs more memory than any machine has. Below it, every index fits its type.
#define MAX_POINTS ((int64_t)1 << 40)

// Factors

static bool is_smooth(int64_t n, int largest_prime) {
    for (int p = 2; p <= largest_prime && n > 1; p++)
        while (n % p == 0)
            n /= p;
    return n == 1;
}

// The least multiple of 64 from 2 n - 1 on that has no prime factor above 5.
static int64_t convolution_size(int64_t n) {
    int64_t best = INT64_MAX;
    for (int64_t fives = 64; fives < 8 * n; fives *= 5) {
        for (int64_t threes = fives; threes < 8 * n; threes *= 3) {
            int64_t size = threes;
            while (size < 2 * n - 1)
                size *= 2;
            best = ct_min(best, size);
        }
    }
    return best;
}

// Prefers sides that fill whole groups, and then short ones, whose work arrays stay in the cache.
static int64_t column_length(int64_t size) {
    int64_t best = 1;
    double least = __builtin_inf();
    for (int64_t side = 2; side * side <= size; side++) {
        if (size % side)
            continue;
        const int64_t other = size / side;
        const int64_t lanes = ct_round_up(side, CT_FFT_GROUP) * other + ct_round_up(other, CT_FFT_GROUP) * side;
        const double cost = (double)lanes * (double)(4 * CT_FFT_SHORT + other);
        if (cost < least)
            least = cost, best = side;
    }
    return best;
}

// The first pass has no twiddles, so a wide one goes there.
static void choose_radices(ct_fft_passes *passes, int64_t n) {
    passes->n = n;
    for (int radix = CT_FFT_MAX_RADIX; radix > 7; radix -= 2)
        for (; n % radix == 0 && !is_smooth(radix, radix - 1); n /= radix)
            passes->radix[passes->count++] = radix;
    for (; n % 8 == 0 && n % 32 != 16; n /= 8) // 4 times 4 is better than 8 times 2
        passes->radix[passes->count++] = 8;
    for (int radix = 7; radix > 1; radix--)
        for (; n % radix == 0 && radix != 6; n /= radix)
            passes->radix[passes->count++] = radix;
}

// Tables

// Collects roots of unity of one order, to compute them a vector at a time, in float64.
typedef struct {
    ct_dtype dtype;
    void *table;
    int64_t order, gap; // `gap` elements lie between the two parts
    int count;
    int64_t at[ROOTS_AT_ONCE];
    double k[ROOTS_AT_ONCE];
} root_writer;

static void flush(root_writer *w) {
    double re[ROOTS_AT_ONCE], im[ROOTS_AT_ONCE];
    CT_CURRENT_TABLE(fft)->fft[CT_F64]->roots(re, im, w->k, w->count, (double)w->order);
    for (int i = 0; i < w->count; i++) {
        if (w->dtype == CT_F64)
            ((double *)w->table)[w->at[i]] = re[i], ((double *)w->table)[w->at[i] + w->gap] = im[i];
        else
            ((float *)w->table)[w->at[i]] = (float)re[i], ((float *)w->table)[w->at[i] + w->gap] = (float)im[i];
    }
    w->count = 0;
}

// Writes exp(-2 pi i k / order), from element `at` on.
CT_INLINE void put_root(root_writer *w, int64_t at, int64_t k) {
    w->at[w->count] = at, w->k[w->count] = (double)k;
    if (++w->count == ROOTS_AT_ONCE)
        flush(w);
}

static void fill_passes(const ct_fft_passes *passes, ct_dtype dtype) {
    const int64_t n = passes->n;
    root_writer w = {dtype, passes->twiddles, n, 1};
    int32_t *slots = passes->slots;
    int64_t at = 0, span = 1;
    slots[0] = 0;
    for (int i = 0; i < passes->count; span *= passes->radix[i++]) {
        const int radix = passes->radix[i];
        for (int q = 0; q < radix; q++, at += 2)
            put_root(&w, at, q * (n / radix));
        for (int64_t j = 1; j < span; j++)
            for (int q = 1; q < radix; q++, at += 2)
                put_root(&w, at, j * q * (n / radix / span));
        // This pass finds the points that are q modulo its radix in block q.
        for (int64_t j = span - 1; j >= 0; j--)
            for (int q = radix - 1; q >= 0; q--)
                slots[2 * (j * radix + q)] = slots[2 * j] + (int32_t)(2 * q * span);
    }
    flush(&w);
    for (int64_t j = 0; j < n + 1 + 2 * CT_FFT_GROUP; j++) {
        if (j >= n)
            slots[2 * j] = (int32_t)(2 * ct_min(j, n + 1));
        slots[2 * j + 1] = slots[2 * j] + 1;
    }
}

static void fill_cross_twiddles(const ct_fft_plan *plan) {
    root_writer w = {plan->dtype, plan->cross_twiddles, plan->size, CT_FFT_GROUP};
    const int64_t height = plan->columns.n, width = plan->rows.n, padded = ct_round_up(height, CT_FFT_GROUP);
    int64_t at = 0;
    for (int64_t first = 0; first < width; first += CT_FFT_GROUP)
        for (int64_t k = 0; k < padded; k++, at += 2 * CT_FFT_GROUP)
            for (int lane = 0; lane < CT_FFT_GROUP; lane++)
                put_root(&w, at + lane, k < height && first + lane < width ? k * (first + lane) : 0);
    flush(&w);
}

static void fill_untangling(const ct_fft_plan *plan) {
    root_writer w = {plan->dtype, plan->untangling, 4 * plan->n, 1};
    for (int64_t k = 0; k <= plan->n / 2; k++)
        put_root(&w, 2 * k, 2 * k + plan->n);
    flush(&w);
}

static ct_status fill_convolution(const ct_fft_plan *plan) {
    const int64_t n = plan->n, item = ct_itemsize(plan->dtype);
    const ct_fft_kernels *kernels = CT_CURRENT_TABLE(fft)->fft[plan->dtype];
    root_writer w = {plan->dtype, plan->chirp, 2 * n, 1};
    for (int64_t j = 0, square = 0; j < n; j++) {
        put_root(&w, 2 * j, square);
        square += 2 * j + 1;
        square -= square >= 2 * n ? 2 * n : 0;
    }
    flush(&w);
    char *filter = memset(plan->filter, 0, (size_t)(plan->size * 2 * item));
    for (int part = 0; part < 2; part++) {
        const char *chirp = (const char *)plan->chirp + part * item;
        kernels->copy_reals(filter + part * item, 2, chirp, 2, n, part ? -1 : 1);
        kernels->copy_reals(filter + (2 * plan->size - 2 + part) * item, -2, chirp + 2 * item, 2, n - 1, part ? -1 : 1);
    }
    return ct_transform_filter(plan, filter);
}

// A plan and its tables are one block. With no `block` yet, this only counts its bytes.
static void *take_bytes(ct_fft_plan *plan, char *block, int64_t bytes) {
    plan->bytes += ct_round_up(bytes, CT_CACHE_LINE);
    return block && bytes ? block + plan->bytes - ct_round_up(bytes, CT_CACHE_LINE) : NULL;
}

static void lay_out(ct_fft_plan *plan, char *block, bool untangles) {
    const int64_t pair = 2 * ct_itemsize(plan->dtype);
    const int64_t area = ct_round_up(plan->columns.n, CT_FFT_GROUP) * ct_round_up(plan->rows.n, CT_FFT_GROUP);
    plan->bytes = ct_round_up(sizeof *plan, CT_CACHE_LINE);
    for (int i = 0; i < 2; i++) {
        ct_fft_passes *passes = i ? &plan->rows : &plan->columns;
        passes->slots = take_bytes(plan, block, (passes->n + 1 + 2 * CT_FFT_GROUP) * 2 * (int64_t)sizeof(int32_t));
        passes->twiddles = take_bytes(plan, block, (passes->n + passes->count) * pair);
    }
    plan->cross_twiddles = take_bytes(plan, block, area * pair);
    plan->chirp = take_bytes(plan, block, plan->size > plan->n ? plan->n * pair : 0);
    plan->filter = take_bytes(plan, block, plan->size > plan->n ? plan->size * pair : 0);
    plan->untangling = take_bytes(plan, block, untangles ? (plan->n / 2 + 1) * pair : 0);
}

static ct_status make_plan(ct_fft_plan **made, int64_t key, ct_dtype dtype, int64_t n, bool untangles) {
    ct_fft_plan draft = {.key = key, .dtype = dtype, .n = n};
    draft.size = is_smooth(n, CT_FFT_MAX_RADIX) ? n : convolution_size(n);
    choose_radices(&draft.columns, ct_fft_is_short(&draft) ? n : column_length(draft.size));
    if (!ct_fft_is_short(&draft))
        choose_radices(&draft.rows, draft.size / draft.columns.n);
    lay_out(&draft, NULL, untangles);
    ct_fft_plan *plan = ct_os_alloc(draft.bytes);
    if (!plan)
        return CT_NO_MEMORY;
    *plan = draft;
    lay_out(plan, (char *)plan, untangles);
    fill_passes(&plan->columns, dtype);
    if (!ct_fft_is_short(plan))
        fill_passes(&plan->rows, dtype), fill_cross_twiddles(plan);
    if (untangles)
        fill_untangling(plan);
    const ct_status status = plan->chirp ? fill_convolution(plan) : CT_OK;
    if (status == CT_OK)
        *made = plan;
    else
        ct_os_free(plan);
    return status;
}

// The cache. See Note [Plan cache].

static struct {
    _Atomic(ct_fft_plan *) plan[KEPT_PLANS];
    _Atomic int64_t key[KEPT_PLANS]; // only a hint, since it does not change together with the plan
    _Atomic int64_t bytes;
    atomic_uint victim;
} kept;

static ct_fft_plan *take_out(unsigned place) {
    ct_fft_plan *plan = atomic_exchange(&kept.plan[place], NULL);
    if (plan)
        kept.bytes -= plan->bytes;
    return plan;
}

ct_status ct_take_fft_plan(ct_fft_plan **plan, ct_dtype dtype, int64_t n, bool untangles) {
    if (n > MAX_POINTS)
        return CT_NO_MEMORY;
    const int64_t key = 4 * n + 2 * untangles + (dtype == CT_F64);
    for (unsigned place = 0; place < KEPT_PLANS; place++) {
        if (kept.key[place] == key && (*plan = take_out(place))) {
            if ((*plan)->key == key)
                return CT_OK;
            ct_return_fft_plan(*plan);
        }
    }
    return make_plan(plan, key, dtype, n, untangles);
}

static bool keep(ct_fft_plan *plan) {
    const int64_t key = plan->key, bytes = plan->bytes; // once it is kept, another thread may free it
    if (atomic_fetch_add(&kept.bytes, bytes) + bytes <= KEPT_BYTES) {
        for (unsigned place = 0; place < KEPT_PLANS; place++) {
            if (!kept.plan[place] && atomic_compare_exchange_strong(&kept.plan[place], &(ct_fft_plan *){NULL}, plan)) {
                kept.key[place] = key;
                return true;
            }
        }
    }
    kept.bytes -= bytes;
    return false;
}

void ct_return_fft_plan(ct_fft_plan *plan) {
    for (int evicted = 0; plan->bytes <= KEPT_BYTES && evicted <= KEPT_PLANS; evicted++) {
        if (keep(plan))
            return;
        ct_os_free(take_out(kept.victim++ % KEPT_PLANS));
    }
    ct_os_free(plan);
}

void ct_forget_fft_plans(void) {
    for (unsigned place = 0; place < KEPT_PLANS; place++)
        ct_os_free(take_out(place));
}
