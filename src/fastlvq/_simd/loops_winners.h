/* The least of many distances. Ties go to the lowest index, and NaN never wins. */

typedef struct {
    vec least;
    ivec index;
} leader;

INLINE leader no_leader(void) { return (leader){splat(INFINITY), isplat(-1)}; }

INLINE void challenge(leader *best, vec values, ivec index, ivec allowed) {
    ivec better = allowed & (values < best->least);
    best->least = vselect(better, values, best->least);
    best->index = iselect(better, index, best->index);
}

INLINE ivec imin(ivec a, ivec b) { return iselect(a < b, a, b); }

INLINE lane_int overall_leader(leader best, real *least) {
    vec lowest = best.least;
    FOLD_LANES(vmin, lowest);
    ivec index = iselect(best.least == lowest, best.index, isplat(INT32_MAX));
    FOLD_LANES(imin, index);
    *least = lowest[0];
    return index[0];
}

static ptrdiff_t first_least(const real *values, ptrdiff_t count) {
    leader best = no_leader();
    real least;
    EACH_VECTOR(j, count) {
        ivec index = lane_numbers() + (lane_int)j;
        challenge(&best, load(values + j), index, index < (lane_int)count);
    }
    return overall_leader(best, &least);
}

static void winners(const real *values, const lane_int *labels, ptrdiff_t count, lane_int label,
                    lane_int *winner, real *least) {
    leader correct = no_leader(), wrong = no_leader();
    EACH_VECTOR(j, count) {
        ivec index = lane_numbers() + (lane_int)j, present = index < (lane_int)count;
        ivec same = (ivec)load((const real *)(labels + j)) == label;
        challenge(&correct, load(values + j), index, present & same);
        challenge(&wrong, load(values + j), index, present & ~same);
    }
    winner[0] = overall_leader(correct, least);
    winner[1] = overall_leader(wrong, least + 1);
}

static void column_winners(const real *values, const lane_int *labels, ptrdiff_t count,
                           const lane_int *column_labels, ptrdiff_t width, lane_int *winner,
                           real *least) {
    /* Two vectors at a time hide the latency of each comparison. */
    for (ptrdiff_t i = 0; i < width; i += 2 * LANES) {
        leader best[2][2] = {{no_leader(), no_leader()}, {no_leader(), no_leader()}};
        for (ptrdiff_t j = 0; j < count; j++) {
            UNROLL for (int v = 0; v < 2; v++) {
                ivec same = (ivec)load((const real *)(column_labels + i + v * LANES)) == labels[j];
                vec value = load(values + j * width + i + v * LANES);
                challenge(&best[0][v], value, isplat((lane_int)j), same);
                challenge(&best[1][v], value, isplat((lane_int)j), ~same);
            }
        }
        UNROLL for (int side = 0; side < 2; side++) UNROLL for (int v = 0; v < 2; v++) {
            store(least + side * width + i + v * LANES, best[side][v].least);
            store((real *)(winner + side * width + i + v * LANES), (vec)best[side][v].index);
        }
    }
}
