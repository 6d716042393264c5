// The inner loop of sweep_accuracy.py's pass over every float32. NumPy would take several times as long.
#include <math.h>
#include <stdint.h>

typedef union {
    double value;
    int64_t bits;
} number;

// Infinity counts as the float after the largest. NaN passes.
static inline double limited(double x) { return fabs(x) > 0x1p128 ? copysign(0x1p128, x) : x; }

// The largest error in ULPs, where an ULP is at least that of `floor`. One NaN against a number is an infinite error.
double largest_error(const float *actual, const double *exact, int64_t count, double floor) {
    int64_t largest = 0; // as bits, which order like the numbers and put NaN on top
    for (int64_t i = 0; i < count; i++) {
        double got = limited(actual[i]), wanted = limited(exact[i]);
        double size = fabs(wanted) > floor ? fabs(wanted) : floor;
        number binade = {size < 0x1p127 ? size : 0x1p127};
        number per_ulp = {.bits = (2 * 1023 + 23 - (binade.bits >> 52)) << 52};
        number error = {(got != got) & (wanted != wanted) ? 0 : fabs((got - wanted) * per_ulp.value)};
        largest = error.bits > largest ? error.bits : largest;
    }
    double result = (number){.bits = largest}.value;
    return isnan(result) ? INFINITY : result;
}
