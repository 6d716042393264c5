// Gathers the kernel families of one target.
#include "kernels/kernels.h"

#define DECLARE(family, type) extern const ct_##family##_kernels CT_KERNELS_NAME(family, CT_TARGET, type);
CT_KERNEL_BUILDS(DECLARE)
DECLARE(pointwise, truth) // see Note [True bytes]

enum {
    DTYPE_truth = CT_BOOL,
    DTYPE_u8 = CT_U8,
    DTYPE_i16 = CT_I16,
    DTYPE_i32 = CT_I32,
    DTYPE_i64 = CT_I64,
    DTYPE_f32 = CT_F32,
    DTYPE_f64 = CT_F64
};

#define ENTRY(family, type) .family[DTYPE_##type] = &CT_KERNELS_NAME(family, CT_TARGET, type),
#define TABLE_NAME_(target) ct_kernels_##target
#define TABLE_NAME(target) TABLE_NAME_(target)
const ct_kernels TABLE_NAME(CT_TARGET) = {CT_KERNEL_BUILDS(ENTRY) ENTRY(pointwise, truth)};
