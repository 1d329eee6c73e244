/* Matrix products in register tiles. */

#define TILE_ROWS 4
#define TILE_VECTORS (VEC_REGISTERS == 32 ? 4 : 3)
/* So many rows of B stay in the L1 cache while every row of A passes over them. */
#define PANEL_DEPTH 64

static void transpose(const real *rows, ptrdiff_t height, ptrdiff_t width, real *out) {
    EACH_VECTOR(k, width) EACH_VECTOR(i, height) {
        vec square[LANES];
        UNROLL for (int r = 0; r < LANES; r++) square[r] = load(rows + (i + r) * width + k);
        transpose_square(square);
        UNROLL for (int r = 0; r < LANES; r++) store(out + (k + r) * height + i, square[r]);
    }
}

typedef struct {
    ptrdiff_t a_row, a_column, depth, width;
    const real *b[PANEL_DEPTH];
    int add;
} panel;

INLINE void product_tile(int rows, int vectors, const panel *p, const real *a, ptrdiff_t column,
                         real *out) {
    const ptrdiff_t width = p->width, a_row = p->a_row;
    vec total[TILE_ROWS][TILE_VECTORS];
    UNROLL for (int r = 0; r < rows; r++) UNROLL for (int v = 0; v < vectors; v++)
        total[r][v] = p->add ? load(out + r * width + v * LANES) : splat(0);
    for (ptrdiff_t k = 0; k < p->depth; k++, a += p->a_column) {
        vec b[TILE_VECTORS];
        UNROLL for (int v = 0; v < vectors; v++) b[v] = load(p->b[k] + column + v * LANES);
        UNROLL for (int r = 0; r < rows; r++) UNROLL for (int v = 0; v < vectors; v++)
            total[r][v] += a[r * a_row] * b[v];
    }
    UNROLL for (int r = 0; r < rows; r++) UNROLL for (int v = 0; v < vectors; v++)
        store(out + r * width + v * LANES, total[r][v]);
}

INLINE void product_strip(int vectors, const panel *p, const real *a, ptrdiff_t height,
                          ptrdiff_t column, real *out) {
    ptrdiff_t i = 0;
    for (; i + TILE_ROWS <= height; i += TILE_ROWS)
        product_tile(TILE_ROWS, vectors, p, a + i * p->a_row, column, out + i * p->width + column);
    for (; i < height; i++)
        product_tile(1, vectors, p, a + i * p->a_row, column, out + i * p->width + column);
}

static void multiply(const real *a, ptrdiff_t a_row, ptrdiff_t a_column, const real *b,
                     const int32_t *b_rows, ptrdiff_t height, ptrdiff_t depth, ptrdiff_t width,
                     int add, real *out) {
    panel p;
    p.a_row = a_row, p.a_column = a_column, p.width = width;
    for (ptrdiff_t start = 0; start < depth; start += PANEL_DEPTH) {
        p.depth = depth - start < PANEL_DEPTH ? depth - start : PANEL_DEPTH;
        p.add = add || start > 0;
        for (ptrdiff_t k = 0; k < p.depth; k++)
            p.b[k] = b + (b_rows ? b_rows[start + k] : start + k) * width;
        ptrdiff_t column = 0;
        UNROLL for (int vectors = TILE_VECTORS; vectors > 0; vectors--)
            for (; column + vectors * LANES <= width; column += vectors * LANES)
                product_strip(vectors, &p, a + start * a_column, height, column, out);
    }
}

#define LANE_STRIDED(i, from) (from)[(i) * stride]
#define LANE_STRIDED_OR_ZERO(i, from) (k + (i) < count ? (from)[(i) * stride] : 0)

static void add_residual(const real *column, ptrdiff_t stride, ptrdiff_t count, const real *row,
                         real factor, real *plus, real *minus) {
    EACH_VECTOR(k, count) {
        const real *from = column + k * stride;
        vec gathered = count - k >= LANES ? (vec){EACH_LANE(LANE_STRIDED, from)}
                                          : (vec){EACH_LANE(LANE_STRIDED_OR_ZERO, from)};
        vec residual = (gathered - load(row + k)) * factor;
        store(plus + k, load(plus + k) + residual);
        store(minus + k, load(minus + k) - residual);
    }
}

INLINE vec rank_two_strip(int vectors, real *matrix, ptrdiff_t height, ptrdiff_t width,
                          ptrdiff_t column, real *const *left, real *const *right,
                          const real *step, real *const *back) {
    const real *first = left[0], *second = left[1];
    vec move[2][2], sum[2][2] = {{{0}}}, squares[2] = {0};
    UNROLL for (int i = 0; i < 2; i++) UNROLL for (int v = 0; v < vectors; v++)
        move[i][v] = load(right[i] + column + v * LANES) * step[i];
    for (ptrdiff_t k = 0; k < height; k++) {
        real a = first[k], b = second[k], *row = matrix + k * width + column;
        UNROLL for (int v = 0; v < vectors; v++) {
            vec old = load(row + v * LANES), updated = old + a * move[0][v] + b * move[1][v];
            sum[0][v] += a * old;
            sum[1][v] += b * old;
            squares[v] += updated * updated;
            store(row + v * LANES, updated);
        }
    }
    UNROLL for (int i = 0; i < 2; i++) UNROLL for (int v = 0; v < vectors; v++)
        store(back[i] + column + v * LANES, sum[i][v]);
    return squares[0] + squares[1];
}

static real rank_two_update(real *matrix, ptrdiff_t height, ptrdiff_t width, real *const *left,
                            real *const *right, const real *step, real *const *back) {
    vec squares = splat(0);
    ptrdiff_t column = 0;
    UNROLL for (int vectors = 2; vectors > 0; vectors--)
        for (; column + vectors * LANES <= width; column += vectors * LANES)
            squares += rank_two_strip(vectors, matrix, height, width, column, left, right, step, back);
    return sum_lanes(squares);
}
