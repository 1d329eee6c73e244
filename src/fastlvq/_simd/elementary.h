/* Vector exp and log, good to a few units in the last place. */
#ifndef FASTLVQ_ELEMENTARY_H
#define FASTLVQ_ELEMENTARY_H

#include "vec.h"

#if FL_BITS == 32
enum { MANTISSA_BITS = 23, EXPONENT_BIAS = 127, EXP_TERMS = 7, LOG_TERMS = 4 };
#define SMALLEST_NORMAL 0x1p-126f
#else
enum { MANTISSA_BITS = 52, EXPONENT_BIAS = 1023, EXP_TERMS = 13, LOG_TERMS = 10 };
#define SMALLEST_NORMAL 0x1p-1022
#endif

#define LN2 0.6931471805599453094
/* The high part has few bits, so that its product with an exponent is exact. */
#define LN2_HIGH 0.693359375
#define LN2_LOW (-2.1219444005469058277e-4)
#define MANTISSA_SPAN ((real)((lane_int)1 << MANTISSA_BITS))
/* Adding this rounds a small number to an integer, which then stands in the low bits. */
#define ROUNDER ((real)1.5 * MANTISSA_SPAN)

/* Results too small to be normal numbers are flushed to zero. */
INLINE vec vexp(vec x) {
    const vec lowest = splat((2 - EXPONENT_BIAS) * LN2), highest = splat(EXPONENT_BIAS * LN2);
    vec clamped = vmin(highest, vmax(lowest, x));
    vec rounded = clamped * (real)(1 / LN2) + ROUNDER, exponent = rounded - ROUNDER;
    vec rest = clamped - exponent * (real)LN2_HIGH - exponent * (real)LN2_LOW;
    double factorial = 1;
    UNROLL for (int k = 2; k <= EXP_TERMS; k++) factorial *= k;
    vec series = splat(1 / factorial);
    UNROLL for (int k = EXP_TERMS; k > 0; k--) {
        factorial /= k;
        series = series * rest + (real)(1 / factorial);
    }
    ivec biased = ((ivec)rounded - (ivec)splat(ROUNDER) + EXPONENT_BIAS) & (2 * EXPONENT_BIAS + 1);
    vec result = series * (vec)(biased << MANTISSA_BITS);
    return vselect(x < lowest, splat(0), vselect(x > highest, splat(INFINITY), result));
}

/* For x >= 0. With x = 2^e m and s = (m - 1) / (m + 1), log m = 2 (s + s^3 / 3 + s^5 / 5 + ...). */
INLINE vec vlog(vec x) {
    ivec subnormal = x < SMALLEST_NORMAL;
    ivec bits = (ivec)vselect(subnormal, x * MANTISSA_SPAN, vabs(x)) & ~(ivec)splat(-0.0);
    ivec whole = (bits - (ivec)splat(0.70710678118654752)) >> MANTISSA_BITS;
    vec mantissa = (vec)(bits - whole * ((lane_int)1 << MANTISSA_BITS));
    vec exponent = (vec)(whole - (subnormal & MANTISSA_BITS) + (ivec)splat(ROUNDER)) - ROUNDER;
    vec s = (mantissa - 1) / (mantissa + 1), square = s * s;
    vec series = splat(2.0 / (2 * LOG_TERMS + 1));
    UNROLL for (int k = LOG_TERMS - 1; k >= 0; k--)
        series = series * square + (real)(2.0 / (2 * k + 1));
    vec result = exponent * (real)LN2_HIGH + (s * series + exponent * (real)LN2_LOW);
    return vselect(x == 0, splat(-INFINITY), vselect(x < (real)INFINITY, result, x));
}

/* x^p for x > 0, and 0 for x = 0 whatever the sign of p. */
INLINE vec vpower(vec x, real p) { return vselect(x == 0, splat(0), vexp(vlog(x) * p)); }

#endif
