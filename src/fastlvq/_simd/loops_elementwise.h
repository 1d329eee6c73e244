/* Loops that map each value on its own. */
#include "elementary.h"

#define EACH_VECTOR(i, width) for (ptrdiff_t i = 0; i < (width); i += LANES)

INLINE vec zero_if_nan(vec v) { return (vec)((ivec)v & (v == v)); }

static void standardize(const real *x, const real *offset, const real *scale, ptrdiff_t count,
                        real *out) {
    EACH_VECTOR(i, count) {
        vec v = count - i >= LANES ? load(x + i) : load_first(x + i, count - i);
        store(out + i, (v - load(offset + i)) * load(scale + i));
    }
}

static void difference(const real *a, const real *b, real factor, ptrdiff_t width, real *out) {
    EACH_VECTOR(i, width) store(out + i, zero_if_nan(load(a + i) - load(b + i)) * factor);
}

static void add_scaled(const real *x, real factor, ptrdiff_t width, real *out) {
    EACH_VECTOR(i, width) store(out + i, load(out + i) + load(x + i) * factor);
}

static void exponentials(const real *x, ptrdiff_t width, real *out) {
    EACH_VECTOR(i, width) store(out + i, vexp(load(x + i)));
}

static void logarithms(const real *x, ptrdiff_t width, real *out) {
    EACH_VECTOR(i, width) store(out + i, vlog(load(x + i)));
}

static void signed_power(const real *x, real p, ptrdiff_t width, real *out) {
    EACH_VECTOR(i, width) {
        vec v = load(x + i), power = vpower(vabs(v), p);
        store(out + i, vselect(v < 0, -power, power));
    }
}

static void activate(int kind, real steepness, const real *x, ptrdiff_t width, real *value,
                     real *slope) {
    EACH_VECTOR(i, width) {
        vec z = load(x + i) * steepness, decay = vexp(-vabs(z)), share = 1 / (1 + decay);
        vec sigmoid = vselect(z > 0, share, decay * share);
        if (kind == FL_SIGMOID) {
            store(value + i, sigmoid);
            store(slope + i, steepness * decay * share * share);
        } else {
            /* The last term restores what rounding took from 1 + decay. */
            vec log1p = vlog(1 + decay) + (decay - ((1 + decay) - 1)) * share;
            store(value + i, (vmax(splat(0), z) + log1p) * (1 / steepness));
            store(slope + i, sigmoid);
        }
    }
}
