// The special functions that are computed in float64 alone. The float32 kernels widen their operands, call the formulas
// that this file's float64 compilation exports, and round once. So there is one copy of each for a target.
#include "ops/map/kernels/map_loop.h"
#include "ops/map/kernels/statistical_ops.h"

#define IN_FLOAT64(name) CT_JOIN(ct_float64_##name, CT_TARGET)
#define DECLARE(name, inputs, kind, cost) __attribute__((noinline)) dvec IN_FLOAT64(name)(dvec a, dvec b);
CT_STATISTICAL_OPS(DECLARE)

#if ELEM_IS(f64)
#include "math/bessel.h"
#include "math/incomplete_gamma.h"
#include "math/normal.h"
#include "math/zeta.h"

#define OPERANDS_1 (a)
#define OPERANDS_2 (a, b)
#define CALL(formula, operands) formula operands
#define DEFINE(name, inputs, kind, cost) \
    dvec IN_FLOAT64(name)(dvec a, __attribute__((unused)) dvec b) { return CALL(v_##name, OPERANDS_##inputs); }
CT_STATISTICAL_OPS(DEFINE)
#endif

typedef dvec (*formula)(dvec, dvec);

CT_INLINE vec widely(formula f, vec a, vec b) {
    dvec first[WIDE_PARTS], second[WIDE_PARTS];
    v_widen(a, first);
    v_widen(b, second);
    UNROLLED
    for (int part = 0; part < WIDE_PARTS; part++)
        first[part] = f(first[part], second[part]);
    return v_narrow(first);
}

CT_INLINE vec load_input(const ct_map_args *args, int input, int64_t row, int64_t at, int64_t n) {
    const elem *start = (const elem *)(args->in[input].data + row * args->in[input].step);
    return args->in[input].splat ? v_splat(*start) : v_load_n(start + at, n);
}

// The formulas are too slow for memory to matter, so all share this plain loop. `last` is the last input.
__attribute__((noinline)) static void map_formula(const ct_map_args *args, formula f, int last) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t at = 0; at < args->width; at += LANES) {
            const int64_t n = args->width - at;
            vec result = widely(f, load_input(args, 0, row, at, n), load_input(args, last, row, at, n));
            v_store_n((elem *)(args->out.data + row * args->out.step) + at, result, n);
        }
}

#define KERNEL(name, inputs, kind, cost) \
    static void name##_kernel(const ct_map_args *args) { map_formula(args, IN_FLOAT64(name), inputs - 1); }
CT_STATISTICAL_OPS(KERNEL)
CT_EXPORT_KERNELS(statistical) = {{CT_STATISTICAL_OPS(MAP_ENTRY)}};
