// A floating vec's lanes in float64, which is what long sums accumulate in.
#pragma once

#include "simd/simd.h"

#define EACH_PART(p) \
    UNROLLED \
    for (int p = 0; p < WIDE_PARTS; p++)

typedef struct {
    dvec part[WIDE_PARTS];
} wide_vec;

CT_INLINE wide_vec w_from(vec v) {
    wide_vec w;
    v_widen(v, w.part);
    return w;
}

CT_INLINE vec w_narrow(wide_vec w) { return v_narrow(w.part); }

CT_INLINE wide_vec w_load_elements(const elem *from) {
    wide_vec w;
    v_load_widened(from, w.part);
    return w;
}

CT_INLINE wide_vec w_add(wide_vec a, wide_vec b) {
    EACH_PART(p)
    a.part[p] += b.part[p];
    return a;
}

CT_INLINE wide_vec w_select(mask m, wide_vec a, wide_vec b) {
#if VEC_BYTES
    wide_vec flags = w_from(v_select(m, v_splat(1), v_zero()));
    EACH_PART(p) {
        __auto_type bits = flags.part[p] != 0;
        a.part[p] = (dvec)(((__typeof__(bits))a.part[p] & bits) | ((__typeof__(bits))b.part[p] & ~bits));
    }
    return a;
#else
    return m ? a : b;
#endif
}

CT_INLINE wide_vec w_load(const double *from) {
    wide_vec w;
    EACH_PART(p)
    w.part[p] = d_load(from + p * DLANES);
    return w;
}

CT_INLINE void w_store(double *to, wide_vec w) {
    EACH_PART(p)
    d_store(to + p * DLANES, w.part[p]);
}
