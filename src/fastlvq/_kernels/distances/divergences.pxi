# Divergences d(x, w) between non-negative vectors, with the sample first.

# Conditioned steps stop here, far below the data's typical cell, which the caller scales to 1.
cdef real PROTOTYPE_FLOOR = 1e-6


cdef inline void move_within_domain(
    Distance distance, size j, const real* direction, real amount
) noexcept nogil:
    """Descend, but at most halve a cell, so that it stays positive."""
    cdef real* w = distance.prototype(j)
    cdef real floor = PROTOTYPE_FLOOR if distance.conditioned else 0
    cdef size k
    for k in range(distance.n_features):
        w[k] = max(w[k] - amount * direction[k], max(w[k] / 2, floor))


@cython.final
cdef class KullbackLeibler(Distance):
    """Σ x log(x / w) - x + w."""

    cdef real* log_prototypes
    cdef real* log_sample

    def __init__(self, *shapes, **options):
        Distance.__init__(self, *shapes, **options)
        self.log_prototypes = self.reals(self.n_prototypes * self.width)
        self.log_sample = self.reals(self.width)

    cdef void refresh(self, size j) noexcept nogil:
        simd.log(self.prototype(j), self.width, self.log_prototypes + j * self.width)

    cdef void measure(self, const real* x, real* out) noexcept nogil:
        cdef size j
        simd.log(x, self.width, self.log_sample)
        for j in range(self.n_prototypes):
            out[j] = simd.kullback_leibler(
                x, self.log_sample, self.prototype(j), self.log_prototypes + j * self.width,
                self.width,
            )

    cdef void slope(self, const real* x, size j, real* out) noexcept nogil:
        cdef const real* w = self.prototype(j)
        cdef size k
        for k in range(self.n_features):
            out[k] = 1 - x[k] / (w[k] if x[k] != 0 else 1)

    cdef void move(self, const real* x, size j, real amount) noexcept nogil:
        if self.conditioned:
            # The natural gradient, w ∂d/∂w, doubled to move as the squared Euclidean one does.
            simd.difference(self.prototype(j), x, 2, self.width, self.direction)
        else:
            self.slope(x, j, self.direction)
        move_within_domain(self, j, self.direction, amount)


@cython.final
cdef class Gamma(Distance):
    """-log(u · v^γ) / γ, where u and v are x and w over their (γ + 1)-norms.

    γ = 1 is the Cauchy-Schwarz divergence (eq. 18).
    """

    cdef real gamma
    cdef real* powers  # v^γ, by prototype
    cdef real* norms
    cdef real* zeros

    def __init__(self, *shapes, double gamma, **options):
        Distance.__init__(self, *shapes, **options)
        self.gamma = gamma
        self.powers = self.reals(self.n_prototypes * self.width)
        self.norms = self.reals(self.n_prototypes)
        self.zeros = self.reals(self.width)

    cdef real norm(self, const real* x) noexcept nogil:
        cdef real value
        if self.gamma == 1:
            value = dot(x, x, self.width)
            if 1e-20 < value < INFINITY:  # Else the squares need the scaling of the general form.
                return sqrt(value)
        simd.measure_rows(FL_POWER, self.gamma + 1, NULL, x, self.zeros, 1, self.width, &value)
        return value

    cdef void refresh(self, size j) noexcept nogil:
        cdef real* power = self.powers + j * self.width
        self.norms[j] = self.norm(self.prototype(j))
        simd.difference(self.prototype(j), self.zeros, 1 / self.norms[j], self.width, power)
        if self.gamma != 1:
            simd.signed_power(power, self.gamma, self.width, power)

    cdef void measure(self, const real* x, real* out) noexcept nogil:
        dots(x, self.powers, self.n_prototypes, self.width, out)
        simd.gamma_divergences(self.norm(x), self.gamma, self.n_prototypes, out)

    cdef void gap(self, const real* x, size j, real* out) noexcept nogil:
        """w minus the multiple of x that the divergence compares it with."""
        memcpy(out, self.prototype(j), self.width * sizeof(real))
        simd.add_scaled(
            x, -self.norms[j] / dot(x, self.powers + j * self.width, self.width), self.width, out
        )

    cdef void slope(self, const real* x, size j, real* out) noexcept nogil:
        cdef const real* w = self.prototype(j)
        cdef const real* power = self.powers + j * self.width
        cdef real norm = self.norms[j]
        cdef size k
        self.gap(x, j, out)
        for k in range(self.n_features):
            if w[k] > 0:
                out[k] = out[k] / w[k] * power[k] / norm
            elif out[k] != 0:
                out[k] = out[k] / norm * pow(0, self.gamma - 1) / norm

    cdef void move(self, const real* x, size j, real amount) noexcept nogil:
        if self.conditioned:
            self.gap(x, j, self.direction)
            amount *= 2
        else:
            self.slope(x, j, self.direction)
        move_within_domain(self, j, self.direction, amount)
