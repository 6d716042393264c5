// Printed by bench/fit_coefficients.py. Lowest power first; errors are those of exact arithmetic.
#pragma once

#include "simd/element.h"

#if ELEM_IS(f32)
// exp(r) = 1 + r + r^2 P(r), to 3.1e-09
static const elem EXP_TAIL[] = {0x1.fffffcp-2, 0x1.555492p-3, 0x1.5558aep-5, 0x1.1239a8p-7, 0x1.6a52eep-10};
// expm1(r) = r + r^2 P(r), to 4.3e-10
static const elem EXPM1_TAIL[] = {0x1p-1, 0x1.555554p-3, 0x1.5554f8p-5, 0x1.1112dap-7, 0x1.6d3a58p-10, 0x1.9e6c64p-13};
// 2^r = 1 + r P(r), to 3.0e-09
static const elem EXP2_TAIL[] = {0x1.62e43p-1, 0x1.ebfbdcp-3,  0x1.c6af7cp-5,
                                 0x1.3b2dep-7, 0x1.5f082ep-10, 0x1.416b5ap-13};
// log1p(f) = f + f^2 P(f), to 4.9e-09
static const elem LOG_TAIL[] = {-0x1p-1,       0x1.5555a2p-2,  -0x1.00004p-2, 0x1.996a02p-3, -0x1.54f048p-3,
                                0x1.288124p-3, -0x1.0d838ap-3, 0x1.ac979cp-4, -0x1.716c1cp-5};
// atanh(s) = s + s^3 / 3 + s^5 P(s^2), to 8.5e-12
static const elem ATANH_TAIL[] = {0x1.999ap-3, 0x1.245278p-3, 0x1.dfa3bcp-4};
// sinh(r) = r + r^3 P(r^2), to 4.6e-11
static const elem SINH_TAIL[] = {0x1.555556p-3, 0x1.110fbep-7, 0x1.a2e324p-13};
// cosh(r) = 1 + r^2 P(r^2), to 9.8e-11
static const elem COSH_TAIL[] = {0x1p-1, 0x1.5554e6p-5, 0x1.6d4f12p-10};
// tanh(r) = r + r^3 P(r^2), to 3.7e-08
static const elem TANH_TAIL[] = {-0x1.555452p-2, 0x1.10cfp-3, -0x1.af7d98p-5, 0x1.0d529ep-6};
#else
// exp(r) = 1 + r + r^2 P(r), to 3.7e-18
static const elem EXP_TAIL[] = {
    0x1.000000000000ap-1,  0x1.555555555550bp-3,  0x1.5555555550796p-5,  0x1.1111111124b9bp-7,  0x1.6c16c1843d26bp-10,
    0x1.a01a0136854f6p-13, 0x1.a01999fc863e9p-16, 0x1.71df102d03877p-19, 0x1.28ad72543caa7p-22, 0x1.ad9a44dc7f516p-26};
// expm1(r) = r + r^2 P(r), to 2.8e-19
static const elem EXPM1_TAIL[] = {0x1p-1,
                                  0x1.5555555555559p-3,
                                  0x1.5555555555558p-5,
                                  0x1.111111110f6fbp-7,
                                  0x1.6c16c16c16e4fp-10,
                                  0x1.a01a01afa54b3p-13,
                                  0x1.a01a019c9e9a1p-16,
                                  0x1.71ddf91dc486dp-19,
                                  0x1.27e4fbe63e677p-22,
                                  0x1.af5d3ab08459bp-26,
                                  0x1.1f349b9e1394ep-29};
// 2^r = 1 + r P(r), to 4.1e-18
static const elem EXP2_TAIL[] = {0x1.62e42fefa39efp-1,  0x1.ebfbdff82c59cp-3,  0x1.c6b08d704a0d5p-5,
                                 0x1.3b2ab6fba11fp-7,   0x1.5d87fe78b3811p-10, 0x1.4309130c01dbap-13,
                                 0x1.ffcbfbf9c5bcdp-17, 0x1.62bfcddd9b48cp-20, 0x1.b5260bce6963cp-24,
                                 0x1.e611a0455fca9p-28, 0x1.e8114018b1c66p-32};
// 2 atanh(s) = 2 s + s^3 P(s^2), to 1.4e-19
static const elem LOG_TAIL[] = {0x1.555555555554fp-1, 0x1.999999999c179p-2, 0x1.24924921e4522p-2, 0x1.c71c748fbc90ap-3,
                                0x1.745c4adb37f02p-3, 0x1.3b35c10d43cd9p-3, 0x1.0dcb8d5895802p-3, 0x1.1b81e9a564965p-3};
// atanh(s) = s + s^3 / 3 + s^5 P(s^2), to 1.1e-20
static const elem ATANH_TAIL[] = {0x1.9999999999b2fp-3, 0x1.2492492457ef8p-3, 0x1.c71c722d4818bp-4,
                                  0x1.745ce9ec0f753p-4, 0x1.3b1eeabd3e5ebp-4, 0x1.0f800278301fdp-4,
                                  0x1.0e41f3ea33f8p-4};
// sinh(r) = r + r^3 P(r^2), to 2.7e-19
static const elem SINH_TAIL[] = {0x1.5555555555559p-3, 0x1.111111110f624p-7, 0x1.a01a01b0251ap-13,
                                 0x1.71ddf79dcc0c2p-19, 0x1.af601d3994344p-26};
// cosh(r) = 1 + r^2 P(r^2), to 3.5e-18
static const elem COSH_TAIL[] = {0x1.000000000000cp-1, 0x1.555555554fd67p-5, 0x1.6c16c1863e1ebp-10,
                                 0x1.a01994ffa17d4p-16, 0x1.28b1bdf080b68p-22};
// tanh(r) = r + r^3 P(r^2), to 2.0e-17
static const elem TANH_TAIL[] = {-0x1.555555555549ep-2,  0x1.11111111029b2p-3,  -0x1.ba1ba1ad738adp-5,
                                 0x1.664f45c32886fp-6,   -0x1.226ddd4edf7a6p-7, 0x1.d6c61e729896p-9,
                                 -0x1.7cf3c4213aec1p-10, 0x1.2fa2abede91bbp-11, -0x1.b90a8a03e3a93p-13,
                                 0x1.ac031a7981079p-15};
#endif
