// grid_sample and its gradients. Places are in the lanes, and only the reads and writes of pixels are scalar. The
// formulas are those of `_taps` in ctensor/nn/functional/_grids.py.
#include "ops/layers/kernels.h"
#include "simd/simd.h"

enum { MOST_TAPS = 4, MOST_CORNERS = 16, RUN = CT_SAMPLED_RUN };

// A corner is one tap of each axis. Where it lies outside, its offset in a plane is 0, so that no read needs a branch.
typedef struct {
    int count;
    elem coordinates[3][RUN];
    ielem offsets[MOST_CORNERS][RUN];
    ielem inside[MOST_CORNERS][RUN]; // all ones, or 0
    elem weights[MOST_CORNERS][RUN];
} corners;

typedef struct {
    vec pixels[MOST_TAPS], weights[MOST_TAPS];
    vec slopes[MOST_TAPS]; // of the weights, in the grid's coordinate
} axis_taps;

CT_INLINE ivec to_integers(vec x) {
#if VEC_BYTES
    return __builtin_convertvector(x, ivec);
#else
    return (ivec)x;
#endif
}

// Moves a place from beyond the border to the pixel that stands for it, and carries its slope along.
CT_INLINE vec folded_in(const ct_sampling *s, vec place, elem length, vec *slope) {
    if (s->padding == CT_PAD_ZEROS)
        return place;
    const elem span = length - (elem)s->align_corners, edge = s->align_corners ? 0 : (elem)-0.5;
    if (s->padding == CT_PAD_REFLECTION && span != 0) {
        const vec from_edge = place - edge, period = v_splat(2 * span);
        const vec offset = v_fma(-v_floor(from_edge / period), period, from_edge);
        const mask is_forward = v_lt(offset, v_splat(span));
        place = v_select(is_forward, offset, period - offset) + edge;
        *slope = v_select(is_forward, *slope, -*slope);
    }
    const mask is_past_start = v_gt(place, v_zero()), is_before_end = v_lt(place, v_splat(length - 1));
    *slope = v_or_zero(m_and(is_past_start, is_before_end), *slope);
    return v_or_zero(is_past_start, v_select(is_before_end, place, v_splat(length - 1)));
}

// Keys' cubic at the distances t and 1 + t, and its slopes there.
CT_INLINE void cubic_pair(axis_taps *a, int near, int far, vec t, vec rest, vec slope) {
    a->weights[near] = ((elem)1.25 * t - (elem)2.25) * t * t + 1;
    a->weights[far] = (elem)-0.75 * t * rest * rest;
    a->slopes[near] = ((elem)3.75 * t - (elem)4.5) * t * slope;
    a->slopes[far] = (elem)-0.75 * rest * (1 - 3 * t) * slope;
}

static void find_taps(axis_taps *a, const ct_sampling *s, const elem *coordinates, elem length) {
    const vec shifted = v_load(coordinates) + 1;
    vec place = s->align_corners ? shifted / 2 * (length - 1) : (shifted * length - 1) / 2;
    vec slope = v_splat((length - (elem)s->align_corners) / 2);
    if (s->taps < 4)
        place = folded_in(s, place, length, &slope);
    if (s->padding != CT_PAD_REFLECTION) // nothing changes further out, and infinity has no fraction
        place = v_min(v_splat(length + 3), v_max(v_splat(-4), place));
    const vec left = v_floor(place), t = place - left;
    if (s->taps == 1) {
        a->pixels[0] = v_rint(place), a->weights[0] = v_splat(1), a->slopes[0] = v_zero();
    } else if (s->taps == 2) {
        a->pixels[0] = left, a->weights[0] = left + 1 - place, a->slopes[0] = -slope;
        a->pixels[1] = left + 1, a->weights[1] = t, a->slopes[1] = slope;
    } else {
        cubic_pair(a, 1, 0, t, 1 - t, slope);
        cubic_pair(a, 2, 3, 1 - t, t, -slope);
        for (int i = 0; i < 4; i++)
            a->pixels[i] = folded_in(s, left + (elem)(i - 1), length, &slope);
    }
}

// Gives each axis its own row of coordinates, in whole vectors. The grid lists the last axis first.
static void split_grid(corners *c, const ct_sampled_run *run) {
    const int64_t dims = run->sampling->dims;
    for (int64_t d = 0; d < dims; d++) {
        const elem *first = (const elem *)run->grid + dims - 1 - d;
        for (int64_t i = 0; i < run->count; i++)
            c->coordinates[d][i] = first[i * dims];
        for (int64_t i = run->count; i % LANES; i++)
            c->coordinates[d][i] = 0;
    }
}

CT_INLINE void find_axes(axis_taps axes[], const ct_sampling *s, const corners *c, int64_t at) {
    for (int64_t d = 0; d < s->dims; d++)
        find_taps(&axes[d], s, c->coordinates[d] + at, (elem)s->lengths[d]);
}

// There are 1, 2 or 4 taps, so a corner's number has taps / 2 bits for each axis.
CT_INLINE int tap_of(const ct_sampling *s, int corner, int64_t axis) {
    return corner >> (s->dims - 1 - axis) * (s->taps / 2) & (int)(s->taps - 1);
}

