// The trigonometric functions.
#include "kernels/map_loop.h"

CT_TRIGONOMETRIC_OPS(MAP_KERNEL)
CT_EXPORT_KERNELS(trigonometric) = {{CT_TRIGONOMETRIC_OPS(MAP_ENTRY)}};
