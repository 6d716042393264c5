// Printed by bench/fit_special.py. Lowest power first; errors are those of exact arithmetic.
#pragma once

#include "simd/element.h"

#if ELEM_IS(f32)
// erf(x) = x + x P(x^2), to 1.3e-09
static const elem ERF_NEAR[] = {0x1.06eba8p-3, -0x1.81274p-2,   0x1.ce2d5p-4,  -0x1.b7fe9p-6,
                                0x1.542e1p-8,  -0x1.a50b14p-11, 0x1.4c3482p-14};
// erf(1 + t) = 1 - exp(P(t)), to 8.3e-09
static const elem ERF_FAR[] = {-0x1.d97fcp+0, -0x1.51c988p+1,  -0x1.afb43ap-1, -0x1.520f48p-5,
                               0x1.363ddap-7, -0x1.88ed04p-10, 0x1.96aff4p-14};
// erfc(a) = exp(P(a / d - 9/16) - a^2) / d, with d = a + 2, to 3.4e-08
static const elem ERFC_EXPONENT[] = {-0x1.fb12cep-5, -0x1.5140aep+0, 0x1.0578c4p-2, 0x1.4d1f02p-2, -0x1.e3de0ap-3,
                                     -0x1.b7ed1ep-3, 0x1.b5cec2p-3,  0x1.87bf3cp-3, -0x1.72533p-4};
// Phi(-a) = exp(P(a / d - 3/8) - a^2 / 2) / d, with d = 1.25 a + 3.75, to 5.0e-08
static const elem GELU_EXPONENT[] = {-0x1.9086e4p-5, -0x1.c47e3ap+0, 0x1.94f8a8p-2, 0x1.6b0b74p-1, -0x1.f90028p-2,
                                     -0x1.8d2bc4p-1, 0x1.31ea62p-1,  0x1.265d7ap+0, -0x1.05ba2p-1, -0x1.42e364p+0};
// Phi(-a) = exp(-a^2 / 2) (1/2 + s P(s - 1/2)), with s = a / (a + 4), to 2.5e-08
static const elem MILLS_TAIL[] = {-0x1.9f52d2p-1, 0x1.e1abeep-1, -0x1.c5e1bep-1, 0x1.406f74p-1,
                                  -0x1.0e52e8p-2, -0x1.4cd1bp-6, 0x1.8c225ap-4};
// lgamma(1 + t) = t (t - 1) P(t), to 1.2e-08
static const elem LGAMMA_AT_1[] = {0x1.2788dp-1,   -0x1.f6465ap-3, 0x1.3e537ap-3,  -0x1.d7a42cp-4, 0x1.7a13d8p-4,
                                   -0x1.3c7dc2p-4, 0x1.0d1e2ap-4,  -0x1.eb768ep-5, 0x1.f0615cp-5,  -0x1.2dc554p-5,
                                   0x1.5c5f18p-7,  -0x1.3d56cep-4, 0x1.9c7216p-4};
// lgamma(2 + t) = t P(t), to 1.6e-08
static const elem LGAMMA_AT_2[] = {0x1.b0ee6p-2,  0x1.4a34ccp-2,   -0x1.13df24p-4, 0x1.51346ap-6,  -0x1.e5162cp-8,
                                   0x1.798d06p-9, -0x1.1d55d4p-10, 0x1.29cb4ep-11, -0x1.d0aa2cp-12};
// lgamma(y) = (y - 1/2) log(y) - y + log(2 pi) / 2 + P(1 / y^2) / y, to 1.3e-10
static const elem STIRLING_TAIL[] = {0x1.555534p-4, -0x1.6963b8p-9};
// digamma(3/2 + t) = (3/2 + t - root) P(t), to 8.9e-09
static const elem DIGAMMA_NEAR[] = {0x1.e6f0ccp-1, -0x1.b1cb64p-2, 0x1.eca0dap-3, -0x1.2fedcap-3,
                                    0x1.8534eap-4, -0x1.fbddb2p-5, 0x1.4bbd0ap-5, -0x1.ac00f6p-6,
                                    0x1.3014dap-6, -0x1.023bf6p-6, 0x1.20674p-7};
