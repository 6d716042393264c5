// The rows of ops.h whose formulas are in trigonometric.c, for floats.
#pragma once

#define CT_TRIGONOMETRIC_OPS(X)
