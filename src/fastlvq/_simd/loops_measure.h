/* Distances that reduce feature by feature, with features or with vectors in the lanes. */

/* Calls f(kind, ...) with `kind` as a constant, so that each kind gets a loop of its own. */
#define SPECIALISE(kind, f, ...)                               \
    switch (kind) {                                            \
        case FL_SQUARES: f(FL_SQUARES, __VA_ARGS__); break;    \
        case FL_WEIGHTED: f(FL_WEIGHTED, __VA_ARGS__); break;  \
        case FL_ABSOLUTE: f(FL_ABSOLUTE, __VA_ARGS__); break;  \
        case FL_LARGEST: f(FL_LARGEST, __VA_ARGS__); break;    \
        case FL_MISMATCH: f(FL_MISMATCH, __VA_ARGS__); break;  \
        default: f(FL_PRODUCT, __VA_ARGS__);                   \
    }

INLINE vec add_term(int kind, vec total, vec a, vec b, vec weight) {
    vec gap = kind == FL_WEIGHTED ? zero_if_nan(a - b) : a - b;
    switch (kind) {
        case FL_SQUARES: return total + gap * gap;
        case FL_WEIGHTED: return total + weight * gap * gap;
        case FL_ABSOLUTE: return total + vabs(gap);
        case FL_LARGEST: return vmax(total, vabs(gap));
        case FL_MISMATCH: return total + (vec)((a != b) & (ivec)splat(1));
        default: return total + a * b;
    }
}

/* Powers are taken of differences over the largest one, so that no p or unit overflows. */
INLINE vec power_unit(vec largest) { return 1 / vmax(splat(SMALLEST_NORMAL), largest); }

INLINE vec power_term(vec a, vec b, vec unit, real p) {
    vec gap = vabs(a - b) * unit;
#if defined(__x86_64__)
    if (p == (real)0.5) return X86(sqrt)(gap);
#endif
    if (p == 2) return gap * gap;
    return p == 3 ? gap * gap * gap : vpower(gap, p);
}

INLINE vec power_root(vec total, vec unit, real p) { return vpower(total, 1 / p) / unit; }

INLINE void some_rows(int kind, int count, const real *weights, const real *x, const real *rows,
                      ptrdiff_t width, real *out) {
    vec total[4] = {0};
    EACH_VECTOR(k, width) {
        vec weight = kind == FL_WEIGHTED ? load(weights + k) : splat(1);
        UNROLL for (int j = 0; j < count; j++)
            total[j] = add_term(kind, total[j], load(x + k), load(rows + j * width + k), weight);
    }
    UNROLL for (int j = 0; j < count; j++)
        out[j] = kind == FL_LARGEST ? max_lanes(total[j]) : sum_lanes(total[j]);
}

INLINE void all_rows(int kind, const real *weights, const real *x, const real *rows,
                     ptrdiff_t count, ptrdiff_t width, real *out) {
    ptrdiff_t j = 0;
    for (; j + 4 <= count; j += 4) some_rows(kind, 4, weights, x, rows + j * width, width, out + j);
    for (; j + 2 <= count; j += 2) some_rows(kind, 2, weights, x, rows + j * width, width, out + j);
    if (j < count) some_rows(kind, 1, weights, x, rows + j * width, width, out + j);
}

static void measure_rows(int kind, real p, const real *weights, const real *x, const real *rows,
                         ptrdiff_t count, ptrdiff_t width, real *out) {
    SPECIALISE(kind == FL_POWER ? FL_LARGEST : kind, all_rows, weights, x, rows, count, width, out)
    for (ptrdiff_t j = 0; kind == FL_POWER && j < count; j++) {
        vec unit = power_unit(splat(out[j])), total = splat(0);
        EACH_VECTOR(k, width) total += power_term(load(x + k), load(rows + j * width + k), unit, p);
        out[j] = power_root(splat(sum_lanes(total)), unit, p)[0];
    }
}

INLINE void column_tile(int kind, int vectors, const real *weights, const real *row,
                        const real *columns, ptrdiff_t depth, ptrdiff_t width, real *out) {
    vec total[8] = {0};
    for (ptrdiff_t k = 0; k < depth; k++) {
        vec value = splat(row[k]), weight = splat(kind == FL_WEIGHTED ? weights[k] : 1);
        UNROLL for (int v = 0; v < vectors; v++)
            total[v] = add_term(kind, total[v], load(columns + k * width + v * LANES), value, weight);
    }
    UNROLL for (int v = 0; v < vectors; v++) store(out + v * LANES, total[v]);
}

INLINE void all_columns(int kind, const real *weights, const real *rows, ptrdiff_t count,
                        ptrdiff_t stride, const real *columns, ptrdiff_t depth, ptrdiff_t width,
                        real *out) {
    for (; count > 0; count--, rows += stride, out += width) {
        ptrdiff_t i = 0;
        UNROLL for (int vectors = 8; vectors > 0; vectors /= 2)
            for (; i + vectors * LANES <= width; i += vectors * LANES)
                column_tile(kind, vectors, weights, rows, columns + i, depth, width, out + i);
    }
}

static void measure_columns(int kind, real p, const real *weights, const real *rows,
                            ptrdiff_t count, ptrdiff_t stride, const real *columns,
                            ptrdiff_t depth, ptrdiff_t width, real *out) {
    SPECIALISE(kind == FL_POWER ? FL_LARGEST : kind, all_columns, weights, rows, count, stride,
               columns, depth, width, out)
    for (ptrdiff_t j = 0; kind == FL_POWER && j < count; j++) {
        EACH_VECTOR(i, width) {
            vec unit = power_unit(load(out + j * width + i)), total = splat(0);
            for (ptrdiff_t k = 0; k < depth; k++)
                total += power_term(load(columns + k * width + i), splat(rows[j * stride + k]),
                                    unit, p);
            store(out + j * width + i, power_root(total, unit, p));
        }
    }
}

/* Each of `count` products becomes -log(product / norm) / gamma, and at least 0. */
static void gamma_divergences(real norm, real gamma, ptrdiff_t count, real *products) {
    EACH_VECTOR(j, count) {
        /* A search re-checks one value at a time, and a wider load would wait for its store. */
        vec cosine = (count == 1 ? splat(products[0]) : load(products + j)) * (1 / norm);
        store(products + j, vmax(splat(0), 0 - vlog(cosine) * (1 / gamma)));
    }
}

/* The sum of x log(x / w) - x + w, where 0 log 0 is 0. */
static real kullback_leibler(const real *x, const real *log_x, const real *w, const real *log_w,
                             ptrdiff_t width) {
    vec total = splat(0);
    EACH_VECTOR(k, width) {
        vec mass = load(x + k);
        vec log_ratio = vselect(mass == 0, splat(0), load(log_x + k) - load(log_w + k));
        total += mass * log_ratio + (load(w + k) - mass);
    }
    real sum = sum_lanes(total);
    return sum < 0 ? 0 : sum;
}