// digamma(y + 1/2) = log(y) + P(1 / y^2) / y^2, to 8.0e-10
static const elem DIGAMMA_FAR[] = {0x1.5554eap-5,  -0x1.dd531p-8, 0x1.e75e78p-9,
                                   -0x1.9acfc4p-9, 0x1.4b6d8p-9,  -0x1.212d78p-10};
// trigamma(3/2 + t) = P(t), to 2.8e-08
static const elem TRIGAMMA_NEAR[] = {0x1.de9e64p-1, -0x1.a85808p-1, 0x1.68bb04p-1, -0x1.2878cep-1,
                                     0x1.d9ed4ep-2, -0x1.72a3dap-2, 0x1.2045eep-2, -0x1.b447d8p-3,
                                     0x1.1646f6p-3, -0x1.98075ep-4, 0x1.2204acp-3, -0x1.abbbbep-4};
// trigamma(y + 1/2) = 1 / y + P(1 / y^2) / y^3, to 1.4e-09
static const elem TRIGAMMA_FAR[] = {-0x1.555508p-4, 0x1.dd8da8p-6, -0x1.729d92p-6, 0x1.c72e1ep-6,
                                    -0x1.2a2bdp-5,  0x1.1ce8aap-5, -0x1.04b33p-6};
// sin(pi t) / pi = t + t^3 P(t^2), to 6.3e-09
static const elem SINPI_TAIL[] = {-0x1.a51a5ap+0, 0x1.9f9938p-1, -0x1.86072p-3, 0x1.94f2aep-6};
// pi cot(pi t) = 1 / t + t P(t^2), to 9.5e-10
static const elem COTPI_TAIL[] = {-0x1.a51a66p+1, -0x1.151346p+1, -0x1.046854p+1, -0x1.01de08p+1,
                                  -0x1.eae88cp+0, -0x1.4e1282p+1, 0x1.95678ep-2,  -0x1.9fa092p+2};
#else
// erf(x) = x + x P(x^2), to 1.2e-17
static const elem ERF_NEAR[] = {0x1.06eba8214db69p-3,   -0x1.812746b037a27p-2,  0x1.ce2f21a045b8fp-4,
                                -0x1.b82ce31366581p-6,  0x1.565bcd2faa4c5p-8,   -0x1.c02db9e1d88cbp-11,
                                0x1.f9a3cf95fe319p-14,  -0x1.f4dec426581eap-17, 0x1.ba822b13f93fap-20,
                                -0x1.6471fc6275d1dp-23, 0x1.1816dd9a08b5p-26,   -0x1.e4a4f0894a998p-30,
                                0x1.684797cba080cp-33};
// erf(1 + t) = 1 - exp(P(t)), to 1.1e-17
static const elem ERF_FAR[] = {
    -0x1.d97fbf27aa2a1p+0,  -0x1.51c9b0006c21cp+1, -0x1.afabc11a2b5e1p-1, -0x1.5477f098ead66p-5,  0x1.48c9d355646a9p-7,
    -0x1.033f554b4f9b8p-9,  0x1.f1aef50c41593p-13, 0x1.b94d7de4faeffp-16, -0x1.c893b9e23f7d2p-16, 0x1.45430dc76409p-17,
    -0x1.214d66e986f76p-19, 0x1.dee1577e2be7p-23,  0x1.9a9e1c78cf092p-25, -0x1.f711884be724fp-26, 0x1.fa3cda786e987p-28,
    -0x1.2ffcfc7d967c7p-30, 0x1.a6118d85ecbcdp-34, -0x1.05c0455bf1d83p-38};
