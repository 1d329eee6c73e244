/* The k best prototypes of one row so far: a heap, worst on top, kept in the output arrays. */
#ifndef FASTLVQ_SEARCH_HEAP_H
#define FASTLVQ_SEARCH_HEAP_H

#include "vec.h"

INLINE int is_worse(real value, ptrdiff_t index, real other_value, ptrdiff_t other_index) {
    return (value > other_value) | ((value == other_value) & (index > other_index));
}

INLINE void replace_top(real *values, ptrdiff_t *indices, ptrdiff_t size, real value,
                        ptrdiff_t index) {
    ptrdiff_t place = 0;
    for (ptrdiff_t child = 1; child < size; place = child, child = 2 * place + 1) {
        if (child + 1 < size)
            child += is_worse(values[child + 1], indices[child + 1], values[child], indices[child]);
        if (!is_worse(values[child], indices[child], value, index)) break;
        values[place] = values[child], indices[place] = indices[child];
    }
    values[place] = value, indices[place] = index;
}

/* Prototypes are offered in ascending order, so a tie keeps the lower index. NaN never enters. */
INLINE void offer(real *values, ptrdiff_t *indices, ptrdiff_t k, real value, ptrdiff_t index) {
    if (value < values[0]) replace_top(values, indices, k, value, index);
}

/* The same, for prototypes in any order. */
INLINE void offer_unordered(real *values, ptrdiff_t *indices, ptrdiff_t k, real value,
                            ptrdiff_t index) {
    if (is_worse(values[0], indices[0], value, index))
        replace_top(values, indices, k, value, index);
}

INLINE void sort_heap(real *values, ptrdiff_t *indices, ptrdiff_t k) {
    for (ptrdiff_t last = k - 1; last > 0; last--) {
        real value = values[last];
        ptrdiff_t index = indices[last];
        values[last] = values[0], indices[last] = indices[0];
        replace_top(values, indices, last, value, index);
    }
}

#endif
