cdef extern from "loops.h" nogil:
    ctypedef struct SingleLoops "fl_loops_f32":
        size lanes
        void multiply(
            const float*, size, size, const float*, const int32_t*, size, size, size, int, float*
        ) nogil
        void winners(const float*, const int32_t*, size, int32_t, int32_t*, float*) nogil

    const SingleLoops* fl_loops_f32_at(int level)

cdef const SingleLoops* single = fl_loops_f32_at(LEVEL)

# Beyond this the bound's allowance for rounding passes 2%, and it grows with the cube.
cdef size MOST_SCREENED_FEATURES = 64
# With terms and coefficients below the first, no sum overflows or loses the second by underflow.
cdef double LARGEST_FACTOR = 1e15, UNDERFLOW = 1e-18


@cython.final
cdef class LocalMatrix(Matrix):
    """A Matrix that measures only the prototypes that can be one of a row's two winners.

    With z = (x, 1), a prototype's distance is zᵀ M z, where M is the Gram matrix of (Ω, -Ω w). That
    is one product, in single precision, of the row's terms z_a z_b with one triangle of M. If it
    errs by at most e Σ |M_ab z_a z_b|, then since M_ab² ≤ M_aa M_bb it errs by at most
    e (d + 1) Σ M_aa z_a². So with that share taken off its diagonal, M gives a lower bound.
    """

    cdef public bint screens
    cdef size n_terms, stride
    cdef bint is_loaded, is_in_range, block_is_screened
    cdef float* coefficients  # (terms, stride)
    cdef float* cells  # (features + 1, BLOCK): z
    cdef float* terms  # (terms, BLOCK)
    cdef float* bounds  # (BLOCK, stride)
    cdef int32_t* labels
    cdef real* gram

    def __init__(self, *shapes, **options):
        Matrix.__init__(self, *shapes, **options)
        cdef size d = self.n_features, m = self.n_prototypes, rank = self.rank
        self.n_terms = (d + 1) * (d + 2) // 2
        self.stride = (m + single.lanes - 1) & -single.lanes
        # A row's work in bytes multiplied. The winners are measured one by one, which is slow.
        cdef double measured = (self.n_groups * rank * d + 2 * m * rank) * sizeof(real)
        cdef double screened = (
            (self.stride + 8) * (self.n_terms + 16) * sizeof(float)
            + 16 * (rank + 4) * (self.width + 8) * sizeof(real)
        )
        self.screens = not self.missing and d <= MOST_SCREENED_FEATURES and screened < measured

    cdef float* floats(self, size count) except NULL:
        return <float*>self.allocate(count, sizeof(float))

    cdef int prepare_blocks(self) except -1:
        if self.screens and self.gram == NULL:
            self.coefficients = self.floats(self.n_terms * self.stride)
            self.cells = self.floats((self.n_features + 1) * BLOCK)
            self.terms = self.floats(self.n_terms * BLOCK)
            self.bounds = self.floats(BLOCK * self.stride)
            self.labels = <int32_t*>self.allocate(self.stride, sizeof(int32_t))
            self.gram = self.reals((self.n_features + 1) * self.width)
        return Matrix.prepare_blocks(self)

    cdef void refresh_parameters(self) noexcept nogil:
        Matrix.refresh_parameters(self)
        self.is_loaded = False

    cdef int prepare_steps(self) except -1:
        self.is_loaded = False
        return Matrix.prepare_steps(self)

    cdef void load_coefficients(self, const lane_int* labels) noexcept nogil:
        cdef size a, b, j, g, d = self.n_features, width = self.width
        # The roundings of the sum, of M, and of the factors.
        cdef double kept = 1 - (self.n_terms + self.rank + 4) * FLT_EPSILON * (d + 1)
        cdef const real* image
        cdef real diagonal
        cdef float* coefficient
        self.is_loaded = self.is_in_range = True
        for j in range(self.n_prototypes):
            self.labels[j], g = labels[j], self.group[j]
            image = self.projected + j * self.rank_width
            simd.multiply(
                self.omega(g), 1, width, self.omega(g), NULL, d, self.rank, width, False, self.gram
            )
            self.project_back(image, g, self.gram + d * width)
            rescale(self.gram + d * width, -1, width)
            coefficient = self.coefficients + j
            for a in range(d + 1):
                for b in range(a):
                    coefficient[b * self.stride] = 2 * self.gram[a * width + b]
                diagonal = self.gram[a * width + a] if a < d else dot(image, image, self.rank_width)
                self.is_in_range &= diagonal < LARGEST_FACTOR
                coefficient[a * self.stride] = kept * diagonal - (UNDERFLOW if a == d else 0)
                coefficient += (a + 1) * self.stride

    cdef bint find_bounds(self, const real* rows, size count) noexcept nogil:
        """False if the rows are too large for single precision."""
        cdef size a, b, i, d = self.n_features, block = BLOCK
        cdef const real* x
        cdef float* cells = self.cells
        cdef float* term = self.terms
        for i in range(count):
            x = rows + i * self.width
            if not dot(x, x, self.width) < LARGEST_FACTOR:
                return False
            for a in range(d):
                cells[a * block + i] = x[a]
            cells[d * block + i] = 1
        for a in range(d + 1):
            for b in range(a + 1):
                for i in range(block):
                    term[i] = cells[a * block + i] * cells[b * block + i]
                term += block
        single.multiply(
            self.terms, 1, block, self.coefficients, NULL, count, self.n_terms, self.stride, False,
            self.bounds,
        )
        return True

    cdef inline real measure_one(self, const real* x, size j) noexcept nogil:
        self.find_residual(x, j)
        return dot(self.residual(j), self.residual(j), self.rank_width)

    cdef size measure_candidates(
        self, const real* x, int32_t label, float* bounds, real* out
    ) noexcept nogil:
        """Measure, on each side, the least bound and all that may beat it. Returns how many."""
        cdef int32_t first[2]
        cdef float least[2]
        cdef real best[2]
        cdef size j, side, n_measured = 2, m = self.n_prototypes
        single.winners(bounds, self.labels, m, label, first, least)
        for side in range(2):
            best[side], j = -INFINITY, first[side]
            if j >= 0:
                best[side] = out[j * BLOCK] = self.measure_one(x, j)
                bounds[j] = INFINITY
        single.winners(bounds, self.labels, m, label, first, least)
        if least[0] <= best[0] or least[1] <= best[1]:
            for j in range(m):
                side = self.labels[j] != label
                if bounds[j] <= best[side]:
                    out[j * BLOCK] = self.measure_one(x, j)
                    best[side] = min(best[side], out[j * BLOCK])
                    n_measured += 1
        return n_measured

    cdef void measure_winners(
        self, const real* rows, size count, const lane_int* row_labels, const lane_int* labels,
        real* out,
    ) noexcept nogil:
        cdef size i, n_cells = self.n_prototypes * BLOCK
        # With more candidates than this, measuring all pairs at once is quicker.
        cdef size budget = count * (3 + self.n_prototypes // 8)
        if self.screens and not self.is_loaded:
            self.load_coefficients(labels)
        if self.screens and self.is_in_range and self.find_bounds(rows, count):
            for i in range(n_cells):
                out[i] = INFINITY
            for i in range(count):
                budget -= self.measure_candidates(
                    rows + i * self.width, row_labels[i], self.bounds + i * self.stride, out + i
                )
                if budget < 0:
                    break
            else:
                self.block_is_screened = True
                return
        self.measure_block(rows, count, out)

    cdef void add_gradient(self, const real* rows, const Pull* pulls, size count) noexcept nogil:
        if not self.block_is_screened:
            Matrix.add_gradient(self, rows, pulls, count)
            return
        cdef size i, j, stride = self.rank_width
        cdef const real* x
        self.block_is_screened = False
        for i in range(count):
            x, j = rows + pulls[i].row * self.width, pulls[i].prototype
            self.find_residual(x, j)
            rescale(self.residual(j), 2 * pulls[i].strength, stride)
            self.add_outer(self.residual(j), x, self.group[j])
            simd.add_scaled(self.residual(j), -1, stride, self.projected_gradient + j * stride)
