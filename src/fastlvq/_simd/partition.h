/* The vector loops of k-means. Rows and centres are unpadded, C-ordered and of one precision. */
#ifndef FASTLVQ_PARTITION_H
#define FASTLVQ_PARTITION_H

#include <stddef.h>

#include "dispatch.h"

typedef struct {
    /* The squared distances from x to the `count` centres that `chosen` numbers. */
    void (*measure)(const void *x, const void *centres, const ptrdiff_t *chosen, ptrdiff_t count,
                    ptrdiff_t d, double *out);
    /* mean += step (x - mean). A mean is double, so that small steps are not rounded away. */
    void (*blend)(double *mean, const void *x, double step, ptrdiff_t d);
    /* Rounds a mean to the rows' precision. */
    void (*round)(const double *mean, void *centre, ptrdiff_t d);
    /* Asks for a row to be drawn into the cache. */
    void (*prefetch)(const void *x, ptrdiff_t d);
} fl_partition;

FL_DECLARE_TABLES(fl_partition, fl_partition_f32);
FL_DECLARE_TABLES(fl_partition, fl_partition_f64);

static inline const fl_partition *fl_partition_for(int level, int is_double) {
    return is_double ? FL_TABLE(fl_partition_f64, level) : FL_TABLE(fl_partition_f32, level);
}

#endif
