// The rows of ops.h whose formulas are in special.c, for floats.
#pragma once

#define CT_SPECIAL_OPS(X)
