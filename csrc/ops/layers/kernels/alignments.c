// One step of the recursions of ctc_loss, with the states in the lanes. All values are logs of probabilities.
#include "math/exp.h"
#include "math/log.h"
#include "ops/layers/kernels.h"

// The largest term is left out of the sum, so a probability near 1 keeps its digits.
CT_INLINE vec log_of_sum(vec a, vec b, vec c) {
    const vec high = v_maximum(a, b), top = v_maximum(high, c);
    const vec rest = v_exp_nonpositive(v_minimum(a, b) - top) + v_exp_nonpositive(v_minimum(high, c) - top);
    return top + v_log1p_ordinary(v_or_zero(v_isfinite(top), rest));
}

static void arrive(double *out, const double *from, const double *may_skip, int64_t back, int64_t count) {
    for (int64_t at = 0; at < count; at += LANES) {
        const mask skips = v_ne(v_load(may_skip + at), v_zero());
        const vec skipping = v_select(skips, v_load(from + at + 2 * back), v_splat(-__builtin_inf()));
        v_store(out + at, log_of_sum(v_load(from + at), v_load(from + at + back), skipping));
    }
}

static void find_shares(double *out, const double *alpha, const double *beta, double total, double g, int64_t count) {
    for (int64_t at = 0; at < count; at += LANES)
        v_store_n(out + at, g * v_exp(v_load_n(alpha + at, count - at) + v_load(beta + at) - total), count - at);
}

CT_EXPORT_KERNELS(alignments) = {arrive, find_shares};
