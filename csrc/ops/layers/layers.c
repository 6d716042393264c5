#include "ops/layers/layers.h"

#include <string.h>

ct_status ct_run_layer(const ct_layer_call *call) {
    static const struct {
        const char *name;
        ct_status (*run)(const ct_layer_call *);
    } drivers[] = {
        {"weigh_windows", ct_weigh_windows},
        {"max_windows", ct_max_windows},
        {"scatter_maxima", ct_scatter_maxima},
        {"sample_grid", ct_sample_grid},
        {"sample_grid_transposed", ct_sample_grid_transposed},
        {"standardise", ct_standardise},
        {"standardise_backward", ct_standardise_backward},
        {"rescale", ct_rescale},
        {"recur", ct_recur},
        {"recur_backward", ct_recur_backward},
        {"sum_alignments", ct_sum_alignments},
    };
    for (size_t i = 0; i < sizeof drivers / sizeof *drivers; i++)
        if (strcmp(drivers[i].name, call->driver) == 0)
            return drivers[i].run(call);
    return CT_UNSUPPORTED;
}
