# Distances that reduce the differences feature by feature.

cdef class Featurewise(Distance):
    cdef int kind
    cdef real power
    cdef real* weights
    cdef real* block_columns
    cdef real* prototype_columns  # NULL where the prototypes are faster as rows

    cdef real measure_one(self, const real* x, size j) noexcept nogil:
        cdef real value
        simd.measure_rows(
            self.kind, self.power, self.weights, x, self.prototype(j), 1, self.width, &value
        )
        return value

    cdef int prepare_steps(self) except -1:
        # In vector operations: rows pay a horizontal sum each, columns a scatter at each step.
        cdef size m = self.n_prototypes, d = self.n_features
        cdef size as_rows = m * (self.width // simd.lanes + 4)
        cdef size as_columns = d * (max(padded(m) // simd.lanes, 3) + 2)
        if as_columns < as_rows and self.prototype_columns == NULL:
            self.prototype_columns = self.reals(d * padded(m))
            for j in range(m):
                self.refresh(j)
        return Distance.prepare_steps(self)

    cdef void refresh(self, size j) noexcept nogil:
        cdef size k, stride = padded(self.n_prototypes)
        cdef const real* w = self.prototype(j)
        if self.prototype_columns != NULL:
            for k in range(self.n_features):
                self.prototype_columns[k * stride + j] = w[k]

    cdef void measure(self, const real* x, real* out) noexcept nogil:
        if self.prototype_columns == NULL:
            simd.measure_rows(
                self.kind, self.power, self.weights, x, self.prototypes, self.n_prototypes,
                self.width, out,
            )
        else:
            simd.measure_columns(
                self.kind, self.power, self.weights, x, 1, 0, self.prototype_columns,
                self.n_features, padded(self.n_prototypes), out,
            )

    cdef int prepare_blocks(self) except -1:
        if self.block_columns == NULL:
            self.block_columns = self.reals(self.width * BLOCK)
        return 0

    cdef void measure_block(self, const real* rows, size count, real* out) noexcept nogil:
        simd.transpose(rows, BLOCK, self.width, self.block_columns)
        simd.measure_columns(
            self.kind, self.power, self.weights, self.prototypes, self.n_prototypes, self.width,
            self.block_columns, self.n_features, BLOCK, out,
        )


cdef class SquaredEuclidean(Featurewise):
    """‖x - w‖² (eq. 2)."""

    def __init__(self, *shapes, **options):
        Distance.__init__(self, *shapes, **options)
        self.kind = FL_WEIGHTED if self.missing else FL_SQUARES
        self.weights = self.reals(self.width)
        for k in range(self.width):
            self.weights[k] = 1

    cdef void slope(self, const real* x, size j, real* out) noexcept nogil:
        simd.difference(self.prototype(j), x, 2, self.width, out)


@cython.final
cdef class Relevance(Featurewise):
    """Σ λ (x - w)². The parameters are λ; steps descend along √λ, the diagonal of Ω."""

    def __init__(self, *shapes, **options):
        Distance.__init__(self, *shapes, **options)
        self.kind = FL_WEIGHTED
        self.weights = self.parameters

    cdef void slope(self, const real* x, size j, real* out) noexcept nogil:
        cdef size k
        simd.difference(self.prototype(j), x, 2, self.width, out)
        for k in range(self.width):
            out[k] *= self.weights[k]

    cdef void add_parameter_slope(self, const real* x, size j, real strength) noexcept nogil:
        cdef real* gap = self.direction
        cdef real* gradient = self.parameter_gradient
        cdef size k
        simd.difference(x, self.prototype(j), 1, self.width, gap)
        for k in range(self.width):
            gradient[k] += strength * gap[k] * gap[k]

    cdef void step_parameters(self, real rate) noexcept nogil:
        cdef real* factor = self.parameter_gradient
        cdef size k
        for k in range(self.width):
            factor[k] = (1 - 2 * rate * factor[k]) * (1 - 2 * rate * factor[k])
        cdef real normaliser = 1 / dot(self.weights, factor, self.width)
        for k in range(self.width):
            self.weights[k] *= factor[k] * normaliser
            # Subnormal numbers are very slow on some CPUs.
            if 0 < self.weights[k] < 1e-20:
                self.weights[k] = 1e-20
            factor[k] = 0


@cython.final
cdef class Minkowski(Featurewise):
    """(Σ |x - w|^p)^(1/p) (eq. 15). Where a difference is zero, so is its slope."""

    def __init__(self, *shapes, double p, **options):
        Distance.__init__(self, *shapes, **options)
        self.kind = FL_ABSOLUTE if p == 1 else FL_LARGEST if p == INFINITY else FL_POWER
        self.power = p

    cdef void slope(self, const real* x, size j, real* out) noexcept nogil:
        cdef real value = 1 if self.kind == FL_ABSOLUTE else self.measure_one(x, j)
        cdef size k, n_largest = 0
        simd.difference(self.prototype(j), x, 1, self.width, out)
        if value == 0:
            return
        if self.kind == FL_POWER:
            for k in range(self.width):
                out[k] /= value
            simd.signed_power(out, self.power - 1, self.width, out)
        elif self.kind == FL_ABSOLUTE:
            for k in range(self.width):
                out[k] = <real>(out[k] > 0) - <real>(out[k] < 0)
        else:
            # Tied features share the slope, so that their order does not matter.
            for k in range(self.width):
                n_largest += fabs(out[k]) == value
                out[k] = <real>(out[k] == value) - <real>(out[k] == -value)
            rescale(out, 1.0 / n_largest, self.width)

    cdef void move(self, const real* x, size j, real amount) noexcept nogil:
        if not self.conditioned:
            Distance.move(self, x, j, amount)
            return
        # Below p = 2 the slope does not shrink with the difference, and would overshoot.
        cdef real* w = self.prototype(j)
        cdef real gap
        cdef size k
        self.slope(x, j, self.direction)
        for k in range(self.width):
            gap = fabs(w[k] - x[k])
            w[k] -= max(-gap, min(gap, amount * self.direction[k]))


@cython.final
cdef class GaussianKernel(SquaredEuclidean):
    """√(2 - 2 exp(-‖x - w‖² / 2σ²)) (eqs. 19 and 20). The one parameter is σ."""

    cdef inline double exponent(self, double squared) noexcept nogil:
        return squared / self.parameters[0] / self.parameters[0] / 2

    cdef void saturate(self, real* squared, size count) noexcept nogil:
        cdef size i
        for i in range(count):
            squared[i] = sqrt(-2 * expm1(-self.exponent(squared[i])))

    cdef void measure(self, const real* x, real* out) noexcept nogil:
        Featurewise.measure(self, x, out)
        self.saturate(out, self.n_prototypes)

    cdef void measure_block(self, const real* rows, size count, real* out) noexcept nogil:
        Featurewise.measure_block(self, rows, count, out)
        self.saturate(out, self.n_prototypes * BLOCK)

    cdef double by_exponent(self, double exponent) noexcept nogil:
        return exp(-exponent) / sqrt(-2 * expm1(-exponent)) if exponent > 0 else 0

    cdef void slope(self, const real* x, size j, real* out) noexcept nogil:
        cdef double factor = self.by_exponent(self.exponent(self.measure_one(x, j)))
        simd.difference(self.prototype(j), x, factor * self.exponent(2), self.width, out)

    cdef void add_parameter_slope(self, const real* x, size j, real strength) noexcept nogil:
        cdef double exponent = self.exponent(self.measure_one(x, j))
        self.parameter_gradient[0] -= (
            strength * self.by_exponent(exponent) * 2 * exponent / self.parameters[0]
        )

    cdef void step_parameters(self, real rate) noexcept nogil:
        """Descend along log σ, which keeps σ positive."""
        self.parameters[0] *= exp(-rate * self.parameters[0] * self.parameter_gradient[0])
        self.parameter_gradient[0] = 0


@cython.final
cdef class Hamming(Featurewise):
    """The number of features that differ. It has no slope."""

    def __init__(self, *shapes, **options):
        Distance.__init__(self, *shapes, **options)
        self.kind = FL_MISMATCH
