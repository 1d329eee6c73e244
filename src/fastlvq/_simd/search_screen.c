/* The screen: exact integer distances between rounded points rule out most prototypes.
 *
 * Lengths are in grid steps. A prototype w is centred, scaled and rounded to integers W. A row x
 * is rounded to 2^s X, on a grid that is coarser by the shift s >= 0. W and X are shorter than
 * 2^15, so the score floor(|W|^2 / 2^(s+1)) - X.W is exact in 32 bits, and the rounded points lie
 * r apart, where
 *
 *     r^2 = 4^s |X|^2 + 2^(s+1) (score + f),   0 <= f < 1.
 *
 * Rounding moves a coordinate by at most 0.51 of its step (0.5, and three float roundings of a
 * number below 2^15). By the triangle inequality, r is then within 0.51 sqrt(d) (1 + 2^s) of the
 * true distance. The direct formula's own rounding changes that distance by a factor within
 * 1 +- g, g = (d + 4) 2^-24, and its underflow by at most sqrt(2 d tiny) units of the data, where
 * tiny is the least normal number. Let e be the sum of the two absolute errors.
 *
 * If k prototypes lie within R of the rounded row, then the k nearest by the direct formula, and
 * all that tie with them, lie within (R + e) (1 + g) / (1 - g) + e <= (R + 2 e) (1 + 3 g).
 * Every prototype within that reach is a candidate, which the caller measures directly. */
#include "search_screen.h"

#include <float.h>

#include "search_lanes.h"

#if defined(__aarch64__)
#include <arm_neon.h>
#endif

/* The register tile is VECTORS of rows by COLUMNS prototypes. A GROUP fills a lane's bitmap. */
enum {
    VECTORS = VEC_REGISTERS == 32 ? 3 : 2,
    COLUMNS = VEC_BYTES == 64 ? 8 : 4,
    TILE_ROWS = VECTORS * LANES,
    GROUP = 32,
    GROUPS = FL_SCREEN_BLOCK / GROUP,
    MAX_SHIFT = 12,
};

#define LONGEST 32700.0f
/* The prototypes leave some room, so that rows like them need no shift. */
#define PROTOTYPE_LENGTH 26000.0

typedef uint32_t uvec __attribute__((vector_size(VEC_BYTES)));

struct fl_tile {
    ptrdiff_t count, k;
    int shift; /* above MAX_SHIFT if the rows fit on no grid */
    float error;
    vec norms[VECTORS];
    ivec data[];         /* [k][VECTORS] lowest scores, ascending; then [pairs][VECTORS] codes */
};

INLINE ptrdiff_t pair_count(ptrdiff_t d) { return (d + 1) / 2; }

static size_t tile_bytes(ptrdiff_t d, ptrdiff_t k) {
    return sizeof(fl_tile) + (size_t)(k + pair_count(d)) * VECTORS * sizeof(ivec);
}

/* Adds the dot product of each lane's two 16-bit numbers in `a` and `b`. */
INLINE ivec add_products(ivec sum, ivec a, ivec b) {
#if defined(__AVX512VNNI__)
    /* With the intrinsic, gcc copies every accumulator in every step. */
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#elif VEC_BYTES == 64
    return sum + (ivec)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif VEC_BYTES == 32
    return sum + (ivec)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__x86_64__)
    return sum + (ivec)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
    return sum + (a >> 16) * (b >> 16) + ((ivec)((uvec)a << 16) >> 16) * ((ivec)((uvec)b << 16) >> 16);
#endif
}

/* `count` (0 to LANES) coordinates from `row + f`, centred and scaled; then zeros. */
INLINE vec load_scaled(const void *row, const void *centre, ptrdiff_t f, ptrdiff_t count,
                       double scale, int is_double) {
    if (!is_double) {
        const float *x = (const float *)row + f, *c = (const float *)centre + f;
        vec centred = count == LANES ? load(x) - load(c) : load_first(x, count) - load_first(c, count);
        return centred * (float)scale;
    }
    typedef double half __attribute__((vector_size(VEC_BYTES)));
    union {
        half halves[2];
        double whole __attribute__((vector_size(2 * VEC_BYTES)));
    } scaled;
    UNROLL for (int h = 0; h < 2; h++) {
        ptrdiff_t start = lesser(h * LANES / 2, count), words = lesser(2 * (count - start), LANES);
        const float *x = (const float *)row + 2 * (f + start);
        const float *c = (const float *)centre + 2 * (f + start);
        half centred = count == LANES ? (half)load(x) - (half)load(c)
                                      : (half)load_first(x, words) - (half)load_first(c, words);
        scaled.halves[h] = centred * scale;
    }
    return __builtin_convertvector(scaled.whole, vec);
}

