/* The vector type of one instruction set (FL_LEVEL) and precision (FL_BITS), and its basics. */
#ifndef FASTLVQ_VEC_H
#define FASTLVQ_VEC_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define VEC_BYTES 64
#elif defined(__AVX2__)
#define VEC_BYTES 32
#else
#define VEC_BYTES 16
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
#define VEC_REGISTERS 32
#else
#define VEC_REGISTERS 16
#endif

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")

/* FL_TYPED(x) is x_f32 or x_f64; FL_EXPORT(x) appends the level too. */
#define FL_TYPED(name) PASTE(name##_f, FL_BITS)
#define FL_EXPORT(name) PASTE(PASTE(PASTE(name##_f, FL_BITS), _), FL_LEVEL)

#if FL_BITS == 32
typedef float real;
typedef int32_t lane_int;
#define X86_SUFFIX _ps
#else
typedef double real;
typedef int64_t lane_int;
#define X86_SUFFIX _pd
#endif

#define LANES (VEC_BYTES * 8 / FL_BITS)
typedef real vec __attribute__((vector_size(VEC_BYTES)));
typedef lane_int ivec __attribute__((vector_size(VEC_BYTES)));

/* X86(min) is _mm512_min_ps, _mm256_min_pd and so on. */
#if VEC_BYTES == 64
#define X86(op) PASTE(_mm512_##op, X86_SUFFIX)
#elif VEC_BYTES == 32
#define X86(op) PASTE(_mm256_##op, X86_SUFFIX)
#else
#define X86(op) PASTE(_mm_##op, X86_SUFFIX)
#endif

/* EACH_LANE(f, arg) is f(0, arg), f(1, arg), ... for every lane. */
#define LANES_2(f, a, i) f(i, a), f(i + 1, a)
#define LANES_4(f, a, i) LANES_2(f, a, i), LANES_2(f, a, i + 2)
#define LANES_8(f, a, i) LANES_4(f, a, i), LANES_4(f, a, i + 4)
#define LANES_16(f, a, i) LANES_8(f, a, i), LANES_8(f, a, i + 8)
#if LANES == 16
#define EACH_LANE(f, a) LANES_16(f, a, 0)
#elif LANES == 8
#define EACH_LANE(f, a) LANES_8(f, a, 0)
#elif LANES == 4
#define EACH_LANE(f, a) LANES_4(f, a, 0)
#else
#define EACH_LANE(f, a) LANES_2(f, a, 0)
#endif

#if defined(__clang__)
#define SHUFFLE(a, b, f, arg) __builtin_shufflevector(a, b, EACH_LANE(f, arg))
#else
#define SHUFFLE(a, b, f, arg) __builtin_shuffle(a, b, (ivec){EACH_LANE(f, arg)})
#endif

#define LANE_SAME(i, value) (value)
#define LANE_PLUS(i, offset) ((i) + (offset))
#define LANE_XOR(i, bit) (((i) ^ (bit)) % LANES)
#define LANE_ZIP(i, half) ((i) / 2 + (half) * LANES / 2 + (i) % 2 * LANES)

INLINE vec splat(real value) { return (vec){EACH_LANE(LANE_SAME, value)}; }
INLINE ivec isplat(lane_int value) { return (ivec){EACH_LANE(LANE_SAME, value)}; }
INLINE ivec lane_numbers(void) { return (ivec){EACH_LANE(LANE_PLUS, 0)}; }

INLINE vec load(const real *from) {
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store(real *to, vec v) { memcpy(to, &v, sizeof v); }

/* The first `count` (0 to LANES) values, then zeros; reads nothing past them. */
INLINE vec load_first(const real *from, ptrdiff_t count) {
#if VEC_BYTES == 64
    return X86(maskz_loadu)((1u << count) - 1, from);
#elif VEC_BYTES == 32
    return X86(maskload)(from, (__m256i)(lane_numbers() < isplat((lane_int)count)));
#else
    vec v = splat(0);
    UNROLL for (int i = 0; i < LANES; i++) if (i < count) v[i] = from[i];
    return v;
#endif
}

INLINE ivec iselect(ivec mask, ivec yes, ivec no) { return (mask & yes) | (~mask & no); }
INLINE vec vselect(ivec mask, vec yes, vec no) { return (vec)iselect(mask, (ivec)yes, (ivec)no); }
INLINE vec vabs(vec v) { return (vec)((ivec)v & ~(ivec)splat(-0.0)); }

/* Both give `b` where either argument is NaN. */
#if defined(__x86_64__)
INLINE vec vmin(vec a, vec b) { return X86(min)(a, b); }
INLINE vec vmax(vec a, vec b) { return X86(max)(a, b); }
#else
INLINE vec vmin(vec a, vec b) { return vselect(a < b, a, b); }
INLINE vec vmax(vec a, vec b) { return vselect(a > b, a, b); }
#endif
INLINE vec vadd(vec a, vec b) { return a + b; }

/* Folds the lanes of `v` with `op`, leaving the result in every lane. */
#define FOLD_LANES(op, v)                                      \
    do {                                                       \
        if (LANES > 8) v = op(v, SHUFFLE(v, v, LANE_XOR, 8));  \
        if (LANES > 4) v = op(v, SHUFFLE(v, v, LANE_XOR, 4));  \
        if (LANES > 2) v = op(v, SHUFFLE(v, v, LANE_XOR, 2));  \
        v = op(v, SHUFFLE(v, v, LANE_XOR, 1));                 \
    } while (0)

INLINE real sum_lanes(vec v) { FOLD_LANES(vadd, v); return v[0]; }
INLINE real min_lanes(vec v) { FOLD_LANES(vmin, v); return v[0]; }
INLINE real max_lanes(vec v) { FOLD_LANES(vmax, v); return v[0]; }

/* Transposes a square of LANES vectors by repeated perfect shuffles. */
INLINE void transpose_square(vec rows[LANES]) {
    UNROLL for (int round = 1; round < LANES; round *= 2) {
        vec zipped[LANES];
        UNROLL for (int i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = SHUFFLE(rows[i], rows[i + LANES / 2], LANE_ZIP, 0);
            zipped[2 * i + 1] = SHUFFLE(rows[i], rows[i + LANES / 2], LANE_ZIP, 1);
        }
        UNROLL for (int i = 0; i < LANES; i++) rows[i] = zipped[i];
    }
}

#endif
