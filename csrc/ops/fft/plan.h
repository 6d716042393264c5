// What a transform of one length does, and its tables. Nothing in a plan depends on the target.
//
// Note [Fourier order]: the arithmetic follows from the length alone.
//   - A real signal of even length is read as half as many complex numbers, whose spectrum is then untangled. One of
//     odd length gets zeros as its imaginary parts. Two signals never share a transform.
//   - A short transform, of at most CT_FFT_SHORT points, is a list of passes in place (Cooley and Tukey's, by
//     decimation in time). Each lane of a vector holds another signal.
//   - A long one sees its signal as a matrix. It transforms the columns, multiplies by twiddles, and transforms the
//   rows
//     (the four-step method). Each lane holds another column, or row, and runs the same passes.
//   - A length with a prime factor above CT_FFT_MAX_RADIX becomes a convolution with a chirp, by two long transforms of
//     a length with small factors (Bluestein's method).
//   - An inverse transform is the forward one with the real and imaginary parts swapped, before and after.
//   - The input is scaled, not the result, so that the sums of a mean do not overflow.
#pragma once

#include "core/dtype.h"

enum {
    CT_FFT_SHORT = 256,
    CT_FFT_MAX_RADIX = 127,
    CT_FFT_GROUP = 16, // lines that are taken together; every target's number of lanes divides it
    CT_FFT_MAX_PASSES = 32,
};

// A transform of `n` points in the lanes. Its work array has two vectors for each of ct_fft_points(n) points.
typedef struct {
    int64_t n;
    int count, radix[CT_FFT_MAX_PASSES];
    // Where each real number of the input goes in the work array. Point n stays where it is, and the next two groups
    // of points all go to point n + 1, so whole vectors can be read without a test.
    int32_t *slots;
    // For each pass, the `radix` roots of unity, and then radix - 1 twiddles for each point of its span but the first.
    void *twiddles;
} ct_fft_passes;

CT_INLINE int64_t ct_fft_points(int64_t n) { return n + CT_FFT_GROUP + 2; }

typedef struct {
    int64_t key, bytes;
    ct_dtype dtype;
    int64_t n;                   // complex points
    int64_t size;                // n, or the length of the convolution
    ct_fft_passes columns, rows; // a short transform has only `columns`
    // For each group of columns and each of their bins, a group of real parts and then one of imaginary parts.
    void *cross_twiddles;
    void *chirp, *filter; // of a convolution: exp(-i pi j^2 / n), and the spectrum of its conjugate over `size`
    void *untangling;     // of an even real length: -i exp(-i pi k / n), for k up to n / 2
} ct_fft_plan;

CT_INLINE bool ct_fft_is_short(const ct_fft_plan *plan) { return plan->size <= CT_FFT_SHORT; }

// Note [Plan cache]: a caller takes a plan out of the cache, or makes one, and owns it until it gives it back. So there
// is no lock, which a fork or a signal handler could find held. `untangles` asks for the table of that name.
ct_status ct_take_fft_plan(ct_fft_plan **plan, ct_dtype dtype, int64_t n, bool untangles);
void ct_return_fft_plan(ct_fft_plan *plan);
