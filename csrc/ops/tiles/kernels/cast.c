// Casts between every pair of dtypes, in plain loops that the compiler vectorises where the target allows.
#include "core/convert.h"
#include "ops/tiles/kernels.h"
#include "simd/simd.h"

CT_INLINE void cast_run(char *restrict out, ct_dtype to, const char *restrict in, ct_dtype from, int64_t width) {
    for (int64_t i = 0; i < width; i++)
        ct_convert(out + i * ct_itemsize(to), to, in + i * ct_itemsize(from), from);
}

// The hardware fetches a line for a store only when that comes, so the output is prefetched.
CT_INLINE void cast_row(char *out, ct_dtype to, const char *in, ct_dtype from, int64_t width) {
    enum { RUN = 64, AHEAD = 1024 };
    for (; LANES > 1 && width >= RUN; width -= RUN, out += RUN * ct_itemsize(to), in += RUN * ct_itemsize(from)) {
        UNROLLED
        for (int line = 0; line < RUN * ct_itemsize(to); line += CT_CACHE_LINE)
            prefetch(out, AHEAD + line);
        cast_run(out, to, in, from, RUN);
    }
    cast_run(out, to, in, from, width);
}

CT_INLINE void cast_tile(const ct_map_args *args, ct_dtype to, ct_dtype from) {
    for (int64_t r = 0; r < args->rows; r++) {
        char *out = args->out.data + r * args->out.step;
        const char *in = args->in[0].data + r * args->in[0].step;
        if (to == from)
            memmove(out, in, (size_t)(args->width * ct_itemsize(to)));
        else
            cast_row(out, to, in, from, args->width);
    }
}

// clang-format off
#define FROM_EACH(X, to) X(to, BOOL) X(to, U8) X(to, I8) X(to, I16) X(to, I32) X(to, I64) \
    X(to, F16) X(to, BF16) X(to, F32) X(to, F64) X(to, U16) X(to, U32) X(to, U64)
#define PAIRS(X) FROM_EACH(X, BOOL) FROM_EACH(X, U8) FROM_EACH(X, I8) FROM_EACH(X, I16) FROM_EACH(X, I32) \
    FROM_EACH(X, I64) FROM_EACH(X, F16) FROM_EACH(X, BF16) FROM_EACH(X, F32) FROM_EACH(X, F64) \
    FROM_EACH(X, U16) FROM_EACH(X, U32) FROM_EACH(X, U64)
// clang-format on

#define KERNEL(to, from) \
    static void to##_from_##from(const ct_map_args *args) { cast_tile(args, CT_##to, CT_##from); }
#define ENTRY(to, from) [CT_##to][CT_##from] = to##_from_##from,

PAIRS(KERNEL)
CT_EXPORT_KERNELS(cast) = {{PAIRS(ENTRY)}};
