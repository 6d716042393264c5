// Short transforms, the halves of long ones, and the steps around them. See Note [Fourier order].
#include "ops/fft/kernels/lanes.h"

// With the twiddle t, turns bins k and n - k of a real signal that was read as complex numbers into twice its own. With
// the conjugate of t it turns them back.
CT_INLINE void untangle_pair(cvec *low, cvec *high, cvec t) {
    const cvec sum = {low->re + high->re, low->im - high->im};
    const cvec turned = c_mul((cvec){low->re - high->re, low->im + high->im}, t);
    *low = c_add(sum, turned);
    *high = (cvec){sum.re - turned.re, turned.im - sum.im};
}

CT_INLINE cvec times_parts(cvec z, elem re, elem im) { return (cvec){z.re * re, z.im * im}; }

// A real transform in the other direction has the conjugate spectrum: this is the factor of its imaginary parts.
CT_INLINE elem spectrum_sign(const ct_fft_task *task) {
    return task->inverse == (task->kind == CT_FFT_TO_REAL) ? 1 : -1;
}

static void untangle_lanes(const ct_fft_task *task, cvec *work) {
    const int64_t n = task->plan->n;
    const elem *twiddles = task->plan->untangling, sign = spectrum_sign(task), edge = (elem)(2 * task->edge_scale);
    const cvec first = c_get(work);
    c_set(&work[0], (cvec){(first.re + first.im) * edge, v_zero()});
    c_set(&work[n], (cvec){(first.re - first.im) * edge, v_zero()});
    for (int64_t k = 1; k <= n / 2; k++) {
        cvec low = c_get(&work[k]), high = c_get(&work[n - k]);
        untangle_pair(&low, &high, c_splat(twiddles + 2 * k));
        c_set(&work[k], times_parts(low, 1, sign)), c_set(&work[n - k], times_parts(high, 1, sign));
    }
}

// The bins lie where the passes expect them. Their parts are swapped here, for an inverse transform.
static void tangle_lanes(const ct_fft_task *task, cvec *work) {
    const int64_t n = task->plan->n;
    const int32_t *slots = task->plan->columns.slots;
    const elem *twiddles = task->plan->untangling, sign = spectrum_sign(task), edge = (elem)task->edge_scale;
    const vec first = work[0].re * edge, last = work[n].re * edge;
    c_set(work, (cvec){first - last, first + last});
    for (int64_t k = 1; k <= n / 2; k++) {
        cvec *a = &work[slots[2 * k] / 2], *b = &work[slots[2 * (n - k)] / 2];
        cvec low = times_parts(c_get(a), 1, sign), high = times_parts(c_get(b), 1, sign);
        untangle_pair(&low, &high, times_parts(c_splat(twiddles + 2 * k), 1, -1));
        c_set(a, (cvec){low.im, low.re}), c_set(b, (cvec){high.im, high.re});
    }
}

// Completes the spectrum of an odd real signal.
static void mirror_lanes(const ct_fft_task *task, vec *work, int swap) {
    const int64_t n = task->plan->n;
    const int32_t *slots = task->plan->columns.slots;
    work[swap] *= (elem)task->edge_scale, work[1 - swap] = v_zero();
    for (int64_t k = 1; k <= n / 2; k++) {
        work[slots[2 * (n - k)] + swap] = work[slots[2 * k] + swap];
        work[slots[2 * (n - k)] + 1 - swap] = -work[slots[2 * k] + 1 - swap];
    }
}

static void short_signals(const ct_fft_task *task, const ct_fft_lines *out, const ct_fft_lines *in, void *memory) {
    const ct_fft_passes *passes = &task->plan->columns;
    const int64_t n = passes->n, length = task->length, spectrum = 2 * (length / 2 + 1);
    const bool from_real = task->kind == CT_FFT_FROM_REAL, to_real = task->kind == CT_FFT_TO_REAL, packed = length > n;
    const int swap = packed ? 0 : task->inverse;
    const elem scale = (elem)(from_real && packed ? task->scale / 2 : task->scale);
    const placement to = {memory, passes->slots, from_real && !packed ? 2 : 1, swap, scale};
    vec *work = memory;
    for (int first = 0; first < in->count; first += LANES) {
        for (int64_t j = 0; to.spread == 2 && j < n; j++)
            work[2 * j + 1 - swap] = v_zero();
        load_lines(&to, in, first, 0, from_real ? length : to_real ? spectrum : 2 * n);
        if (to_real && packed)
            tangle_lanes(task, memory);
        else if (to_real)
            mirror_lanes(task, work, swap);
        run_passes(passes, memory);
        if (from_real && packed)
            untangle_lanes(task, memory);
        else if (from_real)
            work[swap] *= (elem)task->edge_scale, work[1 - swap] = v_zero();
        if (to_real)
            store_lines(out, first, 0, length, work, packed ? 1 : 2, packed || swap);
        else
            store_lines(out, first, 0, from_real ? spectrum : 2 * n, work, 1, swap);
    }
}

