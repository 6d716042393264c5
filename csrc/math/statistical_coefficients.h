// Printed by bench/fit_statistical.py. Lowest power first; errors are those of exact arithmetic.
#pragma once

#include "simd/element.h"

#if ELEM_IS(f32)
// erfinv(t) = t P(w - 2), with w = -log(1 - t^2) below 6.25, to 4.0e-08
static const elem ERFINV_CENTRAL[] = {0x1.60912ep+0,  0x1.ff8668p-3,   -0x1.02019ep-9,  -0x1.bb95ep-10,
                                      0x1.c55b12p-13, 0x1.f97b8ep-18,  -0x1.4addc2p-18, 0x1.6ee1c4p-22,
                                      0x1.224352p-24, -0x1.01082ap-26, 0x1.f95e8ap-31};
// erfinv(t) = sqrt(w) (1 + P(w^(-1/4) - 3/8)), with w = -log(1 - t) above 6.9, to 9.5e-09
static const elem ERFINV_TAIL[] = {-0x1.9d3a8p-6, -0x1.bcf5dep-3, -0x1.30c952p-1, -0x1.5afadp-2,
                                   0x1.68008p-1,  0x1.af208ep-2,  -0x1.caa34cp-2, -0x1.00d166p-2};
#else
// erfcx(a) = (1 + P(a / (a + 4) - 1/2)) / (2 a + 1), to 9.8e-18
static const elem ERFCX_TAIL[] = {
    0x1.dd2c8b74febf6p-3,  -0x1.1df1ad154a28dp-2, 0x1.f7f5df66fd8cap-5,  0x1.16ecefcfa509p-1,   -0x1.9ddb23c3e8fd7p+0,
    0x1.7fee004e1a256p+1,  -0x1.0fb06dfe4ece5p+2, 0x1.3079edf57e292p+2,  -0x1.09623883d1f36p+2, 0x1.49c672ce23f51p+1,
    -0x1.8d4a9af7e0054p-1, -0x1.a1df5541f4d32p-2, 0x1.3be04cb8a6d2p-1,   -0x1.99542c51000c1p-3, -0x1.78865f5b4e5aep-3,
    0x1.7efaf6406beffp-3,  0x1.399314673019bp-6,  -0x1.b8f6b67b89174p-4, 0x1.4c5ddf46b09c5p-6,  0x1.c97df950640b2p-5,
    -0x1.601d65e8bbc16p-6, -0x1.aaa1835508ddbp-6, 0x1.afda78d00ec76p-7,  0x1.0334f85819badp-7,  -0x1.1ef9d1b03167ap-8};
// erfcx'(a) = -(1 + P(a / (a + 4) - 1/2)) / (a + 1)^2, to 3.8e-16
static const elem ERFCX_SLOPE_TAIL[] = {
    -0x1.85f6e8ae69caap-3, -0x1.94fc1139afe41p-1, 0x1.871bccff169cap-1,  -0x1.9a292a87741e5p-5, -0x1.8118ec9d26834p+0,
    0x1.b280dfc9c4c0fp+1,  -0x1.17b30ca4401efp+2, 0x1.8f6a41d753718p+1,  0x1.db6d1b297c95dp-2,  -0x1.235db7f5df488p+2,
    0x1.95cf942831226p+2,  -0x1.1c15a1c9fbc64p+2, 0x1.e1ecfed6500a1p-2,  0x1.1986f3c62dcefp+1,  -0x1.c3066d9ac8eb3p+0,
    -0x1.354b7229a275fp-2, 0x1.3a0dd4ed63a9bp+0,  -0x1.4377e79ad9fc8p-2, -0x1.5152ca758ea38p-1, 0x1.7c2e9e5d1f4cdp-2,
    0x1.33f24d1b3cb1bp-2,  -0x1.f2e7b3f3f803cp-3, -0x1.6d70e27a7ea88p-4, 0x1.5d64433a6c5b5p-4};
// erfinv(t) = t P(w - 2), with w = -log(1 - t^2) below 6.25, to 5.2e-17
static const elem ERFINV_CENTRAL[] = {
    0x1.60912d150286bp+0,   0x1.ff8666bb1460dp-3,   -0x1.01f7f04aa2ffap-9,  -0x1.bb9627a1f0e02p-10,
    0x1.c4dab7c59eebp-13,   0x1.fcca0b2e550f4p-18,  -0x1.471ec4be9ac88p-18, 0x1.5450986d32aa7p-22,
    0x1.289e9bc6404dbp-24,  -0x1.bb1abb4070d52p-27, -0x1.19d22ee227893p-32, 0x1.432855ddec1edp-32,
    -0x1.75a40e52493b3p-36, -0x1.307092ff3843ap-38, 0x1.dc3cced359a41p-41,  0x1.1c4f77832c091p-46,
    -0x1.6191efd076d9ap-46, 0x1.b690d0f241391p-50,  0x1.2fa7223dd5935p-52,  -0x1.11daebdfed21dp-54,
    0x1.209fea0960f73p-59,  0x1.b6f95bf4a4cf1p-61,  -0x1.260f46536147fp-63, 0x1.4a5e22eeb6522p-67,
    -0x1.341d20480d3ep-72};
