// For a long function that several formulas share: one copy of it in each compilation.
#pragma once

#define CT_COLD static __attribute__((noinline, unused))