// erfc(a) = exp(P(a / d - 9/16) - a^2) / d, with d = a + 2, to 1.7e-17
static const elem ERFC_EXPONENT[] = {
    -0x1.fb12de9dc70c9p-5, -0x1.5140b11e1e904p+0, 0x1.057c33b5b088dp-2,  0x1.4d2858a764fbfp-2,  -0x1.e5a5e871bc1a7p-3,
    -0x1.bbe239340b20bp-3, 0x1.dc6e70cb6c8d8p-3,  0x1.db928490f49e7p-3,  -0x1.db706d823f917p-3, -0x1.43dc4d7999958p-2,
    0x1.985e1fcab42f9p-3,  0x1.d28e7a376bcf3p-2,  -0x1.3e82302cab141p-4, -0x1.37574d6b1ec26p-1, -0x1.8f4bb74fe72e4p-3,
    0x1.525fa09759e5bp-1,  0x1.3de966e22b4a9p-1,  -0x1.d0a873ff06275p-2, -0x1.08bd7582bf6bap+0, -0x1.21ccb73143cf1p-7,
    0x1.170b987a0149ap+0,  0x1.179e4ab973ecep-2,  -0x1.2f598dedf6c49p-1};
// Phi(-a) = exp(P(a / d - 3/8) - a^2 / 2) / d, with d = 1.25 a + 3.75, to 2.9e-17
static const elem GELU_EXPONENT[] = {
    -0x1.9086f12831f8cp-5, -0x1.c47e44c68bb7dp+0, 0x1.94fb6949f9bf5p-2,  0x1.6b1a4f8d0d07ep-1,  -0x1.f9b821891b782p-2,
    -0x1.900c6a2d63caep-1, 0x1.39e3ce41e4241p-1,  0x1.43a7a1db150ddp+0,  -0x1.44ef2c744a8b4p-1, -0x1.272242f18e517p+1,
    0x1.ee7f272a02afdp-4,  0x1.01d989dfd32e8p+2,  0x1.ea08e801c1b64p+0,  -0x1.78c3ebddfb748p+2, -0x1.b9468eb981bcdp+2,
    0x1.63d9ff3c45989p+2,  0x1.e6dba373b6f6ap+3,  0x1.680355fa76dcfp+0,  -0x1.6d3ffb00ef128p+4, -0x1.1891e79b08f88p+4,
    0x1.3d43673babf1ap+4,  0x1.0839a3dc67f3cp+5,  -0x1.b485b46d5c9fep+0, -0x1.99dc8e8effc6ep+4, -0x1.66496d6faf082p+3};
// Phi(-a) = exp(-a^2 / 2) (1/2 + s P(s - 1/2)), with s = a / (a + 4), to 2.5e-17
static const elem MILLS_TAIL[] = {
    -0x1.9f52d11cdac8cp-1, 0x1.e1ac272ecd0cfp-1,  -0x1.c5e3343ddff3ap-1,  0x1.4059134f12b82p-1,  -0x1.0e038f1e27d01p-2,
    -0x1.0829a2539e3fdp-6, 0x1.8e30a50260df6p-4,  -0x1.fa23f97d226c4p-6,  -0x1.16f782a187364p-5, 0x1.5f94861967c6fp-6,
    0x1.02197683e4f1p-6,   -0x1.9ab19b50ce656p-7, -0x1.4d3fe8cdca06p-7,   0x1.b9e977a55ad59p-8,  0x1.06e137b991d22p-7,
    -0x1.5720e4083c4acp-9, -0x1.95be634ccd671p-8, -0x1.dd9de2d5d7316p-12, 0x1.a16523a853be8p-9,  0x1.899f68ca271e4p-10};
// lgamma(1 + t) = t (t - 1) P(t), to 8.6e-18
static const elem LGAMMA_AT_1[] = {
    0x1.2788cfc6fb619p-1,  -0x1.f6465978d46e9p-3, 0x1.3e54520481e3dp-3,  -0x1.d7a3e6a8f23b3p-4, 0x1.79cf9c4c6126ep-4,
    -0x1.3cb1f9d3b034p-4,  0x1.115549e5ce8a3p-4,  -0x1.e1824700f524bp-5, 0x1.ae8a9944d82acp-5,  -0x1.857929b2999e8p-5,
    0x1.639f5f049d521p-5,  -0x1.4736e49003cbfp-5, 0x1.2f009b2d0d2acp-5,  -0x1.1a1fdf8e88069p-5, 0x1.08422c8010737p-5,
    -0x1.f105447e32f21p-6, 0x1.cde3b30e5536ep-6,  -0x1.b12a3de555cdap-6, 0x1.ceacf5212a2c4p-6,  -0x1.ccb571346f20cp-6,
    0x1.5161c717a530cp-7,  -0x1.578732951d8cbp-8, 0x1.04009cf4d09fcp-4,  -0x1.25de74366dca7p-4, -0x1.09a23f922ddap-4,
    0x1.3ccc0c9e7e834p-4,  0x1.aafe41c4af593p-4,  -0x1.c14549a495172p-4};