// `middle` has a work array for each LANES rows. This fills in one part of LANES of its points, with twiddles.
CT_INLINE void cross_over(vec *row_work, const int32_t *slots, const cvec *bins, const elem *twiddles, int part) {
    vec v[LANES];
    UNROLLED
    for (int i = 0; i < LANES; i++) {
        const elem *t = twiddles + 2 * CT_FFT_GROUP * i;
        const cvec z = c_mul(c_get(&bins[i]), (cvec){v_load(t), v_load(t + CT_FFT_GROUP)});
        v[i] = part ? z.im : z.re;
    }
    transpose(v);
    UNROLLED
    for (int i = 0; i < LANES; i++)
        row_work[slots[2 * i] + part] = v[i];
}

static void columns(const ct_fft_matrix *matrix, int64_t group, void *memory) {
    const ct_fft_plan *plan = matrix->plan;
    const int64_t height = plan->columns.n, width = plan->rows.n, points = ct_fft_points(width);
    const int64_t begin = group * CT_FFT_GROUP, end = ct_min(begin + CT_FFT_GROUP, width);
    const placement to = {memory, plan->columns.slots, 1, matrix->inverse, (elem)matrix->scale};
    const elem *twiddles = (const elem *)plan->cross_twiddles + 2 * begin * ct_round_up(height, CT_FFT_GROUP);
    cvec *work = memory;
    for (int64_t j = begin; j < end; j += LANES, twiddles += LANES) {
        load_columns(&to, (const elem *)matrix->in + 2 * j, 2 * width, (int)ct_min(LANES, end - j), height);
        run_passes(&plan->columns, work);
        vec *row_work = matrix->middle;
        for (int64_t k = 0; k < height; k += LANES, row_work += 2 * points) {
            cross_over(row_work, plan->rows.slots + 2 * j, work + k, twiddles + 2 * CT_FFT_GROUP * k, 0);
            cross_over(row_work, plan->rows.slots + 2 * j, work + k, twiddles + 2 * CT_FFT_GROUP * k, 1);
        }
    }
}

static void rows(const ct_fft_matrix *matrix, int64_t group) {
    const ct_fft_plan *plan = matrix->plan;
    const int64_t height = plan->columns.n, width = plan->rows.n;
    const int64_t begin = group * CT_FFT_GROUP, end = ct_min(begin + CT_FFT_GROUP, height);
    for (int64_t k = begin; k < end; k += LANES) {
        cvec *work = (cvec *)matrix->middle + k / LANES * ct_fft_points(width);
        run_passes(&plan->rows, work);
        store_columns((elem *)matrix->out + 2 * k, 2 * height, (int)ct_min(LANES, end - k), width, (vec *)work,
                      matrix->inverse);
    }
}

typedef struct {
    elem *out;
    const elem *in, *twiddles;
    int64_t n;
    elem scale, in_sign, twiddle_sign, out_sign;
} untangling;

// Takes `count` bins from k on, and their mirror images. `count` is 1 or LANES.
CT_INLINE void untangle_bins(untangling u, int64_t k, int count) {
    const int64_t image = u.n - k - (count - 1);
    cvec low = times_parts(load_pairs(u.in + 2 * k, count), u.scale, u.scale * u.in_sign);
    cvec high = times_parts(load_pairs(u.in + 2 * image, count), u.scale, u.scale * u.in_sign);
    high = count > 1 ? reversed(high) : high;
    untangle_pair(&low, &high, times_parts(load_pairs(u.twiddles + 2 * k, count), 1, u.twiddle_sign));
    store_pairs(u.out + 2 * k, times_parts(low, 1, u.out_sign), count);
    store_pairs(u.out + 2 * image, times_parts(count > 1 ? reversed(high) : high, 1, u.out_sign), count);
}