static void find_corners(corners *c, const ct_sampled_run *run) {
    const ct_sampling *s = run->sampling;
    c->count = 1 << s->dims * (s->taps / 2);
    split_grid(c, run);
    for (int64_t at = 0; at < run->count; at += LANES) {
        axis_taps axes[3];
        find_axes(axes, s, c, at);
        for (int corner = 0; corner < c->count; corner++) {
            mask is_inside = m_first(LANES);
            ivec offset = i_splat(0);
            vec weight = v_splat(1);
            for (int64_t d = 0; d < s->dims; d++) {
                const vec pixel = axes[d].pixels[tap_of(s, corner, d)];
                is_inside = m_and(is_inside, m_and(v_ge(pixel, v_zero()), v_lt(pixel, v_splat((elem)s->lengths[d]))));
                offset = offset * (ielem)s->lengths[d] + to_integers(v_or_zero(is_inside, pixel));
                weight *= axes[d].weights[tap_of(s, corner, d)];
            }
            v_store(c->offsets[corner] + at, v_or_zero(is_inside, v_from_bits(offset)));
            v_store(c->inside[corner] + at, v_or_zero(is_inside, v_from_bits(i_splat(-1))));
            v_store(c->weights[corner] + at, weight);
        }
    }
}

// One corner of a vector of places, or 0 where it lies outside.
CT_INLINE vec read_corner(const elem *plane, const corners *c, int corner, int64_t at) {
#if VEC_BYTES
    vec value = v_zero();
    UNROLLED
    for (int i = 0; i < LANES; i++)
        value[i] = plane[c->offsets[corner][at + i]];
#else
    const vec value = plane[c->offsets[corner][at]];
#endif
    return v_from_bits(v_bits(value) & v_bits(v_load(c->inside[corner] + at)));
}

// The planes are too many for the hardware to follow. In a smooth grid the next run's pixels lie about this far on.
CT_INLINE void fetch_ahead(const elem *y, const elem *plane, const corners *c, int64_t at) {
    prefetch(y, RUN * ELEM_SIZE);
    prefetch(plane + c->offsets[c->count - 1][at], 2 * RUN * ELEM_SIZE);
}

static void sample(const ct_sampled_run *run) {
    corners c;
    find_corners(&c, run);
    for (int64_t channel = 0; channel < run->channels; channel++) {
        const elem *plane = (const elem *)run->x + channel * run->pixels;
        for (int64_t at = 0; at < run->count; at += LANES) {
            vec sum = v_splat((elem)-0.0);
            for (int corner = 0; corner < c.count; corner++)
                sum += read_corner(plane, &c, corner, at) * v_load(c.weights[corner] + at);
            elem *out = (elem *)run->y + channel * run->sampling->places + at;
            v_store_n(out, sum, run->count - at);
            fetch_ahead(out, plane, &c, at);
        }
    }
}

static void add_input_gradient(const ct_sampled_run *run) {
    corners c;
    find_corners(&c, run);
    for (int64_t channel = 0; channel < run->channels; channel++) {
        const elem *g = (const elem *)run->y + channel * run->sampling->places;
        elem *plane = (elem *)run->x + channel * run->pixels, terms[RUN];
        for (int64_t at = 0; at < run->count; at += LANES)
            fetch_ahead(g + at, plane, &c, at);
        for (int corner = 0; corner < c.count; corner++) {
            for (int64_t at = 0; at < run->count; at += LANES)
                v_store(terms + at, v_grad_mul(v_load_n(g + at, run->count - at), v_load(c.weights[corner] + at)));
            for (int64_t i = 0; i < run->count; i++)
                if (c.inside[corner][i])
                    plane[c.offsets[corner][i]] += terms[i];
        }
    }
}

static void find_grid_gradient(const ct_sampled_run *run) {
    const ct_sampling *s = run->sampling;
    corners c;
    find_corners(&c, run);
    memset(c.weights, 0, (size_t)c.count * sizeof *c.weights); // from here on they are the weights' gradients
    for (int64_t channel = 0; channel < run->channels; channel++) {
        const elem *plane = (const elem *)run->x + channel * run->pixels;
        for (int64_t at = 0; at < run->count; at += LANES) {
            const elem *upstream = (const elem *)run->y + channel * s->places + at;
            const vec g = v_load_n(upstream, run->count - at);
            fetch_ahead(upstream, plane, &c, at);
            for (int corner = 0; corner < c.count; corner++) {
                const vec value = read_corner(plane, &c, corner, at);
                v_store(c.weights[corner] + at, v_load(c.weights[corner] + at) + v_grad_mul(g, value));
            }
        }
    }
    for (int64_t at = 0; at < run->count; at += LANES) {
        axis_taps axes[3];
        find_axes(axes, s, &c, at);
        for (int64_t moved = 0; moved < s->dims; moved++) {
            vec_parts total = {v_zero()};
            for (int corner = 0; corner < c.count; corner++) {
                vec term = v_load(c.weights[corner] + at);
                for (int64_t d = 0; d < s->dims; d++)
                    term = d == moved ? term : v_grad_mul(term, axes[d].weights[tap_of(s, corner, d)]);
                const vec slope = axes[moved].slopes[tap_of(s, corner, moved)];
                total.value += v_or_zero(v_ne(slope, v_zero()), v_grad_mul(term, slope));
            }
            for (int64_t i = 0; i < ct_min(LANES, run->count - at); i++)
                ((elem *)run->grid_gradient)[(at + i + 1) * s->dims - 1 - moved] = total.lane[i];
        }
    }
}

CT_EXPORT_KERNELS(sampling) = {sample, add_input_gradient, find_grid_gradient};