// lgamma(2 + t) = t P(t), to 1.2e-17
static const elem LGAMMA_AT_2[] = {0x1.b0ee6072093cep-2,   0x1.4a34cc4a60fa6p-2,   -0x1.13e001a55757cp-4,
                                   0x1.51322ac7d7c21p-6,   -0x1.e404fc21cabbbp-8,  0x1.7add6eaf3cc95p-9,
                                   -0x1.38ac5c03e9633p-10, 0x1.0b36aec22dbbdp-11,  -0x1.d3fd673a81229p-13,
                                   0x1.a1281328712dp-14,   -0x1.78d9669e64ce2p-15, 0x1.57ffefd21c5dep-16,
                                   -0x1.3d44fe5679491p-17, 0x1.26be0f6ed3367p-18,  -0x1.0948b1eb8ee5fp-19,
                                   0x1.e4a57ab0d5986p-21,  -0x1.36d49b3a41106p-21, 0x1.3d5004ddb9c2p-22};
// lgamma(y) = (y - 1/2) log(y) - y + log(2 pi) / 2 + P(1 / y^2) / y, to 2.4e-19
static const elem STIRLING_TAIL[] = {0x1.55555555554cfp-4,   -0x1.6c16c1681a817p-9, 0x1.a019ec906dcd5p-11,
                                     -0x1.380658156fc9ep-11, 0x1.b50dea3eb8343p-11, -0x1.9c41c74f71438p-10};
// digamma(3/2 + t) = (3/2 + t - root) P(t), to 4.6e-17
static const elem DIGAMMA_NEAR[] = {
    0x1.e6f0cbb873616p-1,   -0x1.b1cb63005ee96p-2,  0x1.eca189b8e7559p-3,  -0x1.2feeeb98a8103p-3,
    0x1.8512e58fc1f2p-4,    -0x1.fb4420292ae19p-5,  0x1.4de9aa51cee9fp-5,  -0x1.b9f8b18553a6dp-6,
    0x1.256462d328ec4p-6,   -0x1.86354bc38b4fcp-7,  0x1.03c2d28f105dcp-7,  -0x1.5a09faab3a0c5p-8,
    0x1.ccbbefec5abc9p-9,   -0x1.33235628aa8ap-9,   0x1.9fb0df3a6cfcp-10,  -0x1.13e9ccd0c4192p-10,
    0x1.31cf6474e1f21p-11,  -0x1.ae992b91ebb4ep-12, 0x1.5271c5c865dep-11,  -0x1.7eba485eeb2c9p-12,
    -0x1.d3e6880055d17p-12, 0x1.880731cb81577p-13,  0x1.0da6b0371913ap-11, -0x1.12ec01e5f11aap-12};
// digamma(y + 1/2) = log(y) + P(1 / y^2) / y^2, to 3.2e-18
static const elem DIGAMMA_FAR[] = {0x1.5555555554e0fp-5,   -0x1.ddddddd7e3d2dp-8,  0x1.f7df76b6967ap-9,
                                   -0x1.0eedc43a4537bp-8,  0x1.ef47e565b9cf7p-8,   -0x1.5757806b0f6d8p-6,
                                   0x1.47bd4c71e1b3fp-4,   -0x1.80a057f61f374p-2,  0x1.e928c801b56cbp+0,
                                   -0x1.2eaf83b40b2efp+3,  0x1.52baf2fe23c2bp+5,   -0x1.47a21c1b8056bp+7,
                                   0x1.0a3a595100edp+9,    -0x1.641d377d4e4cap+10, 0x1.80f624db31384p+11,
                                   -0x1.498dde8f1b26cp+12, 0x1.b33616899f6cbp+12,  -0x1.aaa89b160cbe1p+12,
                                   0x1.23edf1dfa5bfap+12,  -0x1.f1237deb5429dp+10, 0x1.8c3a0c0a358d7p+8};