/* Rounds `width` (up to 2 LANES) features of LANES rows to pairs of integers, a row to a lane. */
INLINE void round_square(const fl_grid *grid, const char *const rows[LANES], ptrdiff_t f,
                         ptrdiff_t width, double scale, int is_double, vec *peak,
                         vec square[LANES]) {
    const vec to_integer = splat(0x1.8p23f); /* leaves the nearest integer in the low bits */
    ptrdiff_t pairs = pair_count(width);
    UNROLL for (int i = 0; i < LANES; i++) {
        vec low = load_scaled(rows[i], grid->centre, f, pairs, scale, is_double);
        vec high = load_scaled(rows[i], grid->centre, f + pairs, width - pairs, scale, is_double);
        *peak = vmax(vmax(vabs(low), vabs(high)), *peak);
        square[i] = (vec)(((uvec)(low + to_integer) & 0xffff) | (uvec)(high + to_integer) << 16);
    }
    transpose_square(square);
}

INLINE vec round_rows_of(const fl_grid *grid, const char *first, ptrdiff_t count, double scale,
                         int is_double, ivec *codes, ptrdiff_t stride) {
    const ptrdiff_t d = grid->d;
    const char *rows[LANES];
    for (int i = 0; i < LANES; i++) rows[i] = first + lesser(i, count - 1) * d * (4 << is_double);
    vec peak = splat(0), norms = splat(0);
    for (ptrdiff_t f = 0; f < d; f += 2 * LANES) {
        vec square[LANES];
        if (d - f >= 2 * LANES)
            round_square(grid, rows, f, 2 * LANES, scale, is_double, &peak, square);
        else
            round_square(grid, rows, f, d - f, scale, is_double, &peak, square);
        UNROLL for (int i = 0; i < LANES; i++) {
            if (f + 2 * i >= d) break;
            ivec code = codes[(f / 2 + i) * stride] = (ivec)square[i];
            norms += __builtin_convertvector(add_products(isplat(0), code, code), vec);
        }
    }
    return max_lanes(peak) <= LONGEST ? norms : splat(INFINITY);
}

/* Rounds up to LANES rows, repeating the last, into codes[pair * stride]. Returns their squared
 * lengths to within a factor 1 +- g, or infinity if a coordinate does not fit. A row with NaN
 * gets arbitrary codes, which is harmless: it measures NaN from any candidate. */
static vec round_rows(const fl_grid *grid, const void *rows, ptrdiff_t first, ptrdiff_t count,
                      double scale, ivec *codes, ptrdiff_t stride) {
    first = lesser(first, count - 1);
    const char *start = (const char *)rows + first * grid->d * (4 << grid->is_double);
    return grid->is_double ? round_rows_of(grid, start, count - first, scale, 1, codes, stride)
                           : round_rows_of(grid, start, count - first, scale, 0, codes, stride);
}

/* The most, in grid steps, that underflow in the direct formula changes a distance. */
static double underflow_error(const fl_grid *grid) {
    return sqrt(2.0 * (double)grid->d * (grid->is_double ? DBL_MIN : FLT_MIN)) * grid->scale;
}

static int pack(fl_grid *grid, const void *prototypes, double radius) {
    const ptrdiff_t pairs = pair_count(grid->d);
    grid->scale = PROTOTYPE_LENGTH / radius;
    if (!(grid->scale > 0 && underflow_error(grid) < PROTOTYPE_LENGTH / 100)) return 0;
    if (!grid->is_double) grid->scale = (float)grid->scale;
    for (ptrdiff_t j = 0; j < grid->m; j += LANES) {
        ivec *panel = (ivec *)(grid->codes + j * pairs), norms = isplat(0);
        vec rough = round_rows(grid, prototypes, j, grid->m, grid->scale, panel, 1);
        if (max_lanes(rough) > LONGEST * LONGEST) return 0;
        for (ptrdiff_t p = 0; p < pairs; p++) norms = add_products(norms, panel[p], panel[p]);
        memcpy(grid->norms + j, &norms, sizeof norms);
    }
    return 1;
}

