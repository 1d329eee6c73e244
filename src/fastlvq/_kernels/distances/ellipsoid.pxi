@cython.final
cdef class Ellipsoid(Distance):
    """Σ λ δ² + ‖Ω δ‖² for δ = φ(x) - w, with a λ for each prototype and an Ω for each group.

    φ is piecewise linear, feature by feature, between the `bends`, and keeps zero in place. The
    parameters are the λ, the stacked Ω, and a row of slopes for each piece of φ. Without bends,
    φ(x) = x. Squares are expanded, so the caller centres its data. It measures whole blocks only.
    """

    cdef size n_groups, rank, n_linear, n_pieces
    cdef const Py_ssize_t[::1] group
    cdef const double[::1] bends
    cdef real* linear  # -2 λ w for each prototype, then the rows of each Ω
    cdef real* constants  # Σ λ w², by prototype
    cdef real* projected  # Ω w, by prototype

    # The block that has just been measured.
    cdef const real* warped
    cdef real* warp_space
    cdef real* squares
    cdef real* columns
    cdef real* products  # (linear, BLOCK)
    cdef real* strengths  # (linear, BLOCK): the gradient by `products`
    cdef real* by_rows  # (BLOCK, width): the gradient by φ(x)
    cdef real* by_squares

    # Sums over all blocks.
    cdef real* by_linear
    cdef real* by_constants
    cdef real* by_projected

    def __init__(self, shape, parameter_shape, *, group, size rank, bends, **options):
        Distance.__init__(self, shape, parameter_shape, **options)
        cdef size m = self.n_prototypes, width = self.width
        self.group, self.rank, self.bends = group, rank, bends
        self.n_groups = max(group) + 1
        self.n_linear = m + self.n_groups * rank
        self.n_pieces = self.n_parameter_rows - self.n_linear
        self.linear = self.reals(self.n_linear * width)
        self.constants = self.reals(m)
        self.projected = self.reals(m * rank)
        self.warp_space = self.reals(BLOCK * width)
        self.squares = self.reals(BLOCK * width)
        self.columns = self.reals(BLOCK * width)
        self.products = self.reals(self.n_linear * BLOCK)
        self.strengths = self.reals(self.n_linear * BLOCK)
        self.by_rows = self.reals(BLOCK * width)
        self.by_squares = self.reals(BLOCK * width)
        self.by_linear = self.reals(self.n_linear * width)
        self.by_constants = self.reals(m)
        self.by_projected = self.reals(m * rank)

    cdef inline size omega_row(self, size j) noexcept nogil:
        """Where prototype j's Ω starts, among the parameters and in `linear` alike."""
        return self.n_prototypes + self.group[j] * self.rank

    cdef void refresh(self, size j) noexcept nogil:
        cdef size k, width = self.width
        cdef const real* w = self.prototype(j)
        cdef const real* weights = self.parameters + j * width
        cdef real* factors = self.linear + j * width
        for k in range(width):
            factors[k] = -2 * weights[k] * w[k]
        self.constants[j] = -0.5 * dot(factors, w, width)
        dots(
            w, self.parameters + self.omega_row(j) * width, self.rank, width,
            self.projected + j * self.rank,
        )

    cdef void refresh_parameters(self) noexcept nogil:
        cdef size first = self.n_prototypes * self.width, last = self.n_linear * self.width
        memcpy(self.linear + first, self.parameters + first, (last - first) * sizeof(real))

    cdef void add_pieces(
        self, const real* rows, const real* factors, size factor_step, real* out, size out_step,
        size piece,
    ) noexcept nogil:
        """out += factors * (how far each cell has come, from zero, within one piece of φ)."""
        cdef real low = self.bends[piece], high = self.bends[piece + 1], cell
        cdef real zero = min(max(<real>0, low), high)
        cdef size _, k, width = self.width
        for _ in range(BLOCK):
            for k in range(width):
                cell = rows[k]
                cell = cell if cell > low else low
                cell = cell if cell < high else high
                out[k] += factors[k] * (cell - zero)
            rows, factors, out = rows + width, factors + factor_step, out + out_step

    cdef void measure_block(self, const real* rows, size count, real* out) noexcept nogil:
        cdef size i, j, k, m = self.n_prototypes, width = self.width, block = BLOCK
        cdef real* columns = self.columns
        cdef real* distances
        cdef const real* products
        cdef real constant
        self.warped = self.warp_space if self.n_pieces else rows
        if self.n_pieces:
            memset(self.warp_space, 0, block * width * sizeof(real))
        for k in range(self.n_pieces):
            self.add_pieces(
                rows, self.parameters + (self.n_linear + k) * width, 0, self.warp_space, width, k
            )
        simd.transpose(self.warped, block, width, columns)
        simd.multiply(
            self.linear, width, 1, columns, NULL, self.n_linear, self.n_features, block, False,
            self.products,
        )
        for i in range(self.n_features * block):
            columns[i] *= columns[i]
        simd.multiply(
            self.parameters, width, 1, columns, NULL, m, self.n_features, block, True, self.products
        )
        for j in range(m):
            distances, products = out + j * block, self.products + j * block
            simd.measure_columns(
                FL_SQUARES, 0, NULL, self.projected + j * self.rank, 1, 0,
                self.products + self.omega_row(j) * block, self.rank, block, distances,
            )
            constant = self.constants[j]
            for i in range(block):
                distances[i] += products[i] + constant

    cdef void add_gradient(self, const real* rows, const Pull* pulls, size count) noexcept nogil:
        cdef size i, k, m = self.n_prototypes, width = self.width, block = BLOCK
        cdef const real* x = self.warped
        cdef real* squares = self.squares
        cdef real* by_rows = self.by_rows
        cdef real* by_squares = self.by_squares
        self.spread_pulls(pulls, count)
        for i in range(block * width):
            squares[i] = x[i] * x[i]
        simd.multiply(
            self.strengths, block, 1, x, NULL, self.n_linear, block, width, True, self.by_linear
        )
        simd.multiply(
            self.strengths, block, 1, squares, NULL, m, block, width, True, self.parameter_gradient
        )
        if not self.n_pieces:
            return
        simd.multiply(
            self.strengths, 1, block, self.linear, NULL, block, self.n_linear, width, False, by_rows
        )
        simd.multiply(
            self.strengths, 1, block, self.parameters, NULL, block, m, width, False, by_squares
        )
        for i in range(block * width):
            by_rows[i] += 2 * x[i] * by_squares[i]
        for k in range(self.n_pieces):
            self.add_pieces(
                rows, by_rows, width, self.parameter_gradient + (self.n_linear + k) * width, 0, k
            )

    cdef void spread_pulls(self, const Pull* pulls, size count) noexcept nogil:
        """Fill `strengths`, and add to the gradients by the constants and by Ω w."""
        cdef size i, j, k, row, block = BLOCK
        cdef const real* strengths
        cdef real total, centre
        memset(self.strengths, 0, self.n_linear * block * sizeof(real))
        for i in range(count):
            self.strengths[pulls[i].prototype * block + pulls[i].row] = pulls[i].strength
        for j in range(self.n_prototypes):
            strengths, total = self.strengths + j * block, 0
            for i in range(block):
                total += strengths[i]
            self.by_constants[j] += total
            for k in range(self.rank):
                row, centre = (self.omega_row(j) + k) * block, self.projected[j * self.rank + k]
                add_weighted_gaps(
                    strengths, self.products + row, centre, block, self.strengths + row
                )
                self.by_projected[j * self.rank + k] += 2 * (
                    total * centre - dot(strengths, self.products + row, block)
                )

    cdef void finish_gradient(self) noexcept nogil:
        cdef size j, k, row, m = self.n_prototypes, width = self.width
        cdef const real* w
        cdef const real* weights
        cdef const real* pulled
        cdef real* by_w
        cdef real* by_weights
        cdef real total
        memcpy(
            self.parameter_gradient + m * width, self.by_linear + m * width,
            (self.n_linear - m) * width * sizeof(real),
        )
        for j in range(m):
            row, total = j * width, self.by_constants[j]
            w, weights, pulled = self.prototype(j), self.parameters + row, self.by_linear + row
            by_w, by_weights = self.prototype_gradient + row, self.parameter_gradient + row
            for k in range(width):
                by_w[k] = 2 * weights[k] * (total * w[k] - pulled[k])
            for k in range(width):
                by_weights[k] += w[k] * (total * w[k] - 2 * pulled[k])
            for k in range(self.rank):
                row, total = (self.omega_row(j) + k) * width, self.by_projected[j * self.rank + k]
                simd.add_scaled(self.parameters + row, total, width, by_w)
                simd.add_scaled(w, total, width, self.parameter_gradient + row)
        memset(self.by_linear, 0, self.n_linear * width * sizeof(real))
        memset(self.by_constants, 0, m * sizeof(real))
        memset(self.by_projected, 0, m * self.rank * sizeof(real))


cdef inline void add_weighted_gaps(
    const real* weights, const real* values, real centre, size count, real* out
) noexcept nogil:
    cdef size i
    for i in range(count):
        out[i] += 2 * weights[i] * (values[i] - centre)