// trigamma(3/2 + t) = P(t), to 2.1e-17
static const elem TRIGAMMA_NEAR[] = {
    0x1.de9e64df22ef3p-1, -0x1.a85808a40aba2p-1,  0x1.68ba30a42089ep-1,   -0x1.287825428e71dp-1,
    0x1.da2d963d102d6p-2, -0x1.72d7487c39a1cp-2,  0x1.1cc13776b1c5bp-2,   -0x1.aeb6f1521470cp-3,
    0x1.41a51d5665c79p-3, -0x1.db4d860e4b973p-4,  0x1.5c07ff4d9da0cp-4,   -0x1.f9c6d36dffb7fp-5,
    0x1.6d1d805624a8bp-5, -0x1.0608f310a7ep-5,    0x1.75c9060770b44p-6,   -0x1.0a1a71ed06f36p-6,
    0x1.7ecb26843f69ep-7, -0x1.09a1a30925785p-7,  0x1.46d17f9420349p-8,   -0x1.0ea0c2262659dp-8,
    0x1.359cc3d52e0edp-8, -0x1.8b19573933243p-10, -0x1.aef4fc70ec7d7p-10, -0x1.cea01d1d1c956p-10,
    0x1.83ddf5fe86a18p-9};
// trigamma(y + 1/2) = 1 / y + P(1 / y^2) / y^3, to 1.2e-17
static const elem TRIGAMMA_FAR[] = {
    -0x1.5555555554f2p-4,   0x1.ddddddda496adp-6,  -0x1.79e79b8b4bf54p-6,  0x1.0eee4fcac992fp-5,
    -0x1.359db052ff82fp-4,  0x1.022468ba073d5p-2,  -0x1.22fffd969c818p+0,  0x1.94e0dc70be37bp+2,
    -0x1.375aa7bfdaeb2p+5,  0x1.dd6a96270d1c5p+7,  -0x1.527b83b4d9ddap+10, 0x1.a763a7c8ea07cp+12,
    -0x1.c610ee3cb0259p+14, 0x1.99f7e47ffc5a7p+16, -0x1.3364f0134f0cap+18, 0x1.79fe2fce8bd3ap+19,
    -0x1.77c137d212cd5p+20, 0x1.28845c84b7d46p+21, -0x1.6a310c2011681p+21, 0x1.49af14788a55fp+21,
    -0x1.a48bd0a07fc55p+20, 0x1.4f1544a087472p+19, -0x1.f5af4f02e9ed6p+16};
// sin(pi t) / pi = t + t^3 P(t^2), to 3.5e-19
static const elem SINPI_TAIL[] = {-0x1.a51a6625307d3p+0,  0x1.9f9cb402bc429p-1,  -0x1.86a8e4720a1dbp-3,
                                  0x1.ac6805cc899a3p-6,   -0x1.33816997ba28cp-9, 0x1.3746a18467e9fp-13,
                                  -0x1.d3e6a3948e36ap-18, 0x1.074370bda6768p-22};
// pi cot(pi t) = 1 / t + t P(t^2), to 8.9e-18
static const elem COTPI_TAIL[] = {
    -0x1.a51a6625307d4p+1, -0x1.151322ac7d5cbp+1, -0x1.0470984c28067p+1, -0x1.010b36a4a3069p+1, -0x1.0041305abf236p+1,
    -0x1.000fdc6052559p+1, -0x1.0009abe4f5a53p+1, -0x1.ff5adca96e3e9p+0, -0x1.03701fd46cc3dp+1, -0x1.cbe23bbc49369p+0,
    -0x1.8df83bf5d4e55p+1, 0x1.228da3fdd38f2p+1,  -0x1.a585dae8c918p+3,  0x1.04cbb7ed24dc4p+4,  -0x1.147863fb89efap+4};
#endif
