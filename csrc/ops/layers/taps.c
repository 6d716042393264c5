#include "ops/layers/taps.h"

#include <string.h>

#include "core/memory.h"

static int64_t clamp(int64_t value, int64_t low, int64_t high) { return ct_min(ct_max(value, low), high); }

// Rounds down, and stays in range for any coordinate.
static int64_t floor_of(double x) { return x > 0x1p62 ? (int64_t)1 << 62 : (int64_t)__builtin_floor(x > -9 ? x : -9); }

// Keys' cubic convolution, at a distance x >= 0.
static double cubic(double x, double a) {
    return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? a * (x - 1) * (x - 2) * (x - 2) : 0;
}

// sin(pi x) / (pi x) for x >= 0, by Taylor's series, since libm's sine differs between machines.
static double sinc(double x) {
    const double pi = 3.141592653589793;
    const int64_t whole = (int64_t)(x + 0.5);
    double angle = pi * (x - (double)whole), series = 1;
    for (int n = 24; n > 0; n -= 2)
        series = 1 - series * angle * angle / (n * (n + 1));
    return whole == 0 ? series : (whole % 2 ? -angle : angle) * series / (pi * x);
}

static double reach_of(const ct_axis *axis, double scale) {
    int radius = axis->filter >= CT_SMOOTH_LINEAR ? (int)(axis->filter - CT_SMOOTH_LINEAR) + 1 : 2;
    return axis->filter >= CT_SMOOTH_LINEAR && scale > 1 ? radius * scale : radius;
}

static ct_window equal_window(const ct_axis *a, double scale, int64_t at, ct_weight *weight) {
    int64_t first, count = 1;
    weight->f64 = 1;
    if (a->filter == CT_SLIDING) {
        int64_t start = at * a->stride - a->padding, skipped = ct_ceil_div(ct_max(-start, 0), a->dilation);
        first = start + skipped * a->dilation;
        count = ct_min(a->size - skipped, ct_ceil_div(ct_max(a->inputs - first, 0), a->dilation));
        int64_t counted = a->counts_padding ? ct_min(a->size, a->inputs + a->padding - start) : count;
        weight->f64 = 1 / (scale != 0 ? scale : (double)ct_max(counted, 1));
    } else if (a->filter == CT_ADAPTIVE) {
        first = (int64_t)((__int128)at * a->inputs / a->outputs);
        count = (int64_t)(((__int128)(at + 1) * a->inputs + a->outputs - 1) / a->outputs) - first;
        weight->f64 = 1 / (double)count;
    } else {
        // PyTorch chooses the neighbour in float32, and so does this while that can tell the positions apart.
        double centre = (double)at + (a->filter == CT_NEAREST_EXACT ? 0.5 : 0);
        bool is_short = ct_max(a->inputs, a->outputs) < 1 << 22;
        first = ct_min(floor_of(is_short ? (float)centre * (float)scale : centre * scale), a->inputs - 1);
    }
    return (ct_window){first, count, weight};
}

// Taps beyond the ends read the end, so their weights go to it.
static ct_window interpolating_window(const ct_axis *a, double scale, int64_t at, ct_weight *weights) {
    const int radius = a->filter == CT_LINEAR ? 1 : 2;
    double place = a->align_corners ? scale * (double)at : scale * ((double)at + 0.5) - 0.5;
    if (a->filter == CT_LINEAR)
        place = a->inputs == a->outputs ? (double)at : place < 0 ? 0 : place;
    const int64_t left = ct_min(floor_of(place), a->inputs - 1), first = clamp(left + 1 - radius, 0, a->inputs - 1);
    const double fraction = place - (double)left < 1 ? place - (double)left : 1;
    for (int tap = 1 - radius; tap <= radius; tap++) {
        double distance = __builtin_fabs(tap - fraction);
        weights[clamp(left + tap, 0, a->inputs - 1) - first].f64 += radius == 1 ? 1 - distance : cubic(distance, -0.75);
    }
    return (ct_window){first, clamp(left + radius, 0, a->inputs - 1) - first + 1, weights};
}

