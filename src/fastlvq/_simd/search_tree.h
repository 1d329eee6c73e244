/* A tree of boxes over the prototypes, for exact search in few dimensions. */
#ifndef FASTLVQ_SEARCH_TREE_H
#define FASTLVQ_SEARCH_TREE_H

#include "search.h"

enum { FL_TREE_MAX_FEATURES = 31, FL_TREE_FANOUT = 16 };

typedef struct {
    ptrdiff_t m, d;
    char *records, *nodes;
    ptrdiff_t cuts[FL_TREE_FANOUT + 1]; /* the records of the root's branches */
} fl_tree;

/* A tree is built by `plant`, then `grow` on each branch, in any order and on any thread. */
typedef struct {
    size_t (*bytes)(ptrdiff_t m, ptrdiff_t d);
    /* The prototypes must be finite. Returns the number of the root's branches. */
    int (*plant)(fl_tree *tree, const void *prototypes, char *memory);
    void (*grow)(fl_tree *tree, int branch);
    /* As fl_search.k_nearest. It adds the nodes and leaves that it opens to `visits`. */
    ptrdiff_t (*k_nearest)(const fl_query *query, const fl_tree *tree, double *visits);
} fl_trees;

FL_DECLARE_TABLES(fl_trees, fl_trees_f32);
FL_DECLARE_TABLES(fl_trees, fl_trees_f64);

static inline const fl_trees *fl_trees_for(int level, int is_double) {
    return is_double ? FL_TABLE(fl_trees_f64, level) : FL_TABLE(fl_trees_f32, level);
}

#endif
