/* Exact search in a tree of boxes: depth first, and the nearest box first.
 *
 * A row's distance to a box is summed by the very operations of the direct formula, in its order,
 * from gaps that are no larger than those to any prototype in the box. Rounding never reverses an
 * order, so that sum is at most each such prototype's value, with no allowance for error. A box is
 * skipped if its distance and its least index would not enter the k best. */
#include "search_heap.h"
#include "search_measure.h"
#include "search_tree_build.h"

_Static_assert((int)FL_TREE_MAX_FEATURES <= (int)NARROW, "wider rows are summed in another order");

/* Up to this k the best are kept sorted in vectors, where an insertion needs no branch. */
enum { SORTED_K = 64, BOX_VECTORS = FANOUT / LANES, LEAF_VECTORS = LEAF / LANES };

typedef enum { ONE, SORTED, HEAP } Keeping;

typedef struct {
    real worst;
    ptrdiff_t worst_index, k;
    real *heap_values;
    ptrdiff_t *heap_indices;
    /* Ascending from [1]; [0] holds a value below any distance. */
    ivec values[SORTED_K / LANES + 1], indices[SORTED_K / LANES + 1];
} Best;

#define LANE_BEFORE(i, unused) ((i) + LANES - 1)

/* Values are compared by their bits, as they are not negative. */
INLINE void insert_sorted(Best *best, ptrdiff_t n_vectors, real value, lane_int index) {
    const ivec new_value = (ivec)splat(value), new_index = isplat(index);
    for (ptrdiff_t v = n_vectors; v > 0; v--) {
        const ivec values = best->values[v], indices = best->indices[v];
        const ivec values_before = SHUFFLE(best->values[v - 1], values, LANE_BEFORE, 0);
        const ivec indices_before = SHUFFLE(best->indices[v - 1], indices, LANE_BEFORE, 0);
        /* A true comparison is -1, so a lower index wins a tie. */
        const ivec stays = values < new_value - (indices < new_index);
        const ivec follows = values_before < new_value - (indices_before < new_index);
        best->values[v] = iselect(stays, values, iselect(follows, new_value, values_before));
        best->indices[v] = iselect(stays, indices, iselect(follows, new_index, indices_before));
    }
}

INLINE lane_int index_at(const real *indices, ptrdiff_t i) {
    lane_int index;
    memcpy(&index, indices + i, sizeof index);
    return index;
}

/* Bit i is set where the i-th number of the vectors is at most `limit`. */
INLINE uint32_t within(const vec *vectors, int n_vectors, real limit) {
    uint32_t above = 0;
    UNROLL for (int v = 0; v < n_vectors; v++)
        above |= lanes_below((ivec)splat(limit), (ivec)vectors[v]) << v * LANES;
    return ~above;
}

INLINE real least_of(const vec *vectors, int n_vectors) {
    vec lowest = vectors[0];
    UNROLL for (int v = 1; v < n_vectors; v++) lowest = vmin(lowest, vectors[v]);
    return min_lanes(lowest);
}

/* A value that k (at most LANES) of the sums reach: the k-th least of the lanes' least. */
INLINE real reached_by(const vec sums[LEAF_VECTORS], ptrdiff_t k) {
    vec lowest = sums[0];
    UNROLL for (int v = 1; v < LEAF_VECTORS; v++) lowest = vmin(lowest, sums[v]);
    ivec n_below = isplat(0);
    UNROLL for (int i = 0; i < LANES; i++) n_below -= splat(lowest[i]) < lowest;
    return max_lanes(vselect(n_below < isplat((lane_int)k), lowest, splat(0)));
}

INLINE void keep_nearest(Best *best, const vec sums[LEAF_VECTORS], const real *indices) {
    const real value = least_of(sums, LEAF_VECTORS);
    if (value == INFINITY) return;
    ivec tied = isplat(INT32_MAX);
    UNROLL for (int v = 0; v < LEAF_VECTORS; v++)
        tied = least(tied, iselect(sums[v] == value, (ivec)load(indices + v * LANES), tied));
    FOLD_LANES(least, tied);
    const ptrdiff_t wins = -(ptrdiff_t)is_worse(best->worst, best->worst_index, value, tied[0]);
    best->worst_index ^= wins & (best->worst_index ^ tied[0]);
    best->worst = value < best->worst ? value : best->worst;
}

INLINE void search_leaf(Best *best, Keeping keeping, const real *row, const real *columns,
                        ptrdiff_t count, ptrdiff_t d) {
    vec sums[LEAF_VECTORS] = {0};
    for (ptrdiff_t f = 0; f < d; f++, columns += count)
        UNROLL for (int v = 0; v < LEAF_VECTORS; v++)
            sums[v] = add_square(sums[v], splat(row[f]) - load(columns + v * LANES));
    UNROLL for (int v = 0; v < LEAF_VECTORS; v++)
        sums[v] = vselect(lane_numbers() < isplat((lane_int)count - v * LANES), sums[v],
                          splat(INFINITY));
    if (keeping == ONE) {
        keep_nearest(best, sums, columns);
        return;
    }
    const ptrdiff_t k = best->k, n_vectors = (k + LANES - 1) / LANES;
    ivec limit = (ivec)splat(best->worst), limit_index = isplat((lane_int)best->worst_index);
    if (best->worst == INFINITY && k <= LANES)
        limit = least((ivec)splat(reached_by(sums, k)) + 1, limit);
    real values[LEAF];
    uint32_t lanes = 0;
    UNROLL for (int v = 0; v < LEAF_VECTORS; v++) {
        const ivec wins_tie = (ivec)load(columns + v * LANES) < limit_index;
        lanes |= lanes_below((ivec)sums[v], limit - wins_tie) << v * LANES;
        store(values + v * LANES, sums[v]);
    }
    if (!(lanes &= UINT32_MAX >> (LEAF - count))) return;
    do {
        const int lane = __builtin_ctz(lanes);
        const lane_int index = index_at(columns, lane);
        if (keeping == HEAP)
            offer_unordered(best->heap_values, best->heap_indices, k, values[lane], index);
        else
            insert_sorted(best, n_vectors, values[lane], index);
    } while (lanes &= lanes - 1);
    if (keeping == SORTED) {
        memcpy(&best->worst, (const lane_int *)(best->values + 1) + k - 1, sizeof(real));
        best->worst_index = index_at((const real *)(best->indices + 1), k - 1);
    } else
        best->worst = best->heap_values[0], best->worst_index = best->heap_indices[0];
}

