// The element type of this compilation of a kernel file, chosen by -DCT_ELEM.
#pragma once

#include <float.h>

#include "core/dtype.h"

#define CT_JOIN_(a, b) a##_##b
#define CT_JOIN(a, b) CT_JOIN_(a, b)

#define CT_ELEM_ID_u8 1
#define CT_ELEM_ID_i16 2
#define CT_ELEM_ID_i32 3
#define CT_ELEM_ID_i64 4
#define CT_ELEM_ID_f32 5
#define CT_ELEM_ID_f64 6
#define ELEM_ID CT_JOIN(CT_ELEM_ID, CT_ELEM)
#define ELEM_IS(type) (ELEM_ID == CT_ELEM_ID_##type)
#define ELEM_IS_FLOAT (ELEM_ID >= CT_ELEM_ID_f32)

#if ELEM_IS(u8)
typedef uint8_t elem;
#define ELEM_DTYPE CT_U8
#define ELEM_BITS 8
#elif ELEM_IS(i16)
typedef int16_t elem;
#define ELEM_DTYPE CT_I16
#define ELEM_BITS 16
#elif ELEM_IS(i32)
typedef int32_t elem;
#define ELEM_DTYPE CT_I32
#define ELEM_BITS 32
#elif ELEM_IS(i64)
typedef int64_t elem;
#define ELEM_DTYPE CT_I64
#define ELEM_BITS 64
#elif ELEM_IS(f32)
typedef float elem;
#define ELEM_DTYPE CT_F32
#define ELEM_BITS 32
#elif ELEM_IS(f64)
typedef double elem;
#define ELEM_DTYPE CT_F64
#define ELEM_BITS 64
#else
#error "compile kernels with -DCT_ELEM=u8, i16, i32, i64, f32 or f64"
#endif

#define CT_SIZED_(prefix, bits, suffix) prefix##bits##suffix
#define CT_SIZED(prefix, bits, suffix) CT_SIZED_(prefix, bits, suffix)

typedef CT_SIZED(int, ELEM_BITS, _t) ielem;
typedef CT_SIZED(uint, ELEM_BITS, _t) uelem;

#define ELEM_SIZE ((int64_t)sizeof(elem))
#define SIGN_BIT CT_SIZED(INT, ELEM_BITS, _MIN)

// `wide` is what long sums and products accumulate in. BY_PRECISION picks between float32's and float64's variant.
#if ELEM_IS_FLOAT
typedef double wide;
#if ELEM_IS(f32)
#define BY_PRECISION(f32, f64) f32
#else
#define BY_PRECISION(f32, f64) f64
#endif
#define LIBM(name) BY_PRECISION(__builtin_##name##f, __builtin_##name)
#else
typedef int64_t wide;
#endif
