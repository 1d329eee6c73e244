/* The tree's layout, and how it is built.
 *
 * Each prototype is copied into a record: its coordinates, its index, and padding. Records are
 * split in place, as in a k-d tree, and a few such splits make one node. A leaf's records are then
 * transposed, so that a search reads a different prototype into each lane. */
#ifndef FASTLVQ_SEARCH_TREE_BUILD_H
#define FASTLVQ_SEARCH_TREE_BUILD_H

#include "search_lanes.h"
#include "search_tree.h"

enum {
    FANOUT = FL_TREE_FANOUT,
    LEAF = 32,
    MAX_DEPTH = 24,
    /* Parts come out uneven, so a node aims at fewer branches than it has room for. */
    USUAL_FANOUT = 10,
    SPLIT_SAMPLE = 12,
    /* From this size on the root uses all its branches, so that threads can share them. */
    SHARED_SIZE = 1 << 14,
    /* Nodes are allotted one for so many records. Should they run out, leaves grow larger. */
    RECORDS_PER_NODE = 16,
    UNIT = 16 / sizeof(real),
    MAX_WIDTH = FL_TREE_MAX_FEATURES + 1,
    IS_NODE = -1,
};

typedef struct {
    int32_t first[FANOUT]; /* a leaf's first record, or a node's number */
    int32_t count[FANOUT]; /* a leaf's records, or IS_NODE */
    int32_t least_index[FANOUT];
    real sides[][2][FANOUT]; /* by feature: the low and the high side of each branch's box */
} Node;

INLINE ptrdiff_t record_width(ptrdiff_t d) { return (d + UNIT) / UNIT * UNIT; }

INLINE size_t node_bytes(ptrdiff_t d) {
    return sizeof(Node) + (size_t)d * 2 * FANOUT * sizeof(real);
}

INLINE Node *node_at(const fl_tree *tree, ptrdiff_t number, ptrdiff_t d) {
    return (Node *)(tree->nodes + (size_t)number * node_bytes(d));
}

INLINE real *record_at(const fl_tree *tree, ptrdiff_t number, ptrdiff_t d) {
    return (real *)tree->records + number * record_width(d);
}

INLINE size_t all_node_bytes(ptrdiff_t m, ptrdiff_t d) {
    return (size_t)(m / RECORDS_PER_NODE + 1) * node_bytes(d);
}

/* A search reads up to LEAF numbers past the last record. */
static size_t tree_bytes(ptrdiff_t m, ptrdiff_t d) {
    return 64 + all_node_bytes(m, d) + (size_t)(m * record_width(d) + LEAF) * sizeof(real);
}

/* The box around every `step`-th of `count` records. */
INLINE void enclose(const real *records, ptrdiff_t count, ptrdiff_t step, ptrdiff_t width,
                    real *low, real *high) {
    typedef real unit __attribute__((vector_size(16), aligned(sizeof(real))));
    for (ptrdiff_t f = 0; f < width; f += UNIT) {
        unit lo = *(const unit *)(records + f), hi = lo;
        for (ptrdiff_t i = step; i < count; i += step) {
            const unit x = *(const unit *)(records + i * width + f);
#if defined(__x86_64__)
            lo = PASTE(_mm_min, X86_SUFFIX)(x, lo), hi = PASTE(_mm_max, X86_SUFFIX)(x, hi);
#else
            lo = vmin(x, lo), hi = vmax(x, hi);
#endif
        }
        memcpy(low + f, &lo, sizeof lo), memcpy(high + f, &hi, sizeof hi);
    }
}

