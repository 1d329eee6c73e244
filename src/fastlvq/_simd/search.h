/* Exact search, squared Euclidean by default. Arrays are C-ordered, and of one precision. */
#ifndef FASTLVQ_SEARCH_H
#define FASTLVQ_SEARCH_H

#include "search_screen.h"

/* Another distance: from `row` to `count` prototypes from `first` on. The values last until the
 * next call. */
typedef const void *(*fl_measure)(void *context, const void *row, ptrdiff_t first, ptrdiff_t count);

typedef struct {
    const void *rows, *prototypes; /* (n, d) and (m, d) */
    ptrdiff_t n, m, d, k;
    ptrdiff_t *index; /* (n, k) */
    void *value;      /* (n, k); (n, m) for pairwise */
    fl_measure measure; /* NULL, or the distance of k_nearest, which needs a linear grid or none */
    void *context;
    /* Only if k > 1: each row's values are filled with a ceiling, and only lower ones may enter. */
    int has_ceilings;
} fl_query;

/* The query cut down to `count` rows from `first` on; `size` is the bytes of a number. */
static inline fl_query fl_some_rows(const fl_query *q, ptrdiff_t first, ptrdiff_t count,
                                    ptrdiff_t size) {
    fl_query part = *q;
    part.rows = (const char *)q->rows + first * q->d * size;
    part.n = count < q->n - first ? count : q->n - first;
    part.index = q->index + first * q->k;
    part.value = (char *)q->value + first * q->k * size;
    return part;
}

/* The searches return the first row with a value that is not finite, or -1. */
typedef struct {
    ptrdiff_t (*pairwise)(const fl_query *query);
    /* `grid` may be NULL. The screen changes the speed, never the result. It adds to `rechecks`
     * the number of distances that it left to be measured. */
    ptrdiff_t (*k_nearest)(const fl_query *query, const fl_grid *grid, double *rechecks);
    /* The steps of k_nearest, for a caller that picks the candidates: each once, in any order.
     * Between the steps, a row's first value is its k-th lowest so far. */
    void (*empty_heaps)(const fl_query *query);
    void (*offer_pairs)(const fl_query *query, const fl_pair *pairs, ptrdiff_t count);
    ptrdiff_t (*sort_heaps)(const fl_query *query);
} fl_search;

FL_DECLARE_TABLES(fl_search, fl_search_f32);
FL_DECLARE_TABLES(fl_search, fl_search_f64);

static inline const fl_search *fl_search_for(int level, int is_double) {
    return is_double ? FL_TABLE(fl_search_f64, level) : FL_TABLE(fl_search_f32, level);
}

#endif