// erfinv(t) = sqrt(w) (1 + P(w^(-1/4) - 3/8)), with w = -log(1 - t) above 6.9, to 1.6e-18
static const elem ERFINV_TAIL[] = {
    -0x1.9d3a8838b02f6p-6, -0x1.bcf5f6f68a5e1p-3, -0x1.30c885f7257f1p-1, -0x1.5aefb77847d9dp-2, 0x1.6799bcebb2cb8p-1,
    0x1.ad2bfad79d284p-2,  -0x1.a7c67bc21c5f2p-2, -0x1.01abd6132844cp-2, -0x1.f54ec376f592bp-2, 0x1.809f4390f053ep-1,
    0x1.6e866da407ad1p-2,  -0x1.c7e7078d4cfedp-4, -0x1.8322ba608789cp+0, 0x1.be6166bbe5037p+0,  -0x1.292e86eb1c361p-3,
    0x1.3e9b826126edep+0,  -0x1.3ed8761a0addcp+3, 0x1.cf2fa2ec8dc4fp+3,  -0x1.4953beed7492ap+3, 0x1.e78dee97aab76p+5,
    -0x1.484e6b7363f3fp+7, 0x1.ffd09584e13a6p+6};
// I0(a) = P(a^2), to 3.4e-18
static const elem I0_NEAR[] = {0x1p+0,
                               0x1.fffffffffffffp-3,
                               0x1.0000000000015p-6,
                               0x1.c71c71c71c298p-12,
                               0x1.c71c71c723eeap-18,
                               0x1.234567893a74ep-24,
                               0x1.02e85c11020fdp-31,
                               0x1.522a4321e3df9p-39,
                               0x1.522a526527554p-47,
                               0x1.0b3082402dd3cp-55,
                               0x1.560d6bbf4fd9ep-64,
                               0x1.693aaa4d2fb71p-73,
                               0x1.463f2e8beaca4p-82,
                               0x1.b55721a1a811ep-92,
                               0x1.d63d44bb4f334p-101};
// I1(a) = a P(a^2), to 3.1e-19
static const elem I1_NEAR[] = {0x1p-1,
                               0x1p-4,
                               0x1.5555555555557p-9,
                               0x1.c71c71c71c693p-15,
                               0x1.6c16c16c17d12p-21,
                               0x1.845c8a0cc185ap-28,
                               0x1.27e4fb7a5d53bp-35,
                               0x1.522a43ab171e7p-43,
                               0x1.2c975e33931cap-51,
                               0x1.ab81626d2ed87p-60,
                               0x1.f1802180fe4c8p-69,
                               0x1.e1eb78279df65p-78,
                               0x1.8fd731f0539dp-87,
                               0x1.ffc8cb43a2d7ap-97,
                               0x1.e2cdf562d02eap-106};
// I0(a) = exp(a) P(1 / a - 1/16) / sqrt(a), to 6.3e-17
static const elem I0_FAR[] = {
    0x1.9bd428ad249a5p-2,   0x1.b87969bb93bcap-5,  0x1.1daa72b5ac95dp-5,   0x1.75e5ee6fee925p-5,
    0x1.8e513ecf5026p-4,    0x1.3f49ad3910653p-2,  0x1.7d0aade200c53p+0,   0x1.51cc8d4a77ecdp+3,
    0x1.72c594136f2fp+6,    0x1.03c10e4479217p+9,  -0x1.daf41c97ad267p+12, -0x1.cd5e7abe5bd61p+17,
    -0x1.5069c5b424f17p+20, 0x1.0514f5ccac7c6p+25, 0x1.b71109ae19ff4p+28,  -0x1.ed7eb9f32619ap+31,
    -0x1.37b9577c681c9p+36, 0x1.c4300008a4d04p+38, 0x1.4559bb9eb03dap+43,  -0x1.8892566ce8f95p+45,
    -0x1.eea1e5e90bcacp+49, 0x1.234af66d792a9p+52, 0x1.ef8c7058f6397p+55,  -0x1.3db99d1109582p+58,
    -0x1.eef37862e9f5bp+60, 0x1.7101013eef44bp+63};
