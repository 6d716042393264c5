#include "kernels/scan.h"

CT_EXPORT_KERNELS(scan) = {0};
