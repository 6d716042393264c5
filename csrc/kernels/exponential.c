// The exponential functions.
#include "kernels/map_loop.h"

CT_EXPONENTIAL_OPS(MAP_KERNEL)
CT_EXPORT_KERNELS(exponential) = {{CT_EXPONENTIAL_OPS(MAP_ENTRY)}};