// I1(a) = exp(a) P(1 / a - 1/16) / sqrt(a), to 3.2e-17
static const elem I1_FAR[] = {
    0x1.8ebe783a8403p-2,   -0x1.3f796198ee65ep-3,  -0x1.cbc54df1e000dp-5,  -0x1.f89c23004d697p-5,
    -0x1.ec8e11b58682bp-4, -0x1.761395626ad3bp-2,  -0x1.ad8baaa1ccc46p+0,  -0x1.7270fab14cc3dp+3,
    -0x1.91d21b77cef42p+6, -0x1.2298c0e68eeeep+9,  0x1.d4c4f20fc5903p+12,  0x1.e6a50f5bbeee1p+17,
    0x1.84f448daab4fbp+20, -0x1.12e7ebfce149p+25,  -0x1.eae64ac387b0ap+28, 0x1.1885219231939p+32,
    0x1.5c32f30d0b03p+36,  -0x1.32e74900e9535p+39, -0x1.61021074328ap+43,  0x1.3d2ba28c42fe2p+46,
    0x1.e01fa730c4ebdp+49, -0x1.e5a748398680ap+52, -0x1.6f53c1282356bp+55, 0x1.add05cdccc2d4p+58,
    0x1.97ec7f88f5115p+59, -0x1.202f948a6cd2fp+63};
// I0(a) - I1(a) = exp(a) P(1 / a - 1/16) / a^(3/2), to 1.3e-15
static const elem BESSEL_GAP_FAR[] = {
    0x1.a2b60e5412e9dp-3,   0x1.5c35b6780cca8p-4,  0x1.88229dbc99904p-4,   0x1.78f357f873972p-3,
    0x1.11f13b63cb619p-1,   0x1.22f56ddc0f747p+1,  0x1.c95d02eb3173fp+3,   0x1.f5ce1fb5a53f7p+6,
    0x1.0e62e0346bd17p+10,  0x1.22016ff906682p+8,  -0x1.dcead2559cb53p+17, -0x1.d5c5ae032ab42p+21,
    0x1.79acec87076a1p+23,  0x1.b86e3748dca1ap+29, 0x1.9703e1827d439p+30,  -0x1.3d4d5aeb9d6d7p+37,
    -0x1.879f5d446a308p+38, 0x1.8043382c7bf53p+44, 0x1.41d49118b2f0cp+44,  -0x1.60b570925a553p+51,
    0x1.2a8ee5e5b444fp+52,  0x1.98fd52cad348ep+57, -0x1.c13b50063ca5dp+59, -0x1.9060789284469p+62,
    0x1.8364ddd2c03dfp+65,  -0x1.1cda524bf0d4fp+66};
#endif
// B(2 k) / (2 k)!, from k = 1
static const double EULER_MACLAURIN[] = {0x1.5555555555555p-4,   -0x1.6c16c16c16c17p-10, 0x1.1566abc011567p-15,
                                         -0x1.bbd779334ef0bp-21, 0x1.66a8f2bf70ebep-26,  -0x1.22805d644267fp-31,
                                         0x1.d6db2c4e09162p-37,  -0x1.7da4e1f79955cp-42, 0x1.355871d652e9ep-47,
                                         -0x1.f57d968caacf1p-53, 0x1.967e1f09c376fp-58,  -0x1.497d9033a2b5cp-63};
// B(2 k) / (2 k (2 k - 1)), from k = 1
static const double STIRLING_SERIES[] = {0x1.5555555555555p-4,   -0x1.6c16c16c16c17p-9, 0x1.a01a01a01a01ap-11,
                                         -0x1.3813813813814p-11, 0x1.b951e2b18ff23p-11, -0x1.f6ab0d9993c7dp-10,
                                         0x1.a41a41a41a41ap-8};
// eta / m, where eta^2 / 2 = m - log(1 + m)
static const double UNIFORM_SERIES[] = {0x1p+0,
                                        -0x1.5555555555555p-2,
                                        0x1.5555555555555p-4,
                                        -0x1.e573ac901e574p-7,
                                        0x1.2f684bda12f68p-10,
                                        0x1.71de3a556c734p-12,
                                        -0x1.76e06fec7273bp-13,
                                        0x1.48c5892f7cd83p-15,
                                        -0x1.255370652afc1p-19,
                                        -0x1.f1b22f594c6b5p-20,
                                        0x1.bd6d21e4b4109p-21,
                                        -0x1.7b5f9a2d0465cp-23,
                                        0x1.ccf5ceb7f0d9fp-28,
                                        0x1.6097d55c37c1cp-27,
                                        -0x1.2d2197c7a2faap-28,
                                        0x1.f6e66d24d5c8ap-31,
                                        -0x1.c0d9b6edf2b0bp-36,
                                        -0x1.0070a87340428p-34,
                                        0x1.ac9475c463659p-36,
                                        -0x1.61ca701fd754ap-38,
                                        0x1.ef98008f5eec2p-44,
                                        0x1.7ba0759769d7cp-42,
                                        -0x1.3989bebb193cp-43,
                                        0x1.0104fc4369a3cp-45,
                                        -0x1.283fe7950ad7bp-51,
                                        -0x1.1ca914d71a27cp-49,
                                        0x1.d2e7d5ca48b9p-51,
                                        -0x1.7cfbcf3db9bfcp-53,
                                        0x1.75713641cd216p-59,
                                        0x1.af2c06678a063p-57,
                                        -0x1.5ff773ccd8f52p-58};
