def unit_rows(const real[:, ::1] X, real[:, ::1] out):
    """Each row over its length. A row that is zero or not finite becomes NaN."""
    if X.shape[0] > 0:
        with nogil:
            simd.unit_rows(&X[0, 0], X.shape[0], X.shape[1], &out[0, 0])


@cython.final
cdef class Cosine(Distance):
    """1 - cos as ½ ‖u - v‖², where u and v are x and w over their lengths.

    That form keeps the digits of a small angle.
    """

    cdef real* unit_prototypes
    cdef real* unit_sample
    cdef real* unit_block
    cdef real* block_columns

    def __init__(self, *shapes, **options):
        Distance.__init__(self, *shapes, **options)
        self.unit_prototypes = self.reals(self.n_prototypes * self.width)
        self.unit_sample = self.reals(self.width)

    cdef inline real* unit(self, size j) noexcept nogil:
        return self.unit_prototypes + j * self.width

    cdef void refresh(self, size j) noexcept nogil:
        simd.unit_rows(self.prototype(j), 1, self.width, self.unit(j))

    cdef void measure(self, const real* x, real* out) noexcept nogil:
        simd.unit_rows(x, 1, self.width, self.unit_sample)
        simd.measure_rows(
            FL_SQUARES, 0, NULL, self.unit_sample, self.unit_prototypes, self.n_prototypes,
            self.width, out,
        )
        rescale(out, 0.5, self.n_prototypes)

    cdef void chain(self, size j, real* gradient) noexcept nogil:
        """A gradient by v becomes one by w: its part across v, over the length of w."""
        cdef const real* v = self.unit(j)
        cdef real length = dot(v, self.prototype(j), self.width)
        cdef size k
        simd.add_scaled(v, -dot(v, gradient, self.width), self.width, gradient)
        for k in range(self.width):
            gradient[k] /= length

    cdef void slope(self, const real* x, size j, real* out) noexcept nogil:
        simd.unit_rows(x, 1, self.width, self.unit_sample)
        simd.difference(self.unit(j), self.unit_sample, 1, self.width, out)
        self.chain(j, out)

    cdef void move(self, const real* x, size j, real amount) noexcept nogil:
        if not self.conditioned:
            Distance.move(self, x, j, amount)
            return
        # The squared Euclidean step from v towards u, and back onto the sphere.
        simd.difference(self.unit_sample, self.unit(j), 2 * amount, self.width, self.direction)
        simd.add_scaled(self.unit(j), 1, self.width, self.direction)
        if dot(self.direction, self.direction, self.width) != 0:
            simd.unit_rows(self.direction, 1, self.width, self.prototype(j))

    cdef int prepare_blocks(self) except -1:
        if self.block_columns == NULL:
            self.unit_block = self.reals(BLOCK * self.width)
            self.block_columns = self.reals(self.width * BLOCK)
        return 0

    cdef void measure_block(self, const real* rows, size count, real* out) noexcept nogil:
        simd.unit_rows(rows, count, self.width, self.unit_block)
        simd.transpose(self.unit_block, BLOCK, self.width, self.block_columns)
        simd.measure_columns(
            FL_SQUARES, 0, NULL, self.unit_prototypes, self.n_prototypes, self.width,
            self.block_columns, self.n_features, BLOCK, out,
        )
        rescale(out, 0.5, self.n_prototypes * BLOCK)

    cdef void add_gradient(self, const real* rows, const Pull* pulls, size count) noexcept nogil:
        cdef size i, j, width = self.width
        for i in range(count):
            j = pulls[i].prototype
            simd.difference(
                self.unit(j), self.unit_block + pulls[i].row * width, 1, width, self.direction
            )
            simd.add_scaled(
                self.direction, pulls[i].strength, width, self.prototype_gradient + j * width
            )

    cdef void finish_gradient(self) noexcept nogil:
        cdef size j
        for j in range(self.n_prototypes):
            self.chain(j, self.prototype_gradient + j * self.width)
