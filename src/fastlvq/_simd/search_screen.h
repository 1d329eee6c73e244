/* The screen: rules out prototypes in 16-bit integer arithmetic. search_screen.c has the proof. */
#ifndef FASTLVQ_SEARCH_SCREEN_H
#define FASTLVQ_SEARCH_SCREEN_H

#include <stddef.h>
#include <stdint.h>

#include "dispatch.h"

enum {
    FL_SCREEN_BLOCK = 256, /* prototypes sifted in one call */
    FL_SCREEN_MAX_K = 128,
    FL_SCREEN_MAX_FEATURES = 1 << 14,
    FL_SCREEN_PADDING = 32, /* `codes` and `norms` have room for a multiple of this many rows */
};

/* The prototypes, rounded to a grid. */
typedef struct {
    ptrdiff_t m, d;
    int is_double;
    const void *centre; /* (d,), in the data's precision */
    double scale;       /* grid steps to a unit of the data */
    int32_t *codes;     /* (m, ceil(d / 2)) pairs of 16-bit coordinates, 64-byte aligned */
    int32_t *norms;     /* (m,) squared lengths */
} fl_grid;

/* A few rows on the grid, and what the screen has learnt about them. */
typedef struct fl_tile fl_tile;

typedef struct {
    uint16_t row, prototype; /* counted from the start of the tile and of the block */
} fl_candidate;

typedef struct {
    ptrdiff_t tile_rows;
    size_t (*tile_bytes)(ptrdiff_t d, ptrdiff_t k);
    /* Sets the scale, codes and norms. `radius` is the farthest that a prototype lies from the
     * centre. Returns 0 if there is no usable grid. */
    int (*pack)(fl_grid *grid, const void *prototypes, double radius);
    /* Starts a tile. `shift` carries the coarseness of its grid from one tile to the next. */
    void (*load)(const fl_grid *grid, fl_tile *tile, const void *rows, ptrdiff_t count,
                 ptrdiff_t k, int *shift);
    /* Lists the pairs that may be among the k nearest, in the block that starts at `first`; those
     * of one row ascend. Returns their number, or -1 if there are more than `capacity`.
     * Meanwhile it draws `ahead_bytes` at `ahead` into the cache. */
    ptrdiff_t (*sift)(const fl_grid *grid, fl_tile *tile, ptrdiff_t first, fl_candidate *found,
                      ptrdiff_t capacity, const void *ahead, ptrdiff_t ahead_bytes);
} fl_screen;

FL_DECLARE_TABLES(fl_screen, fl_screen_f32);

#if defined(__x86_64__)
extern const fl_screen fl_screen_f32_vnni;
#endif

static inline const fl_screen *fl_screen_for(int level) {
#if defined(__x86_64__)
    if (level == FL_AVX512 && fl_supports_vnni()) return &fl_screen_f32_vnni;
#endif
    return FL_TABLE(fl_screen_f32, level);
}

#endif
