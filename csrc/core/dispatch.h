// How a driver reaches its kernels.
//
// Note [Dispatch]: a family is a folder of ops/. Its .c files are compiled once. A file in its kernels/ is compiled for
// each instruction set and for each element type that the family's table.c lists, and exports one struct of function
// pointers. table.c gathers those into a table for each instruction set. setup.py reads the same lists.
#pragma once

#include "core/dtype.h"

// The builds of the kernels. The scalar target has two, with and without the FMA instruction.
typedef enum { CT_ISA_scalar, CT_ISA_scalar_fma, CT_ISA_avx2, CT_ISA_avx512, CT_ISA_neon, CT_ISA_COUNT } ct_isa;

// That of the calling thread's target.
ct_isa ct_current_isa(void);

// For drivers: CT_CURRENT_TABLE(reduce)->sum[dtype]. The family's kernels.h declares ct_<family>_tables.
#define CT_CURRENT_TABLE(family) (&ct_##family##_tables[ct_current_isa()])

// The index into a table for arithmetic on a compute dtype: bool uses uint8's kernels.
CT_INLINE ct_dtype ct_kernel_dtype(ct_dtype dtype) { return dtype == CT_BOOL ? CT_U8 : dtype; }

// For kernels/<file>.c, which ends with CT_EXPORT_KERNELS(file) = {...};
#define CT_EXPORT_KERNELS(file) const ct_##file##_kernels CT_KERNELS_NAME(file, CT_TARGET, CT_ELEM)
#define CT_KERNELS_NAME(file, isa, elem) CT_KERNELS_NAME_(file, isa, elem)
#define CT_KERNELS_NAME_(file, isa, elem) ct_##file##_##isa##_##elem

// For table.c. `BUILDS(X)` is X(file, elem) for each compilation. setup.py defines CT_BUILT_ISAS(X, ...), which is
// X(isa, ...) for each instruction set that it compiles for.
#define CT_DEFINE_TABLES(family, BUILDS) \
    BUILDS(CT_DECLARE_BUILD_) \
    const ct_##family##_table ct_##family##_tables[CT_ISA_COUNT] = {BUILDS(CT_ENTER_BUILD_)}

#define CT_DECLARE_BUILD_(file, elem) CT_BUILT_ISAS(CT_DECLARE_KERNELS_, file, elem)
#define CT_DECLARE_KERNELS_(isa, file, elem) extern const ct_##file##_kernels CT_KERNELS_NAME(file, isa, elem);
#define CT_ENTER_BUILD_(file, elem) CT_BUILT_ISAS(CT_ENTER_KERNELS_, file, elem)
#define CT_ENTER_KERNELS_(isa, file, elem) [CT_ISA_##isa].file[CT_DTYPE_##elem] = &CT_KERNELS_NAME(file, isa, elem),

#define CT_DTYPE_truth CT_BOOL
#define CT_DTYPE_u8 CT_U8
#define CT_DTYPE_i16 CT_I16
#define CT_DTYPE_i32 CT_I32
#define CT_DTYPE_i64 CT_I64
#define CT_DTYPE_f32 CT_F32
#define CT_DTYPE_f64 CT_F64