static void load_tile(const fl_grid *grid, fl_tile *tile, const void *rows, ptrdiff_t count,
                      ptrdiff_t k, int *shift) {
    float longest = INFINITY;
    tile->count = count, tile->k = k;
    for (tile->shift = *shift; tile->shift <= MAX_SHIFT; tile->shift += 1 + tile->shift / 2) {
        vec norms = splat(0);
        for (int v = 0; v < VECTORS; v++) {
            /* The minus sign of the score goes into the row. */
            tile->norms[v] = round_rows(grid, rows, v * LANES, count, -grid->scale / (1 << tile->shift),
                                        tile->data + k * VECTORS + v, VECTORS);
            norms = vmax(norms, tile->norms[v]);
        }
        if ((longest = max_lanes(norms)) <= LONGEST * LONGEST) break;
    }
    *shift = (int)lesser(tile->shift, MAX_SHIFT);
    if (tile->shift > MAX_SHIFT) return;
    for (; *shift > 0 && longest < LONGEST * LONGEST / 8; longest *= 4) --*shift;
    tile->error = (float)(0.51 * sqrt((double)grid->d) * (1 + (1 << tile->shift)) + underflow_error(grid));
    for (ptrdiff_t i = 0; i < k * VECTORS; i++) tile->data[i] = isplat(INT32_MAX);
}

INLINE vec square_root(vec v) {
#if defined(__x86_64__)
    return X86(sqrt)(v);
#else
    UNROLL for (int i = 0; i < LANES; i++) v[i] = sqrtf(v[i]);
    return v;
#endif
}

/* A score above every candidate's, given a `score` that k prototypes reach. Each step rounds up
 * by more than float arithmetic can lose. */
INLINE ivec score_limit(const fl_tile *tile, vec norms, ivec score, ptrdiff_t d) {
    const float g = (float)(d + 4) * 0x1p-24f, step = (float)(1 << tile->shift);
    vec rough_score = __builtin_convertvector(score, vec);
    vec squared = norms * (step * step * (1 + 2 * g)) +
                  (rough_score + vabs(rough_score) * 0x1p-21f + 2) * (2 * step);
    vec radius = square_root(vmax(squared, splat(0)));
    vec growth = 2 * tile->error * (1 + 3 * g) + radius * (3 * g); /* reach - R */
    vec margin = growth * (2 * radius + growth) * (1.001f / (2 * step)) + 3;
    ivec fits = (margin < 0x1p28f) & (score < INT32_MAX);
    return iselect(fits, score + __builtin_convertvector((vec)((ivec)margin & fits), ivec),
                   isplat(INT32_MAX));
}

/* Sorts `score` into each lane's k lowest. */
INLINE void keep_lowest(ivec *lowest, ptrdiff_t k, ivec score) {
    if (k > 1 && !lanes_below(score, lowest[(k - 1) * VECTORS])) return;
    for (ptrdiff_t i = 0; i < k; i++) {
        ivec kept = lowest[i * VECTORS], lower = least(kept, score);
        lowest[i * VECTORS] = lower;
        score ^= kept ^ lower;
    }
}

/* The scores of the tile's rows against COLUMNS prototypes from number j on. */
INLINE void score_columns(const fl_grid *grid, const fl_tile *tile, ptrdiff_t j,
                          ivec sums[COLUMNS][VECTORS], uintptr_t *ahead, ptrdiff_t ahead_step) {
    const ptrdiff_t pairs = pair_count(grid->d);
    const int32_t *column = grid->codes + (j - j % LANES) * pairs + j % LANES;
    const ivec *rows = tile->data + tile->k * VECTORS;
    UNROLL for (int c = 0; c < COLUMNS; c++)
        UNROLL for (int v = 0; v < VECTORS; v++)
            sums[c][v] = isplat(grid->norms[j + c]) >> (tile->shift + 1);
    ptrdiff_t left = pairs;
    do {
        __builtin_prefetch((const void *)*ahead, 0, 2);
        *ahead += ahead_step;
        UNROLL for (int c = 0; c < COLUMNS; c++)
            UNROLL for (int v = 0; v < VECTORS; v++)
                sums[c][v] = add_products(sums[c][v], rows[v], isplat(column[c]));
        rows += VECTORS, column += LANES;
    } while (--left);
}

