// The compilations of this family's kernels, and the table of ops. See Note [Dispatch] and Note [Op table].
#include "ops/map/kernels/activation_ops.h"
#include "ops/map/kernels/exponential_ops.h"
#include "ops/map/kernels/keyed_draws_ops.h"
#include "ops/map/kernels/pointwise_ops.h"
#include "ops/map/kernels/special_ops.h"
#include "ops/map/kernels/statistical_ops.h"
#include "ops/map/kernels/trigonometric_ops.h"

typedef struct {
    const ct_pointwise_kernels *pointwise[CT_DTYPE_COUNT];
    const ct_keyed_draws_kernels *keyed_draws[CT_DTYPE_COUNT];
    const ct_exponential_kernels *exponential[CT_DTYPE_COUNT];
    const ct_trigonometric_kernels *trigonometric[CT_DTYPE_COUNT];
    const ct_activation_kernels *activation[CT_DTYPE_COUNT];
    const ct_special_kernels *special[CT_DTYPE_COUNT];
    const ct_statistical_kernels *statistical[CT_DTYPE_COUNT];
} ct_map_table;

// `truth` is no compilation of its own: that of u8 exports it. See Note [True bytes].
// clang-format off
#define BUILDS(X) \
    X(pointwise, u8) X(pointwise, i32) X(pointwise, i64) X(pointwise, f32) X(pointwise, f64) X(pointwise, truth) \
    X(keyed_draws, f64) \
    X(exponential, f32) X(exponential, f64) \
    X(trigonometric, f32) X(trigonometric, f64) \
    X(activation, f32) X(activation, f64) \
    X(special, f32) X(special, f64) \
    X(statistical, f32) X(statistical, f64)
// clang-format on

CT_DEFINE_TABLES(map, BUILDS);

#define INFO(name, inputs, kind, cost) {#name, inputs, CT_##kind, cost},
const ct_op_info ct_ops[] = {CT_POINTWISE_OPS(INFO) CT_KEYED_DRAWS_OPS(INFO) CT_EXPONENTIAL_OPS(
    INFO) CT_TRIGONOMETRIC_OPS(INFO) CT_ACTIVATION_OPS(INFO) CT_SPECIAL_OPS(INFO) CT_STATISTICAL_OPS(INFO)};
const int ct_op_count = sizeof ct_ops / sizeof *ct_ops;

// These are in the first list, where a row's place is also its op.
const ct_common_op_codes ct_common_ops = {
    .add = CT_ROW_add,
    .sub = CT_ROW_sub,
    .mul = CT_ROW_mul,
    .minimum = CT_ROW_minimum,
    .maximum = CT_ROW_maximum,
    .finite_or = CT_ROW_finite_or,
    .grad_mul = CT_ROW_grad_mul,
    .sub_square = CT_ROW_sub_square,
};

ct_map_kernel ct_find_map_kernel(int op, ct_dtype dtype) {
    const ct_map_table *table = CT_CURRENT_TABLE(map);
    if (op < CT_ROWS_OF_pointwise) {
        ct_map_kernel own = table->pointwise[dtype]->op[op];
        return own ? own : table->pointwise[ct_kernel_dtype(dtype)]->op[op];
    }
    if (!ct_is_float(dtype))
        return NULL;
    if ((op -= CT_ROWS_OF_pointwise) < CT_ROWS_OF_keyed_draws)
        return dtype == CT_F64 ? table->keyed_draws[dtype]->op[op] : NULL;
    if ((op -= CT_ROWS_OF_keyed_draws) < CT_ROWS_OF_exponential)
        return table->exponential[dtype]->op[op];
    if ((op -= CT_ROWS_OF_exponential) < CT_ROWS_OF_trigonometric)
        return table->trigonometric[dtype]->op[op];
    if ((op -= CT_ROWS_OF_trigonometric) < CT_ROWS_OF_activation)
        return table->activation[dtype]->op[op];
    if ((op -= CT_ROWS_OF_activation) < CT_ROWS_OF_special)
        return table->special[dtype]->op[op];
    return table->statistical[dtype]->op[op - CT_ROWS_OF_special];
}
