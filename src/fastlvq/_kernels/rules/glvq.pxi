@cython.final
cdef class GLVQ(Rule):
    """The cost Φ(μ) of the closest correct (J) and closest wrong (K) prototype (eqs. 8 to 10).

    Its parameter is the steepness of Φ.
    """

    cdef int activation
    cdef lane_int* winner
    cdef real* least
    cdef real* mu
    cdef real* phi
    cdef real* slope

    def __init__(self, labels, str activation, double steepness):
        Rule.__init__(self, labels, 2)
        self.activation = {
            "identity": FL_IDENTITY, "sigmoid": FL_SIGMOID, "softplus": FL_SOFTPLUS
        }[activation]
        self.parameter = steepness
        self.reads_winners_only = True
        self.winner = self.integers(2 * BLOCK)
        self.least = self.reals(2 * BLOCK)
        self.mu = self.reals(BLOCK)
        self.phi = self.reals(BLOCK)
        self.slope = self.reals(BLOCK)

    cdef void judge(self, real* distances, size row, lane_int label, real weight) noexcept nogil:
        simd.winners(distances, self.labels, self.n_prototypes, label, self.winner, self.least)
        self.judge_winners(1, 1, &weight)

    cdef void judge_block(
        self, const real* distances, size count, const lane_int* labels, const real* weights
    ) noexcept nogil:
        simd.column_winners(
            distances, self.labels, self.n_prototypes, labels, BLOCK, self.winner, self.least
        )
        self.judge_winners(count, BLOCK, weights)

    cdef inline void judge_winners(self, size count, size to_K, const real* weights) noexcept nogil:
        cdef const real* dJ = self.least
        cdef const real* dK = self.least + to_K
        cdef real total, factor
        cdef double cost = 0, by_steepness = 0
        cdef size i
        for i in range(count):
            total = dJ[i] + dK[i]
            self.mu[i] = (dJ[i] - dK[i]) / total if total != 0 else 0
        if self.activation != FL_IDENTITY:
            simd.activate(
                self.activation, self.parameter, self.mu, padded(count), self.phi, self.slope
            )
        for i in range(count):
            if self.activation == FL_IDENTITY:
                self.phi[i], self.slope[i] = self.mu[i], 1
            total = dJ[i] + dK[i]
            cost += weights[i] * self.phi[i] if total < INFINITY else NAN
            by_steepness += weights[i] * self.mu[i] * self.slope[i]
            if 0 < total < INFINITY:
                # 2 dK / (dJ + dK)², without a square that could overflow.
                factor = weights[i] * self.slope[i] / total
                self.pull(i, self.winner[i], factor * (1 - self.mu[i]))
                self.pull(i, self.winner[to_K + i], -factor * (1 + self.mu[i]))
        self.cost += cost
        if self.activation != FL_IDENTITY:
            self.parameter_gradient += by_steepness - (
                cost if self.activation == FL_SOFTPLUS else 0
            )