typedef struct {
    ivec scores[FL_SCREEN_BLOCK][VECTORS];
    ivec group_lowest[GROUPS][VECTORS];
} Block;

/* Scores `width` prototypes. The lowest of each COLUMNS counts towards the k lowest. */
static void score_block(const fl_grid *grid, fl_tile *tile, ptrdiff_t first, ptrdiff_t width,
                        Block *block, uintptr_t ahead, ptrdiff_t ahead_bytes) {
    const ptrdiff_t steps = (width + COLUMNS - 1) / COLUMNS * pair_count(grid->d);
    const ptrdiff_t ahead_step = lesser((ahead_bytes + steps - 1) / steps, 64);
    for (ptrdiff_t j = 0; j < width; j += COLUMNS) {
        ivec sums[COLUMNS][VECTORS];
        score_columns(grid, tile, first + j, sums, &ahead, ahead_step);
        UNROLL for (int v = 0; v < VECTORS; v++) {
            ivec lowest = sums[0][v], *group = &block->group_lowest[j / GROUP][v];
            UNROLL for (int c = 0; c < COLUMNS; c++) {
                block->scores[j + c][v] = sums[c][v];
                if (c) lowest = least(lowest, sums[c][v]);
            }
            *group = j % GROUP ? least(*group, lowest) : lowest;
            keep_lowest(tile->data + v, tile->k, lowest);
        }
    }
}

/* Bit c of a lane is set where the group's prototype c scores below the limit. */
INLINE ivec group_bitmap(const Block *block, ptrdiff_t start, ptrdiff_t width, int v, ivec limit) {
    ivec bits = isplat(0);
    UNROLL for (int c = 0; c < GROUP; c++) {
        if (c % COLUMNS == 0 && start + c >= width) break;
        bits = where_below(block->scores[start + c][v], limit, bits | (int32_t)(1u << c), bits);
    }
    return bits & (int32_t)(UINT32_MAX >> (GROUP - lesser(width - start, GROUP)));
}

static ptrdiff_t sift(const fl_grid *grid, fl_tile *tile, ptrdiff_t first, fl_candidate *found,
                      ptrdiff_t capacity, const void *ahead, ptrdiff_t ahead_bytes) {
    enum { WORD_GROUPS = 64 / LANES < GROUPS ? 64 / LANES : GROUPS };
    if (tile->shift > MAX_SHIFT) return -1;
    const ptrdiff_t width = lesser(grid->m - first, FL_SCREEN_BLOCK);
    Block block;
    score_block(grid, tile, first, width, &block, (uintptr_t)ahead, ahead_bytes);

    ptrdiff_t n_found = 0;
    for (int v = 0; v < VECTORS; v++) {
        ivec limit = score_limit(tile, tile->norms[v], tile->data[(tile->k - 1) * VECTORS + v], grid->d);
        limit = where_below(lane_numbers(), isplat((int32_t)tile->count - v * LANES), limit,
                            isplat(INT32_MIN));
        /* One word flags the lanes of several groups, which saves mispredicted loop exits. */
        for (ptrdiff_t start = 0; start < width; start += WORD_GROUPS * GROUP) {
            uint32_t bitmaps[WORD_GROUPS * LANES];
            uint64_t flags = 0;
            for (int g = 0; g < WORD_GROUPS && start + g * GROUP < width; g++) {
                uint64_t lanes = lanes_below(block.group_lowest[start / GROUP + g][v], limit);
                flags |= lanes << g * LANES;
                if (first > 0 && !lanes) continue;
                ivec bits = group_bitmap(&block, start + g * GROUP, width, v, limit);
                memcpy(bitmaps + g * LANES, &bits, sizeof bits);
            }
            for (; flags; flags &= flags - 1) {
                unsigned flag = (unsigned)__builtin_ctzll(flags);
                uint32_t bits = bitmaps[flag];
                do {
                    if (n_found == capacity) return -1;
                    found[n_found++] = (fl_candidate){
                        (uint16_t)(v * LANES + flag % LANES),
                        (uint16_t)(start + flag / LANES * GROUP + __builtin_ctz(bits))};
                } while (bits &= bits - 1);
            }
        }
    }
    return n_found;
}

const fl_screen FL_EXPORT(fl_screen) = {TILE_ROWS, tile_bytes, pack, load_tile, sift};
