// The table of scan kernels. Integers of every width are scanned as int64.
#include "ops/scan/kernels/scan_plain.h"
#if ELEM_IS_FLOAT
#include "ops/scan/kernels/scan_log.h"
#include "ops/scan/kernels/scan_sum.h"
#endif

// Each kernel works on a copy of its arguments, which no store can alias.
#define KERNELS(name, family, op) \
    static void name##_rows(const ct_scan_args *args) { \
        const ct_scan_args copy = *args; \
        family##_rows(op, &copy); \
    } \
    static void name##_columns(const ct_scan_args *args) { \
        const ct_scan_args copy = *args; \
        family##_columns(op, &copy); \
    }

KERNELS(cumprod, plain, CT_CUMPROD)
KERNELS(cummax, plain, CT_CUMMAX)
KERNELS(cummin, plain, CT_CUMMIN)
#if ELEM_IS_FLOAT
KERNELS(repeat_leaders, plain, CT_REPEAT_LEADERS)
KERNELS(sum_to_leaders, plain, CT_SUM_TO_LEADERS)
KERNELS(logcumsumexp, softmax, CT_LOGCUMSUMEXP)
KERNELS(average, softmax, CT_SOFTMAX_AVERAGE)
KERNELS(prepare, softmax, CT_SOFTMAX_PREPARE)
KERNELS(spread, softmax, CT_SOFTMAX_SPREAD)
#else
KERNELS(cumsum, plain, CT_CUMSUM)
#endif
#if ELEM_IS(f64)
KERNELS(times_prefix, plain, CT_TIMES_PREFIX)
KERNELS(inclusive, plain, CT_RECUR_INCLUSIVE)
KERNELS(exclusive, plain, CT_RECUR_EXCLUSIVE)
#endif

// Without vectors, transposing gains nothing.
#define PAIR(name, transposes_up_to, cost) {name##_rows, name##_columns, LANES > 1 ? (transposes_up_to) : 0, cost}
#define ALWAYS INT64_MAX

CT_EXPORT_KERNELS(scan) = {{
    [CT_CUMSUM] = PAIR(cumsum, ELEM_IS_FLOAT ? 15 : 3, 3),
    [CT_CUMPROD] = PAIR(cumprod, ELEM_IS_FLOAT ? ALWAYS : 3, 4),
    [CT_CUMMAX] = PAIR(cummax, 16, 6),
    [CT_CUMMIN] = PAIR(cummin, 16, 6),
#if ELEM_IS_FLOAT
    [CT_REPEAT_LEADERS] = PAIR(repeat_leaders, 16, 6),
    [CT_SUM_TO_LEADERS] = PAIR(sum_to_leaders, 16, 6),
    [CT_LOGCUMSUMEXP] = PAIR(logcumsumexp, 256, 16),
    [CT_SOFTMAX_AVERAGE] = PAIR(average, 256, 16),
    [CT_SOFTMAX_PREPARE] = PAIR(prepare, 256, 16),
    [CT_SOFTMAX_SPREAD] = PAIR(spread, 256, 12),
#endif
#if ELEM_IS(f64)
    [CT_TIMES_PREFIX] = PAIR(times_prefix, ALWAYS, 8),
    [CT_RECUR_INCLUSIVE] = PAIR(inclusive, ALWAYS, 8),
    [CT_RECUR_EXCLUSIVE] = PAIR(exclusive, ALWAYS, 8),
#endif
}};
