@cython.final
cdef class Mixture(Rule):
    """Minus the log-probability of the label, where each prototype votes with exp(bias - d).

    It judges whole blocks only.
    """

    cdef real* biases
    cdef double* bias_gradient
    cdef real* votes  # (prototypes, BLOCK), of all prototypes, and then of the row's own
    cdef real* tops  # (2, BLOCK): the largest logarithm in each of the two
    cdef real* totals  # (2, BLOCK)

    def __init__(self, labels):
        Rule.__init__(self, labels, len(labels))
        self.biases = self.reals(self.n_prototypes)
        self.bias_gradient = <double*>self.allocate(self.n_prototypes, sizeof(double))
        self.votes = self.reals(2 * self.n_prototypes * BLOCK)
        self.tops = self.reals(2 * BLOCK)
        self.totals = self.reals(2 * BLOCK)

    def load(self, const real[::1] biases):
        memcpy(self.biases, &biases[0], self.n_prototypes * sizeof(real))

    def take_bias_gradient(self, double[::1] out):
        """Write the gradient by the biases that has been summed since the last call."""
        memcpy(&out[0], self.bias_gradient, self.n_prototypes * sizeof(double))
        memset(self.bias_gradient, 0, self.n_prototypes * sizeof(double))

    cdef void judge_block(
        self, const real* distances, size count, const lane_int* labels, const real* weights
    ) noexcept nogil:
        cdef size i, j, m = self.n_prototypes, block = BLOCK
        cdef real* votes = self.votes
        cdef real* own_votes = votes + m * block
        cdef real* totals = self.totals
        cdef real bias, vote, share, never = -INFINITY
        cdef lane_int label
        for j in range(m):
            bias, label = self.biases[j], self.labels[j]
            for i in range(block):
                vote = bias - distances[j * block + i]
                votes[j * block + i] = vote
                own_votes[j * block + i] = vote if labels[i] == label else never
        # Each sum is taken relative to its own largest term, so that neither underflows.
        self.exponentiate(votes, self.tops, totals)
        self.exponentiate(own_votes, self.tops + block, totals + block)
        for i in range(count):
            self.cost += weights[i] * (
                log(totals[i] / totals[block + i]) + self.tops[i] - self.tops[block + i]
            )
            totals[i], totals[block + i] = 1 / totals[i], 1 / totals[block + i]
            for j in range(m):
                share = (
                    own_votes[j * block + i] * totals[block + i] - votes[j * block + i] * totals[i]
                )
                if fabs(share) > NEGLIGIBLE:
                    self.pull(i, j, weights[i] * share)
                    self.bias_gradient[j] -= weights[i] * share

    cdef void exponentiate(self, real* votes, real* tops, real* totals) noexcept nogil:
        cdef size i, j, m = self.n_prototypes, block = BLOCK
        # Smaller powers would be denormal numbers, which are slow.
        cdef real vote, least = -60
        memcpy(tops, votes, block * sizeof(real))
        for j in range(1, m):
            for i in range(block):
                tops[i] = votes[j * block + i] if votes[j * block + i] > tops[i] else tops[i]
        for j in range(m):
            for i in range(block):
                vote = votes[j * block + i] - tops[i]
                votes[j * block + i] = vote if vote > least else least
        simd.exp(votes, m * block, votes)
        memset(totals, 0, block * sizeof(real))
        for j in range(m):
            simd.add_scaled(votes + j * block, 1, block, totals)
