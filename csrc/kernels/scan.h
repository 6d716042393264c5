// What the scan driver may ask of its kernels.
#pragma once

#include "kernels/kernels.h"

struct ct_scan_kernels {
    int unused;
};
