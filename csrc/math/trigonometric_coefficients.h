// Printed by bench/fit_trigonometric.py. Lowest power first; errors are those of exact arithmetic.
#pragma once

#include "simd/element.h"

#if ELEM_IS(f32)
// sin(r) = r + r^3 P(r^2), to 4.2e-09
static const elem SIN_TAIL[] = {-0x1.555544p-3, 0x1.1106c6p-7, -0x1.991c2ap-13};
// cos(r) = 1 + r^2 P(r^2), to 1.1e-10
static const elem COS_TAIL[] = {-0x1p-1, 0x1.55554ap-5, -0x1.6c0c1ap-10, 0x1.99e0e4p-16};
// tan(r) = r + r^3 P(r^2), to 1.5e-09
static const elem TAN_TAIL[] = {0x1.555562p-2, 0x1.110d18p-3,   0x1.baf164p-5, 0x1.5bcb76p-6,
                                0x1.67cf36p-7, -0x1.9af004p-14, 0x1.24fcdcp-8};
// asin(s) = s + s^3 P(s^2), to 4.9e-09
static const elem ASIN_TAIL[] = {0x1.5555c8p-3, 0x1.33020ap-4, 0x1.747af4p-5, 0x1.8c4666p-6, 0x1.59557p-5};
// atan(q) = q + q^3 P(q^2), to 5.4e-09
static const elem ATAN_TAIL[] = {-0x1.555512p-2, 0x1.997b06p-3, -0x1.2249c2p-3, 0x1.9ffc5cp-4, -0x1.a3dbacp-5};
#else
// sin(r) = r + r^3 P(r^2), to 3.8e-18
static const elem SIN_TAIL[] = {-0x1.5555555555548p-3, 0x1.111111110f73p-7,    -0x1.a01a019be923bp-13,
                                0x1.71de35552ea72p-19, -0x1.ae5e4b86edb0bp-26, 0x1.5d8b56693cffbp-33};
// cos(r) = 1 + r^2 P(r^2), to 4.8e-20
static const elem COS_TAIL[] = {-0x1p-1,
                                0x1.555555555554cp-5,
                                -0x1.6c16c16c1521fp-10,
                                0x1.a01a019cbf636p-16,
                                -0x1.27e4f812b7daap-22,
                                0x1.1ee9f1542e75ap-29,
                                -0x1.8fb13227ad898p-37};
// tan(r) = r + r^3 P(r^2), to 8.6e-19
static const elem TAN_TAIL[] = {0x1.555555555555dp-2,  0x1.11111111106ddp-3,   0x1.ba1ba1bab236cp-5,
                                0x1.664f485fc6698p-6,  0x1.226e3a2f5f5d9p-7,   0x1.d6d2f4bc4beafp-9,
                                0x1.7db0d8b5d8dc1p-10, 0x1.34c31f149f324p-11,  0x1.fecb58253b508p-13,
                                0x1.60716ef8dc061p-14, 0x1.166228aade865p-14,  -0x1.9c1e755182499p-16,
                                0x1.9087338d2ab96p-15, -0x1.8fe1d8a0f1562p-16, 0x1.4587ca445ca03p-17};
// asin(s) = s + s^3 P(s^2), to 1.5e-17
static const elem ASIN_TAIL[] = {0x1.555555555539p-3,  0x1.333333336e83cp-4, 0x1.6db6db4277c8fp-5,
                                 0x1.f1c72c39eb563p-6, 0x1.6e89f42778336p-6, 0x1.1c6be335a7d41p-6,
                                 0x1.c6fda0e1af28ep-7, 0x1.8ec3e045ad65bp-7, 0x1.abc746c546b7dp-8,
                                 0x1.3ffa729e55d3p-6,  -0x1.09dc9a413841p-6, 0x1.0570c6a400765p-5};
// atan(q) = q + q^3 P(q^2), to 4.1e-18
static const elem ATAN_TAIL[] = {-0x1.5555555555516p-2, 0x1.999999999113fp-3,  -0x1.249249215dc49p-3,
                                 0x1.c71c7090dad85p-4,  -0x1.745cf4c99c759p-4, 0x1.3b113da587677p-4,
                                 -0x1.10f31df0bcf55p-4, 0x1.dfe967491d6ap-5,   -0x1.a3981a161db1ep-5,
                                 0x1.56f4ec49cebc7p-5,  -0x1.c17d0d8af9b02p-6, 0x1.4b8027991eac2p-7};
#endif
