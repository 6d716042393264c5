// The kernels of the Fourier transforms. Complex arrays are pairs of reals. See Note [Fourier order].
#pragma once

#include "core/dispatch.h"
#include "ops/fft/plan.h"

typedef enum { CT_FFT_COMPLEX, CT_FFT_FROM_REAL, CT_FFT_TO_REAL } ct_fft_kind;

typedef struct {
    const ct_fft_plan *plan;
    ct_fft_kind kind;
    bool inverse;
    int64_t length; // of the signal, in its own numbers
    double scale, edge_scale;
} ct_fft_task;

// Up to a group of lines. Real number r of a line lies r / 2 * step + r % 2 * gap elements from its start.
typedef struct {
    int count;
    int64_t step, gap;
    int64_t spacing; // in elements, if the lines are evenly spaced; or else 0
    char *start[CT_FFT_GROUP];
} ct_fft_lines;

// One long transform of plan->size points. `out` may be `in`. `middle` has ct_fft_middle_bytes, and is aligned.
typedef struct {
    const ct_fft_plan *plan;
    void *out, *middle;
    const void *in;
    bool inverse;
    double scale;
} ct_fft_matrix;

// The bytes of an aligned work array for `n` points, on any target.
CT_INLINE int64_t ct_fft_work_bytes(int64_t n) { return ct_fft_points(n) * 2 * CT_CACHE_LINE; }

CT_INLINE int64_t ct_fft_middle_bytes(const ct_fft_plan *plan) {
    return ct_round_up(plan->columns.n, CT_FFT_GROUP) * ct_fft_points(plan->rows.n) * 2 * ct_itemsize(plan->dtype);
}

typedef struct {
    void (*short_signals)(const ct_fft_task *task, const ct_fft_lines *out, const ct_fft_lines *in, void *work);
    // The two halves of a long transform, each for one group of columns or of rows.
    void (*columns)(const ct_fft_matrix *matrix, int64_t group, void *work);
    void (*rows)(const ct_fft_matrix *matrix, int64_t group);
    // Turns the spectrum of a packed real signal into its own, or back, as the task's kind says. `out` may be `in`.
    void (*untangle)(const ct_fft_task *task, void *out, const void *in);
    // out = scale * a * b, or that with the conjugate of b, for `count` complex numbers.
    void (*multiply)(void *out, const void *a, const void *b, int64_t count, bool conjugates, double scale);
    // out = scale * in, for `count` real numbers that are so many elements apart.
    void (*copy_reals)(void *out, int64_t out_step, const void *in, int64_t in_step, int64_t count, double scale);
    void (*copy_lines)(const ct_fft_lines *out, const ct_fft_lines *in, int64_t reals);
    // Writes the bins after n / 2 of each real signal's spectrum: the conjugates of those before.
    void (*complete)(const ct_fft_lines *spectra, int64_t n);
    // exp(-2 pi i k / n) for whole numbers 0 <= k < n. Only float64 has it. The arrays hold whole groups.
    void (*roots)(double *re, double *im, const double *k, int64_t count, double n);
} ct_fft_kernels;

typedef struct {
    const ct_fft_kernels *fft[CT_DTYPE_COUNT];
} ct_fft_table;

extern const ct_fft_table ct_fft_tables[CT_ISA_COUNT];
