# Pulls below this share of a sample's probability are not worth their gradients.
cdef double NEGLIGIBLE = 1e-7 if sizeof(real) == 4 else 1e-14


@cython.final
cdef class RSLVQ(Rule):
    """Minus the log-likelihood of the label under a mixture of exp(-d / 2σ²).

    Its parameter is the width σ.
    """

    cdef real* mass
    cdef real* own_mass

    def __init__(self, labels, double sigma):
        Rule.__init__(self, labels, len(labels))
        self.parameter = sigma
        self.mass = self.reals(2 * padded(self.n_prototypes))
        self.own_mass = self.mass + padded(self.n_prototypes)

    cdef void judge(self, real* distances, size row, lane_int label, real weight) noexcept nogil:
        cdef lane_int winner[2]
        cdef real least[2]
        cdef size j, m = self.n_prototypes
        cdef double sharpness = 0.5 / (self.parameter * self.parameter)
        cdef double total = 0, own_total = 0, share
        simd.winners(distances, self.labels, m, label, winner, least)
        if winner[0] < 0:
            self.cost = NAN
            return
        # Each sum is taken relative to its own largest term, so that neither underflows.
        cdef real nearest = min(least[0], least[1])
        memset(self.mass, 0, 2 * padded(m) * sizeof(real))
        for j in range(m):
            self.mass[j] = (nearest - distances[j]) * sharpness
            self.own_mass[j] = (
                (least[0] - distances[j]) * sharpness if self.labels[j] == label else -INFINITY
            )
        simd.exp(self.mass, 2 * padded(m), self.mass)
        for j in range(m):
            total += self.mass[j]
            own_total += self.own_mass[j]
        self.cost += weight * (log(total / own_total) + (least[0] - nearest) * sharpness)
        for j in range(m):
            share = self.own_mass[j] / own_total - self.mass[j] / total
            if fabs(share) > NEGLIGIBLE:
                self.pull(row, j, weight * share * sharpness)
                self.parameter_gradient -= 2 * weight * share * sharpness * (distances[j] - nearest)
