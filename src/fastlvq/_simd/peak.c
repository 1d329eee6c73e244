#include "peak.h"

#include "vec.h"

/* Enough chains to hide the latency of every multiply-add unit. */
enum { CHAINS = VEC_REGISTERS * 3 / 4 };

static double multiply_adds(ptrdiff_t steps) {
    volatile real opaque = 0.5; /* The compiler can neither predict nor drop the work. */
    const vec half = splat(opaque);
    vec chains[CHAINS], total = splat(0);
    UNROLL for (int i = 0; i < CHAINS; i++) chains[i] = splat(opaque + (real)i);
    for (ptrdiff_t step = 0; step < steps; step++)
        UNROLL for (int i = 0; i < CHAINS; i++) chains[i] = chains[i] * half + half;
    UNROLL for (int i = 0; i < CHAINS; i++) total += chains[i];
    opaque = sum_lanes(total);
    return (double)steps * CHAINS * LANES;
}

static void chained_multiply_adds(ptrdiff_t steps) {
    volatile real opaque = 0.5;
    real half = opaque, chain = opaque;
    for (ptrdiff_t step = 0; step < steps; step++) chain = chain * half + half;
    opaque = chain;
}

const fl_peak FL_EXPORT(fl_peak) = {multiply_adds, chained_multiply_adds};
