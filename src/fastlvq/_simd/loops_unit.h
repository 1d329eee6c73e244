/* Rows over their Euclidean lengths. */
#include <float.h>

/* Above this, the squares that underflowed are too small to have changed their sum. */
#define LEAST_SQUARES (FL_BITS == 32 ? FLT_MIN / FLT_EPSILON : DBL_MIN / DBL_EPSILON)

INLINE vec vsqrt(vec v) {
#if defined(__x86_64__)
    return X86(sqrt)(v);
#else
    UNROLL for (int i = 0; i < LANES; i++) v[i] = sqrt(v[i]);
    return v;
#endif
}

/* For a row whose squares underflow or overflow. */
static void unit_row_of_any_length(const real *x, ptrdiff_t length, real *out) {
    double largest = 0, squares = 0;
    /* With fmax, gcc 12 for Arm crashes in vectorising this loop. */
    for (ptrdiff_t k = 0; k < length; k++) largest = fabs(x[k]) > largest ? fabs(x[k]) : largest;
    for (ptrdiff_t k = 0; k < length; k++) squares += (x[k] / largest) * (x[k] / largest);
    for (ptrdiff_t k = 0; k < length; k++) out[k] = x[k] / largest / sqrt(squares);
}

/* Up to LANES rows share one root and one division. `room` is the number of values left in `out`. */
INLINE void some_unit_rows(const real *rows, int count, ptrdiff_t length, ptrdiff_t room, real *out) {
    const ptrdiff_t rest = length % LANES, whole = length - rest;
    vec total[LANES] = {0}, tail[LANES] = {0};
    if (rest) {
        UNROLL for (int i = 0; i < count; i++) {
            tail[i] = load_first(rows + i * length + whole, rest);
            total[i] = tail[i] * tail[i];
        }
    }
    EACH_VECTOR(k, whole) UNROLL for (int i = 0; i < count; i++)
        total[i] += load(rows + i * length + k) * load(rows + i * length + k);
    transpose_square(total);
    vec squares = total[0];
    UNROLL for (int i = 1; i < LANES; i++) squares += total[i];
    const vec factors = 1 / vsqrt(squares);
    UNROLL for (int i = 0; i < count; i++) {
        const real *x = rows + i * length;
        real *unit = out + i * length;
        if (!(squares[i] > LEAST_SQUARES && squares[i] < INFINITY)) {
            unit_row_of_any_length(x, length, unit);
            continue;
        }
        EACH_VECTOR(k, whole) store(unit + k, load(x + k) * factors[i]);
        if (rest) {
            /* A whole vector spills into the next rows, which are written afterwards. */
            const vec last = tail[i] * factors[i];
            if (i * length + whole + LANES <= room) store(unit + whole, last);
            else memcpy(unit + whole, &last, rest * sizeof(real));
        }
    }
}

static void unit_rows(const real *rows, ptrdiff_t count, ptrdiff_t length, real *out) {
    ptrdiff_t i = 0;
    for (; i + LANES <= count; i += LANES)
        some_unit_rows(rows + i * length, LANES, length, (count - i) * length, out + i * length);
    for (; i < count; i++) some_unit_rows(rows + i * length, 1, length, length, out + i * length);
}
