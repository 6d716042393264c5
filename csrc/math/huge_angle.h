// Payne and Hanek's reduction of an angle of any size by pi / 2, in integers, one element at a time.
#pragma once

#include <string.h>

#include "core/base.h"

#define HALF_PI_DOUBLE 0x1.921fb54442d18p+0
#define HALF_PI_DOUBLE_LOW 0x1.1a62633145c07p-54
#define TWO_OVER_PI_DOUBLE 0x1.45f306dc9c883p-1

typedef unsigned __int128 uint128;

// An angle is quarters * pi / 2 + high + low, modulo 2 pi, with |high| <= pi / 4.
typedef struct {
    int quarters;
    double high, low;
} reduced_angle;

// The 64 bits of 2 / pi from the one that is worth 2^-first, for -63 <= first <= 1152.
CT_INLINE uint64_t bits_of_two_over_pi(int first) {
    static const uint64_t words[] = {0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
                                     0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
                                     0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
                                     0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
                                     0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
    unsigned word = (unsigned)(first + 63) / 64, shift = (unsigned)(first + 63) % 64;
    return (uint64_t)(((uint128)words[word] << 64 | words[word + 1]) << shift >> 64);
}

// x * 2 / pi modulo 4, in units of 2^-126. With x = m 2^e, the bits of 2 / pi above 2^(1 - e) only add multiples of 4.
CT_INLINE uint128 quarter_turns(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    const uint64_t unit = (uint64_t)1 << 52, m = bits % unit + unit;
    const int first = (int)(bits / unit) - 1075 - 1;
    return ((uint128)(m * bits_of_two_over_pi(first)) << 64) + (uint128)m * bits_of_two_over_pi(first + 64) +
           ((uint128)m * bits_of_two_over_pi(first + 128) >> 64);
}

// For a finite x >= 1. No double is within 2^-62 of a multiple of pi / 2, so at least 63 bits survive.
CT_INLINE reduced_angle reduce_huge_angle(double x) {
    const uint128 turns = quarter_turns(x);
    // The signed fraction, in three pieces that each convert exactly.
    const __int128 fraction = (__int128)(turns << 2);
    const double top = (double)(int64_t)(fraction >> 75) * 0x1p-53;
    const double middle = (double)(int64_t)(fraction >> 22 & (((int64_t)1 << 53) - 1)) * 0x1p-106;
    const double bottom = (double)(int64_t)(fraction & ((1 << 22) - 1)) * 0x1p-128;

    const double high = top + middle, low = ((top - high) + middle) + bottom, product = high * HALF_PI_DOUBLE;
    return (reduced_angle){
        .quarters = (int)(turns >> 126) + (fraction < 0),
        .high = product,
        .low = __builtin_fma(high, HALF_PI_DOUBLE, -product) + (high * HALF_PI_DOUBLE_LOW + low * HALF_PI_DOUBLE),
    };
}
