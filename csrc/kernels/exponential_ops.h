// The rows of ops.h whose formulas are in exponential.c, for floats.
#pragma once

#define CT_EXPONENTIAL_OPS(X)
