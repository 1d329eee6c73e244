@cython.final
cdef class NeuralGas(Rule):
    """Every prototype is attracted, by the share exp(-rank / σ); the nearest has the rank 0.

    Its parameter is the range σ, which each sample multiplies by `decay`.
    """

    cdef double decay

    def __init__(self, labels, double sigma, double decay):
        Rule.__init__(self, labels, len(labels))
        self.parameter = sigma
        self.decay = decay

    cdef void judge(self, real* distances, size row, lane_int label, real weight) noexcept nogil:
        cdef double share = 1, falloff = exp(-1 / self.parameter)
        cdef size rank = 0, nearest
        while rank < self.n_prototypes and share > NEGLIGIBLE and weight != 0:
            nearest = simd.first_least(distances, self.n_prototypes)
            if nearest < 0:
                if rank == 0:
                    self.cost = NAN
                break
            push(self, row, nearest, distances[nearest], weight * share)
            self.parameter_gradient += (
                weight * share * distances[nearest] / 2 * rank / self.parameter
            )
            distances[nearest] = INFINITY
            share *= falloff
            rank += 1
        self.parameter *= self.decay