/* A node on the path from the root, and the row's distance to each box that is still to open. */
typedef struct {
    const Node *node;
    vec boxes[BOX_VECTORS];
} Level;

INLINE void open_node(Level *level, const Node *node, const real *row, ptrdiff_t d) {
    vec sums[BOX_VECTORS] = {0};
    for (ptrdiff_t f = 0; f < d; f++)
        UNROLL for (int v = 0; v < BOX_VECTORS; v++) {
            const vec low = load(node->sides[f][0] + v * LANES), x = splat(row[f]);
            const vec high = load(node->sides[f][1] + v * LANES);
            sums[v] = add_square(sums[v], x - vmax(vmin(x, high), low));
        }
    level->node = node;
    UNROLL for (int v = 0; v < BOX_VECTORS; v++) level->boxes[v] = sums[v];
}

/* Returns the number of nodes and leaves opened. */
INLINE ptrdiff_t search_row(Best *best, Keeping keeping, const fl_tree *tree, const real *row,
                            ptrdiff_t d) {
    Level path[MAX_DEPTH];
    ptrdiff_t visits = 1;
    open_node(path, node_at(tree, 0, d), row, d);
    for (int depth = 0; depth >= 0;) {
        Level *level = path + depth;
        const real nearest = least_of(level->boxes, BOX_VECTORS);
        if (nearest > best->worst || nearest == INFINITY) {
            depth--;
            continue;
        }
        const int branch = __builtin_ctz(within(level->boxes, BOX_VECTORS, nearest));
        UNROLL for (int v = 0; v < BOX_VECTORS; v++)
            level->boxes[v] = vselect(lane_numbers() == isplat(branch - v * LANES), splat(INFINITY),
                                      level->boxes[v]);
        const Node *node = level->node;
        if (is_worse(nearest, node->least_index[branch], best->worst, best->worst_index)) continue;
        const ptrdiff_t first = node->first[branch], count = node->count[branch];
        if (count == IS_NODE) open_node(path + ++depth, node_at(tree, first, d), row, d), visits++;
        for (ptrdiff_t i = 0; i < count; i += LEAF, visits++)
            search_leaf(best, keeping, row, record_at(tree, first + i, d),
                        lesser(count - i, LEAF), d);
    }
    return visits;
}

INLINE ptrdiff_t search_rows(const fl_query *q, const fl_tree *tree, Keeping keeping, ptrdiff_t d,
                             double *visits) {
    const ptrdiff_t k = keeping == ONE ? 1 : q->k;
    ptrdiff_t bad_row = -1, n_visits = 0;
    Best best = {.k = k, .values = {isplat(-1)}};
    for (ptrdiff_t i = 0; i < q->n; i++) {
        const real *row = (const real *)q->rows + i * d;
        real *values = best.heap_values = (real *)q->value + i * k;
        ptrdiff_t *indices = best.heap_indices = q->index + i * k;
        best.worst = INFINITY, best.worst_index = 0;
        for (ptrdiff_t v = 1; keeping == SORTED && (v - 1) * LANES < k; v++)
            best.values[v] = (ivec)splat(INFINITY), best.indices[v] = isplat(0);
        for (ptrdiff_t j = 0; keeping == HEAP && j < k; j++) values[j] = INFINITY, indices[j] = 0;

        int is_finite = 1;
        for (ptrdiff_t f = 0; f < d; f++) is_finite &= isfinite(row[f]) != 0;
        if (is_finite) n_visits += search_row(&best, keeping, tree, row, d);

        if (keeping == ONE) values[0] = best.worst, indices[0] = best.worst_index;
        if (keeping == HEAP) sort_heap(values, indices, k);
        for (ptrdiff_t j = 0; keeping == SORTED && j < k; j++) {
            memcpy(values + j, (const lane_int *)(best.values + 1) + j, sizeof(real));
            indices[j] = index_at((const real *)(best.indices + 1), j);
        }
        if (bad_row < 0 && best.worst == INFINITY) bad_row = i;
    }
    *visits += (double)n_visits;
    return bad_row;
}

INLINE ptrdiff_t search_any_k(const fl_query *q, const fl_tree *tree, ptrdiff_t d, double *visits) {
    return q->k == 1 ? search_rows(q, tree, ONE, d, visits)
                     : search_rows(q, tree, SORTED, d, visits);
}

static ptrdiff_t k_nearest(const fl_query *q, const fl_tree *tree, double *visits) {
    return q->k > SORTED_K ? search_rows(q, tree, HEAP, q->d, visits)
           : q->d == 2     ? search_any_k(q, tree, 2, visits)
           : q->d == 3     ? search_any_k(q, tree, 3, visits)
                           : search_any_k(q, tree, q->d, visits);
}

const fl_trees FL_EXPORT(fl_trees) = {tree_bytes, plant, grow, k_nearest};
