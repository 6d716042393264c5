// Conversion of one element between any two real dtypes. Branch-free, so that loops over it vectorise.
#pragma once

#include <string.h>

#include "core/dtype.h"

CT_INLINE uint32_t ct_float_bits(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

CT_INLINE float ct_bits_float(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

CT_INLINE float ct_from_f16(uint16_t half) {
    uint32_t magnitude = half & 0x7fffu;
    uint32_t rebiased = (magnitude << 13) + ((magnitude >= 0x7c00 ? 255u - 31 : 127u - 15) << 23);
    uint32_t subnormal = ct_float_bits((float)(int32_t)magnitude * 0x1p-24f);
    return ct_bits_float((magnitude < 0x400 ? subnormal : rebiased) | (uint32_t)(half & 0x8000u) << 16);
}

CT_INLINE uint16_t ct_to_f16(float x) {
    uint32_t bits = ct_float_bits(x), magnitude = bits & 0x7fffffff;
    uint32_t normal = (magnitude - ((127u - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    // Floats next to 0.5 are 2^-24 apart, as float16's subnormals are: the addition rounds to one.
    uint32_t subnormal = ct_float_bits(ct_bits_float(magnitude) + 0.5f) - ct_float_bits(0.5f);
    uint32_t finite = magnitude < ct_float_bits(0x1p-14f) ? subnormal : normal < 0x7c00 ? normal : 0x7c00;
    return (uint16_t)((magnitude > 0x7f800000 ? 0x7e00 : finite) | (bits >> 16 & 0x8000));
}

CT_INLINE uint16_t ct_to_bf16(float x) {
    uint32_t bits = ct_float_bits(x);
    return (uint16_t)((bits & 0x7fffffff) > 0x7f800000 ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

// Rounds to odd, so that rounding on to 16 bits gives what a single rounding would.
CT_INLINE float ct_narrow_to_odd(double x) {
    float nearest = (float)x;
    uint32_t toward_zero = ct_float_bits(nearest) - (__builtin_fabs(nearest) > __builtin_fabs(x));
    return ct_bits_float(toward_zero | (nearest != x));
}

// Saturates to [low, high]; NaN gives 0.
CT_INLINE int32_t ct_saturate(double x, double low, double high) {
    double number = x == x ? x : 0, raised = number > low ? number : low;
    return (int32_t)(raised < high ? raised : high);
}

CT_INLINE int32_t ct_saturate_f32(float x) {
    int32_t inside = (int32_t)(__builtin_fabsf(x) < 0x1p31f ? x : 0);
    return x >= 0x1p31f ? INT32_MAX : x <= -0x1p31f ? INT32_MIN : inside;
}

CT_INLINE int64_t ct_saturate_i64(double x) {
    int64_t inside = (int64_t)(__builtin_fabs(x) < 0x1p63 ? x : 0);
    return x >= 0x1p63 ? INT64_MAX : x <= -0x1p63 ? INT64_MIN : inside;
}

CT_INLINE uint64_t ct_saturate_u64(double x) { return x >= 0x1p64 ? UINT64_MAX : x > 0 ? (uint64_t)x : 0; }

// Reads an element of a bool or integer dtype. A uint64 wraps around.
CT_INLINE int64_t ct_load_int(const void *p, ct_dtype dtype) {
    switch (dtype) {
    case CT_BOOL: return *(const uint8_t *)p != 0;
    case CT_U8: return *(const uint8_t *)p;
    case CT_I8: return *(const int8_t *)p;
    case CT_I16: return *(const int16_t *)p;
    case CT_I32: return *(const int32_t *)p;
    case CT_U16: return *(const uint16_t *)p;
    case CT_U32: return *(const uint32_t *)p;
    default: return *(const int64_t *)p;
    }
}

// Reads an element of a floating dtype, or the real part of a complex one.
CT_INLINE double ct_load_float(const void *p, ct_dtype dtype) {
    switch (dtype) {
    case CT_F16: return ct_from_f16(*(const uint16_t *)p);
    case CT_BF16: return ct_bits_float((uint32_t)*(const uint16_t *)p << 16);
    case CT_C64:
    case CT_F32: return *(const float *)p;
    default: return *(const double *)p;
    }
}

CT_INLINE void ct_store_float(void *p, ct_dtype dtype, double x) {
    switch (dtype) {
    case CT_BOOL: *(uint8_t *)p = x != 0; break;
    case CT_U8: *(uint8_t *)p = (uint8_t)ct_saturate(x, 0, UINT8_MAX); break;
    case CT_I8: *(int8_t *)p = (int8_t)ct_saturate(x, INT8_MIN, INT8_MAX); break;
    case CT_I16: *(int16_t *)p = (int16_t)ct_saturate(x, INT16_MIN, INT16_MAX); break;
    case CT_I32: *(int32_t *)p = ct_saturate(x, INT32_MIN, INT32_MAX); break;
    case CT_I64: *(int64_t *)p = ct_saturate_i64(x); break;
    case CT_U16: *(uint16_t *)p = (uint16_t)ct_saturate(x, 0, UINT16_MAX); break;
    case CT_U32: *(uint32_t *)p = (uint32_t)ct_saturate_u64(x > UINT32_MAX ? UINT32_MAX : x); break;
    case CT_U64: *(uint64_t *)p = ct_saturate_u64(x); break;
    case CT_F16: *(uint16_t *)p = ct_to_f16(ct_narrow_to_odd(x)); break;
    case CT_BF16: *(uint16_t *)p = ct_to_bf16(ct_narrow_to_odd(x)); break;
    case CT_F32: *(float *)p = (float)x; break;
    case CT_C64: ((float *)p)[0] = (float)x, ((float *)p)[1] = 0; break;
    case CT_C128: ((double *)p)[0] = x, ((double *)p)[1] = 0; break;
    default: *(double *)p = x;
    }
}

// Integers wrap around.
CT_INLINE void ct_store_int(void *p, ct_dtype dtype, int64_t x) {
    switch (dtype) {
    case CT_BOOL: *(uint8_t *)p = x != 0; break;
    case CT_U8:
    case CT_I8: *(uint8_t *)p = (uint8_t)x; break;
    case CT_U16:
    case CT_I16: *(int16_t *)p = (int16_t)x; break;
    case CT_U32:
    case CT_I32: *(int32_t *)p = (int32_t)x; break;
    case CT_U64:
    case CT_I64: *(int64_t *)p = x; break;
    case CT_F32: *(float *)p = (float)x; break;
    default: ct_store_float(p, dtype, (double)x);
    }
}

CT_INLINE void ct_convert(void *out, ct_dtype to, const void *in, ct_dtype from) {
    const bool fits_i32 = from != CT_I64 && from != CT_U32;
    if (from == CT_U64 && to == CT_F32)
        *(float *)out = (float)*(const uint64_t *)in;
    else if (from == CT_U64 && ct_is_float(to))
        ct_store_float(out, to, (double)*(const uint64_t *)in);
    else if (from == CT_F32 && (to == CT_F16 || to == CT_BF16))
        *(uint16_t *)out = to == CT_F16 ? ct_to_f16(*(const float *)in) : ct_to_bf16(*(const float *)in);
    else if (from == CT_F32 && to == CT_I32)
        *(int32_t *)out = ct_saturate_f32(*(const float *)in);
    else if (to == CT_F32 && !ct_is_float(from) && fits_i32)
        *(float *)out = (float)(int32_t)ct_load_int(in, from);
    else if (ct_is_float(from))
        ct_store_float(out, to, ct_load_float(in, from));
    else if (ct_is_float(to) && fits_i32) // few CPUs convert vectors of int64
        ct_store_float(out, to, (int32_t)ct_load_int(in, from));
    else
        ct_store_int(out, to, ct_load_int(in, from));
}
