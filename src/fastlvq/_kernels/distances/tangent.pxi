# Below this share of ‖δ‖², the difference ‖δ‖² - ‖B δ‖² has lost more than five bits.
cdef real CANCELLED = 1.0 / 32
# A turn keeps a basis orthonormal up to rounding, which is cleared after so many.
cdef size TURNS_BETWEEN_REPAIRS = 256


@cython.final
cdef class Tangent(SquaredEuclidean):
    """‖r‖², where δ = x - w has the coordinates c = B δ and the residual r = δ - Bᵀ c.

    The parameters are each prototype's orthonormal rows B, stacked. The distance depends on their
    span alone, so the gradient by B is -2 c rᵀ.
    """

    cdef size rank
    cdef real* along  # c
    cdef real* zeros
    cdef lane_int* n_turns
    cdef real* block_gaps  # (features, BLOCK)
    cdef real* block_along  # (rank + 1, BLOCK): c, and then ‖c‖²

    def __init__(self, *shapes, **options):
        SquaredEuclidean.__init__(self, *shapes, **options)
        self.rank = self.n_parameter_rows // self.n_prototypes
        self.along = self.reals(self.rank)
        self.zeros = self.reals(self.rank)
        self.n_turns = self.integers(self.n_prototypes)

    cdef inline real* basis(self, size j) noexcept nogil:
        return self.parameters + j * self.rank * self.width

    cdef inline void find_along(self, const real* x, size j) noexcept nogil:
        """Leaves δ in `direction`."""
        simd.difference(x, self.prototype(j), 1, self.width, self.direction)
        dots(self.direction, self.basis(j), self.rank, self.width, self.along)

    cdef inline void split(self, const real* x, size j) noexcept nogil:
        """Leaves -c in `along`, and r in `direction`."""
        self.find_along(x, j)
        rescale(self.along, -1, self.rank)
        simd.multiply(
            self.along, 0, 1, self.basis(j), NULL, 1, self.rank, self.width, True, self.direction
        )

    cdef inline real across(self, const real* x, size j, real whole, real along) noexcept nogil:
        if whole - along >= CANCELLED * whole:
            return whole - along
        self.split(x, j)
        return dot(self.direction, self.direction, self.width)

    cdef void measure(self, const real* x, real* out) noexcept nogil:
        cdef size j
        Featurewise.measure(self, x, out)
        for j in range(self.n_prototypes):
            self.find_along(x, j)
            out[j] = self.across(x, j, out[j], dot(self.along, self.along, padded(self.rank)))

    cdef void slope(self, const real* x, size j, real* out) noexcept nogil:
        cdef size k
        self.split(x, j)
        for k in range(self.width):
            out[k] = -2 * self.direction[k]

    cdef void step(
        self, const real* x, const Pull* pulls, size count, real rate, real metric_rate
    ) noexcept nogil:
        cdef size i, j
        for i in range(count):
            j = pulls[i].prototype
            self.split(x, j)
            simd.add_scaled(
                self.direction, 2 * rate * pulls[i].strength, self.width, self.prototype(j)
            )
            self.refresh(j)
            if metric_rate != 0:
                self.turn(j, pulls[i].strength, metric_rate)

    cdef void turn(self, size j, double strength, double rate) noexcept nogil:
        """After `split`, make B the orthonormal rows that are nearest to B + 2 rate strength c rᵀ.

        Only the direction Bᵀ c turns, towards r, so this costs no more than the plain step.
        """
        cdef size width = self.width
        cdef double across = dot(self.direction, self.direction, width)
        cdef double along = dot(self.along, self.along, padded(self.rank))
        cdef double amount = 2 * rate * strength
        if self.conditioned:
            # The angle then stays below the rate, whatever the rule and however far the sample.
            amount /= max(1, fabs(strength) * (along + across))
        cdef double secant = sqrt(1 + amount * amount * across * along)
        rescale(self.direction, -amount / secant, width)
        # The last factor is (cos - 1) / ‖c‖², in a form that does not cancel.
        cdef real shrink = -amount * amount * across / (secant * (1 + secant))
        cdef size k
        for k in range(self.rank):
            simd.add_scaled(
                self.basis(j) + k * width, shrink * self.along[k], width, self.direction
            )
        simd.multiply(
            self.along, 1, 0, self.direction, NULL, self.rank, 1, width, True, self.basis(j)
        )
        self.n_turns[j] += 1
        if self.n_turns[j] == TURNS_BETWEEN_REPAIRS:
            self.orthonormalise(j)

    cdef void orthonormalise(self, size j) noexcept nogil:
        """Modified Gram-Schmidt."""
        cdef size k, earlier, width = self.width
        cdef real* row
        cdef const real* other
        for k in range(self.rank):
            row = self.basis(j) + k * width
            for earlier in range(k):
                other = self.basis(j) + earlier * width
                simd.add_scaled(other, -dot(row, other, width), width, row)
            rescale(row, 1 / sqrt(dot(row, row, width)), width)
        self.n_turns[j] = 0

    cdef void settle_parameters(self) noexcept nogil:
        cdef size j
        for j in range(self.n_prototypes):
            if self.n_turns[j] > 0:
                self.orthonormalise(j)

    cdef int prepare_blocks(self) except -1:
        if self.block_along == NULL:
            self.block_gaps = self.reals(self.n_features * BLOCK)
            self.block_along = self.reals((self.rank + 1) * BLOCK)
        return Featurewise.prepare_blocks(self)

    cdef void measure_block(self, const real* rows, size count, real* out) noexcept nogil:
        """It subtracts before it projects, so that no offset of the data costs digits."""
        cdef size i, j, k, block = BLOCK
        cdef real* gaps = self.block_gaps
        cdef const real* columns = self.block_columns
        cdef real* squares = self.block_along + self.rank * block
        cdef real cell
        Featurewise.measure_block(self, rows, count, out)
        for j in range(self.n_prototypes):
            for k in range(self.n_features):
                cell = self.prototype(j)[k]
                for i in range(k * block, (k + 1) * block):
                    gaps[i] = columns[i] - cell
            simd.multiply(
                self.basis(j), self.width, 1, gaps, NULL, self.rank, self.n_features, block, False,
                self.block_along,
            )
            simd.measure_columns(
                FL_SQUARES, 0, NULL, self.zeros, 1, 0, self.block_along, self.rank, block, squares
            )
            for i in range(count):
                out[j * block + i] = self.across(
                    rows + i * self.width, j, out[j * block + i], squares[i]
                )

    cdef void add_gradient(self, const real* rows, const Pull* pulls, size count) noexcept nogil:
        cdef size i, j, width = self.width
        for i in range(count):
            j = pulls[i].prototype
            self.split(rows + pulls[i].row * width, j)
            simd.add_scaled(
                self.direction, -2 * pulls[i].strength, width, self.prototype_gradient + j * width
            )
            rescale(self.along, 2 * pulls[i].strength, self.rank)
            simd.multiply(
                self.along, 1, 0, self.direction, NULL, self.rank, 1, width, True,
                self.parameter_gradient + j * self.rank * width,
            )
