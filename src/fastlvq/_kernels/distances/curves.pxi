# Distances between sampled curves, whose features have an order.

@cython.final
cdef class Sobolev(Distance):
    """(1 - α) ‖δ‖² + α Σ (δ[k + 1] - δ[k])², where δ = w - x."""

    cdef real alpha
    cdef real* gap
    cdef real* rise

    def __init__(self, *shapes, double alpha, **options):
        Distance.__init__(self, *shapes, **options)
        self.alpha = alpha
        self.gap = self.reals(self.width + 1)
        self.rise = self.reals(self.width)

    cdef void compare(self, const real* x, size j) noexcept nogil:
        simd.difference(self.prototype(j), x, 1, self.width, self.gap)
        simd.difference(self.gap + 1, self.gap, 1, self.width, self.rise)
        self.rise[self.n_features - 1] = 0

    cdef void measure(self, const real* x, real* out) noexcept nogil:
        cdef size j
        for j in range(self.n_prototypes):
            self.compare(x, j)
            out[j] = (1 - self.alpha) * dot(self.gap, self.gap, self.width)
            out[j] += self.alpha * dot(self.rise, self.rise, self.width)

    cdef void slope(self, const real* x, size j, real* out) noexcept nogil:
        cdef real before = 0
        cdef size k
        self.compare(x, j)
        for k in range(self.n_features):
            out[k] = 2 * ((1 - self.alpha) * self.gap[k] + self.alpha * (before - self.rise[k]))
            before = self.rise[k]


cdef inline real share_before_crossing(real here, real neighbour) noexcept nogil:
    """How much of the way to the neighbour a straight line keeps the sign of `here`."""
    cdef bint crosses = (here > 0) & (neighbour < 0) | (here < 0) & (neighbour > 0)
    return here / (here - neighbour) if crosses else 1


@cython.final
cdef class LeeVerleysen(Distance):
    """The p-norm of the areas of the two triangles beside each δ[k], where δ = w - x.

    A triangle ends where δ crosses zero, and δ is zero outside the curve.
    """

    cdef real power
    cdef real* gap  # with a zero on either side
    cdef real* areas
    cdef real* zeros

    def __init__(self, *shapes, double p, **options):
        Distance.__init__(self, *shapes, **options)
        self.power = p
        self.gap = self.reals(self.width + 2) + 1
        self.areas = self.reals(self.width)
        self.zeros = self.reals(self.width)

    cdef real measure_one(self, const real* x, size j) noexcept nogil:
        cdef real* gap = self.gap
        cdef real value
        cdef size k
        simd.difference(self.prototype(j), x, 1, self.width, gap)
        for k in range(self.n_features):
            self.areas[k] = fabs(gap[k]) / 2 * (
                share_before_crossing(gap[k], gap[k - 1])
                + share_before_crossing(gap[k], gap[k + 1])
            )
        simd.measure_rows(FL_POWER, self.power, NULL, self.areas, self.zeros, 1, self.width, &value)
        return value

    cdef void measure(self, const real* x, real* out) noexcept nogil:
        cdef size j
        for j in range(self.n_prototypes):
            out[j] = self.measure_one(x, j)

    cdef void slope(self, const real* x, size j, real* out) noexcept nogil:
        cdef real value = self.measure_one(x, j), share, by_area
        cdef size k, side
        memset(out, 0, self.width * sizeof(real))
        if value == 0:
            return
        rescale(self.areas, 1 / value, self.width)
        simd.signed_power(self.areas, self.power - 1, self.width, self.areas)
        for k in range(self.n_features):
            by_area = self.areas[k] / 2 if self.gap[k] > 0 else -self.areas[k] / 2
            for side in range(k - 1, k + 2, 2):
                share = share_before_crossing(self.gap[k], self.gap[side])
                out[k] += by_area * share * (2 - share)
                if share < 1:
                    out[side] += by_area * share * share
