/* The core's peak rate of multiply-adds: the yardstick of the benchmarks. */
#ifndef FASTLVQ_PEAK_H
#define FASTLVQ_PEAK_H

#include <stddef.h>

#include "dispatch.h"

typedef struct {
    /* Runs independent multiply-adds in registers, and returns how many. */
    double (*multiply_adds)(ptrdiff_t steps);
    /* Runs multiply-adds that each wait for the one before. */
    void (*chained_multiply_adds)(ptrdiff_t steps);
} fl_peak;

FL_DECLARE_TABLES(fl_peak, fl_peak_f32);
FL_DECLARE_TABLES(fl_peak, fl_peak_f64);

static inline const fl_peak *fl_peak_for(int level, int is_double) {
    return is_double ? FL_TABLE(fl_peak_f64, level) : FL_TABLE(fl_peak_f32, level);
}

#endif
