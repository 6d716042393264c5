// The special functions.
#include "kernels/map_loop.h"

CT_SPECIAL_OPS(MAP_KERNEL)
CT_EXPORT_KERNELS(special) = {{CT_SPECIAL_OPS(MAP_ENTRY)}};