/* Splits at a sample's mean, along its widest feature. Returns the size of the first part. */
INLINE ptrdiff_t split_records(real *records, ptrdiff_t count, ptrdiff_t d, ptrdiff_t width) {
    real low[MAX_WIDTH], high[MAX_WIDTH], widest = 0, sum = 0, n_sampled = 0;
    ptrdiff_t step = count / (count > 32 * LEAF ? 8 * SPLIT_SAMPLE : SPLIT_SAMPLE) | 1, axis = 0;
    for (;; step = 1) {
        enclose(records, count, step, width, low, high);
        for (ptrdiff_t f = 0; f < d; f++) {
            const real extent = high[f] - low[f];
            axis = extent > widest ? f : axis;
            widest = extent > widest ? extent : widest;
        }
        if (widest > 0) break;
        if (step == 1) return count / 2; /* They are all the same point. */
    }
    for (ptrdiff_t i = 0; i < count; i += step) sum += records[i * width + axis], n_sampled++;
    real pivot = sum / n_sampled;
    if (!(pivot > low[axis] && pivot <= high[axis])) pivot = high[axis];

    /* Lomuto's partition, which swaps always and so needs no branch. */
    real *border = records;
    for (real *record = records; record < records + count * width; record += width) {
        const ptrdiff_t advance = -(ptrdiff_t)(record[axis] < pivot) & width;
        for (ptrdiff_t f = 0; f < width; f += UNIT) {
            real mine[UNIT], theirs[UNIT];
            memcpy(mine, record + f, 16), memcpy(theirs, border + f, 16);
            memcpy(record + f, theirs, 16), memcpy(border + f, mine, 16);
        }
        border += advance;
    }
    return (border - records) / width;
}

static ptrdiff_t split(const fl_tree *tree, ptrdiff_t first, ptrdiff_t end) {
    const ptrdiff_t d = tree->d, width = record_width(d), count = end - first;
    real *records = record_at(tree, first, d);
    return first + (width == UNIT       ? split_records(records, count, d, UNIT)
                    : width == 2 * UNIT ? split_records(records, count, d, 2 * UNIT)
                                        : split_records(records, count, d, width));
}

/* Splits the largest part while it has over `most` records. Returns the number of parts. */
static int cut(const fl_tree *tree, ptrdiff_t first, ptrdiff_t end, ptrdiff_t most,
               ptrdiff_t cuts[FANOUT + 1]) {
    int n_parts = 1;
    for (cuts[0] = first, cuts[1] = end; n_parts < FANOUT; n_parts++) {
        int largest = 0;
        for (int i = 1; i < n_parts; i++)
            largest = cuts[i + 1] - cuts[i] > cuts[largest + 1] - cuts[largest] ? i : largest;
        if (cuts[largest + 1] - cuts[largest] <= most) break;
        for (int i = n_parts; i > largest; i--) cuts[i + 1] = cuts[i];
        cuts[largest + 1] = split(tree, cuts[largest], cuts[largest + 2]);
    }
    return n_parts;
}

/* The size of branch that leaves the lowest nodes full, since most nodes are there. */
INLINE ptrdiff_t branch_size(ptrdiff_t count) {
    ptrdiff_t size = LEAF;
    while (size * USUAL_FANOUT < count) size *= USUAL_FANOUT;
    return size;
}

/* Every branch becomes an empty leaf, infinitely far from any row. */
static void clear_node(Node *node, ptrdiff_t d) {
    for (int i = 0; i < FANOUT; i++)
        node->first[i] = node->count[i] = 0, node->least_index[i] = INT32_MAX;
    for (ptrdiff_t f = 0; f < d; f++)
        for (int i = 0; i < FANOUT; i++)
            node->sides[f][0][i] = INFINITY, node->sides[f][1][i] = -INFINITY;
}