static void untangle(const ct_fft_task *task, void *out, const void *in) {
    const int64_t n = task->plan->n;
    const elem sign = spectrum_sign(task), edge = (elem)task->edge_scale;
    untangling u = {out, in, task->plan->untangling, n, 1, 1, 1, sign};
    if (task->kind == CT_FFT_TO_REAL) {
        u.scale = (elem)task->scale, u.in_sign = sign, u.twiddle_sign = -1, u.out_sign = 1;
        const elem first = u.in[0] * u.scale * edge, last = u.in[2 * n] * u.scale * edge;
        u.out[0] = first + last, u.out[1] = first - last;
    } else {
        const elem re = u.in[0], im = u.in[1];
        u.out[0] = (re + im) * (2 * edge), u.out[2 * n] = (re - im) * (2 * edge);
        u.out[1] = u.out[2 * n + 1] = 0;
    }
    int64_t k = 1;
    for (; LANES > 1 && k + LANES - 1 <= n / 2; k += LANES)
        untangle_bins(u, k, LANES);
    for (; k <= n / 2; k++)
        untangle_bins(u, k, 1);
}

CT_INLINE void multiply_some(elem *out, const elem *a, const elem *b, elem sign, elem scale, int64_t at, int64_t n) {
    const cvec factor = times_parts(load_pairs(b + 2 * at, n), 1, sign);
    store_pairs(out + 2 * at, c_mul(c_scale(load_pairs(a + 2 * at, n), scale), factor), n);
}

static void multiply(void *out, const void *a, const void *b, int64_t count, bool conjugates, double scale) {
    FOR_EACH_VECTOR(count, multiply_some, out, a, b, conjugates ? -1 : 1, (elem)scale);
}

static void copy_reals(void *out, int64_t out_step, const void *in, int64_t in_step, int64_t count, double scale) {
    for (int64_t i = 0; i < count; i++)
        ((elem *)out)[i * out_step] = ((const elem *)in)[i * in_step] * (elem)scale;
}

// 0 - x, unlike -x, gives no negative zero.
static void complete(const ct_fft_lines *spectra, int64_t n) {
    const int64_t step = spectra->step, gap = spectra->gap, last = (n - 1) / 2;
    const int64_t vectored = are_rows(spectra) ? last / LANES * LANES : 0;
    for (int i = 0; i < spectra->count; i++) {
        elem *bins = (elem *)spectra->start[i];
        for (int64_t k = 1; k <= vectored; k += LANES) {
            const cvec z = reversed(load_pairs(bins + 2 * k, LANES));
            store_pairs(bins + 2 * (n - k - (LANES - 1)), (cvec){z.re, 0 - z.im}, LANES);
        }
    }
    for (int64_t k = vectored + 1; k <= last; k++) {
        for (int i = 0; i < spectra->count; i++) {
            elem *bins = (elem *)spectra->start[i];
            bins[(n - k) * step] = bins[k * step], bins[(n - k) * step + gap] = 0 - bins[k * step + gap];
        }
    }
}

#if ELEM_IS(f64)
#include "math/circular.h"

// Whole quarter turns are taken off exactly, so the angle that is left has one rounding, whatever k is.
static void roots(double *re, double *im, const double *k, int64_t count, double n) {
    const double step = HALF_PI / n, step_low = (__builtin_fma(-step, n, HALF_PI) + HALF_PI_LOW) / n;
    for (int64_t i = 0; i < count; i += LANES) {
        const vec fourfold = 4 * v_load(k + i), shifted = fourfold / n + ROUNDING_SHIFT;
        const vec rest = fourfold - (shifted - ROUNDING_SHIFT) * n, angle = v_fma(rest, v_splat(step), rest * step_low);
        v_store(re + i, sine_of_reduced((uvec)v_bits(shifted) + 1, angle));
        v_store(im + i, sine_of_reduced((uvec)v_bits(shifted) + 2, angle));
    }
}
#else
#define roots NULL
#endif

CT_EXPORT_KERNELS(fft) = {short_signals, columns, rows, untangle, multiply, copy_reals, copy_lines, complete, roots};