// Taps beyond the ends are dropped, and the others scaled to a sum of 1.
static ct_window smoothing_window(const ct_axis *a, double scale, int64_t at, ct_weight *weights, int64_t most) {
    const double centre = scale * ((double)at + 0.5), reach = reach_of(a, scale);
    const int64_t first = clamp(floor_of(centre - reach + 0.5), 0, a->inputs);
    const int64_t count = clamp(ct_min(floor_of(centre + reach + 0.5), a->inputs) - first, 0, most);
    double total = 0;
    for (int64_t i = 0; i < count; i++) {
        double x = __builtin_fabs((double)(first + i) + 0.5 - centre) / (scale > 1 ? scale : 1);
        total += weights[i].f64 = a->filter == CT_SMOOTH_LINEAR  ? (x < 1 ? 1 - x : 0)
                                  : a->filter == CT_SMOOTH_CUBIC ? cubic(x, -0.5)
                                  : x < 3                        ? sinc(x) * sinc(x / 3)
                                                                 : 0;
    }
    for (int64_t i = 0; i < count && total != 0; i++)
        weights[i].f64 /= total;
    return (ct_window){first, count, weights};
}

static ct_status allocate(ct_taps *taps, int64_t weights, int64_t each) {
    const int64_t limit = INT64_MAX / (int64_t)sizeof(ct_window);
    if (taps->outputs > limit || weights > limit / each)
        return CT_NO_MEMORY;
    taps->weight_count = ct_max(weights * each, 1);
    taps->windows = ct_alloc(taps->outputs * (int64_t)sizeof(ct_window));
    taps->weights = ct_alloc(taps->weight_count * (int64_t)sizeof(ct_weight));
    if (!taps->windows || !taps->weights)
        return CT_NO_MEMORY;
    memset(taps->weights, 0, (size_t)taps->weight_count * sizeof(ct_weight));
    return CT_OK;
}

static ct_status tabulate(ct_taps *taps, const ct_axis *axis, double scale) {
    const bool is_equal = axis->filter <= CT_NEAREST_EXACT;
    const int64_t most = is_equal ? 1 : ct_min(floor_of(2 * reach_of(axis, scale)) + 2, axis->inputs);
    *taps = (ct_taps){axis->inputs, axis->outputs, axis->dilation, !is_equal};
    CT_TRY(allocate(taps, axis->outputs, most));
    for (int64_t at = 0; at < axis->outputs; at++) {
        ct_weight *weights = taps->weights + at * most;
        taps->windows[at] = is_equal                   ? equal_window(axis, scale, at, weights)
                            : axis->filter <= CT_CUBIC ? interpolating_window(axis, scale, at, weights)
                                                       : smoothing_window(axis, scale, at, weights, most);
    }
    return CT_OK;
}

// Neither end of a window ever moves back, so the windows that hold an input are consecutive.
static ct_status transpose(ct_taps *taps, const ct_taps *from) {
    *taps = (ct_taps){from->outputs, from->inputs, 1, 1};
    CT_TRY(allocate(taps, from->weight_count, 1));
    if (!from->weight_step)
        memcpy(taps->weights, from->weights, (size_t)from->weight_count * sizeof(ct_weight));
    ct_weight *next = taps->weights;
    for (int64_t at = 0, first = 0, end = 0; at < taps->outputs; at++) {
        while (end < from->outputs && from->windows[end].first <= at)
            end++;
        while (first < end && from->windows[first].first + from->windows[first].count <= at)
            first++;
        taps->windows[at] = (ct_window){first, end - first, from->weight_step ? next : taps->weights + first};
        for (int64_t i = first; i < end && from->weight_step; i++)
            *next++ = from->windows[i].weights[at - from->windows[i].first];
    }
    return CT_OK;
}

// A weight of 0 would cost time, and turn an infinite neighbour into NaN.
static void trim(ct_window *window) {
    while (window->count && window->weights[window->count - 1].f64 == 0)
        window->count--;
    while (window->count && window->weights[0].f64 == 0)
        window->first++, window->weights++, window->count--;
}

ct_status ct_taps_new(ct_taps *taps, const ct_axis *axis, double scale, bool transposed, ct_dtype dtype) {
    CT_TRY(tabulate(taps, axis, scale));
    if (transposed) {
        ct_taps forward = *taps;
        ct_status status = transpose(taps, &forward);
        ct_taps_free(&forward);
        CT_TRY(status);
    }
    for (int64_t at = 0; at < taps->outputs && taps->weight_step; at++)
        trim(&taps->windows[at]);
    for (int64_t i = 0; i < taps->weight_count && dtype != CT_F64; i++)
        taps->weights[i] = dtype == CT_F32 ? (ct_weight){.f32 = (float)taps->weights[i].f64} : (ct_weight){.i64 = 1};
    return CT_OK;
}

void ct_taps_free(ct_taps *taps) {
    if (taps->windows)
        ct_free(taps->windows, taps->outputs * (int64_t)sizeof(ct_window));
    ct_free(taps->weights, taps->weight_count * (int64_t)sizeof(ct_weight));
}