static void make_leaf(const fl_tree *tree, Node *parent, int branch, ptrdiff_t first,
                      ptrdiff_t end) {
    const ptrdiff_t d = tree->d, width = record_width(d);
    real low[MAX_WIDTH], high[MAX_WIDTH], copy[LEAF * MAX_WIDTH];
    enclose(record_at(tree, first, d), end - first, 1, width, low, high);
    for (ptrdiff_t f = 0; f < d; f++)
        parent->sides[f][0][branch] = low[f], parent->sides[f][1][branch] = high[f];
    parent->first[branch] = (int32_t)first, parent->count[branch] = (int32_t)(end - first);
    lane_int least_index = INT32_MAX, index;
    for (; first < end; first += LEAF) {
        const ptrdiff_t count = lesser(end - first, LEAF);
        real *records = record_at(tree, first, d);
        memcpy(copy, records, (size_t)(count * width) * sizeof(real));
        for (ptrdiff_t i = 0; i < count; i++) {
            for (ptrdiff_t f = 0; f <= d; f++)
                memcpy(records + f * count + i, copy + i * width + f, sizeof(real));
            memcpy(&index, copy + i * width + d, sizeof index);
            least_index = index < least_index ? index : least_index;
        }
    }
    parent->least_index[branch] = (int32_t)least_index;
}

typedef struct {
    ptrdiff_t next, end;
} FreeNodes;

static void make_branch(const fl_tree *tree, Node *parent, int branch, ptrdiff_t first,
                        ptrdiff_t end, FreeNodes *nodes, int depth) {
    const ptrdiff_t d = tree->d;
    if (end - first <= LEAF || nodes->next == nodes->end || depth == MAX_DEPTH) {
        make_leaf(tree, parent, branch, first, end);
        return;
    }
    parent->first[branch] = (int32_t)nodes->next, parent->count[branch] = IS_NODE;
    Node *node = node_at(tree, nodes->next++, d);
    clear_node(node, d);
    ptrdiff_t cuts[FANOUT + 1];
    const int n_parts = cut(tree, first, end, branch_size(end - first), cuts);
    for (int i = 0; i < n_parts; i++) {
        make_branch(tree, node, i, cuts[i], cuts[i + 1], nodes, depth + 1);
        parent->least_index[branch] =
            (int32_t)lesser(parent->least_index[branch], node->least_index[i]);
    }
    for (ptrdiff_t f = 0; f < d; f++) {
        vec low = splat(INFINITY), high = -low;
        UNROLL for (int i = 0; i < FANOUT; i += LANES) {
            low = vmin(low, load(node->sides[f][0] + i));
            high = vmax(high, load(node->sides[f][1] + i));
        }
        parent->sides[f][0][branch] = min_lanes(low), parent->sides[f][1][branch] = max_lanes(high);
    }
}

static int plant(fl_tree *tree, const void *prototypes, char *memory) {
    const ptrdiff_t m = tree->m, d = tree->d, width = record_width(d);
    tree->nodes = memory + -(uintptr_t)memory % 64;
    tree->records = tree->nodes + all_node_bytes(m, d);
    for (ptrdiff_t j = 0; j < m; j++) {
        real *record = record_at(tree, j, d);
        const real *prototype = (const real *)prototypes + j * d;
        const lane_int index = (lane_int)j;
        if ((m - j) * d >= width) /* The padding is then filled from the next prototypes. */
            for (ptrdiff_t f = 0; f < width; f += UNIT) memcpy(record + f, prototype + f, 16);
        else
            for (ptrdiff_t f = 0; f < width; f++) record[f] = f < d ? prototype[f] : 0;
        memcpy(record + d, &index, sizeof index);
    }
    memset(record_at(tree, m, d), 0, LEAF * sizeof(real));
    clear_node(node_at(tree, 0, d), d);
    return cut(tree, 0, m, m < SHARED_SIZE ? branch_size(m) : LEAF, tree->cuts);
}

static void grow(fl_tree *tree, int branch) {
    const ptrdiff_t first = tree->cuts[branch], end = tree->cuts[branch + 1];
    FreeNodes nodes = {1 + first / RECORDS_PER_NODE, 1 + end / RECORDS_PER_NODE};
    make_branch(tree, node_at(tree, 0, tree->d), branch, first, end, &nodes, 1);
}

#endif
