# A rule turns one sample's distances and label into pulls. It never sees a vector.

cdef struct Pull:
    int32_t row  # within the block
    int32_t prototype
    real strength  # the derivative of the cost by this distance


cdef class Rule(Buffers):
    cdef size n_prototypes
    cdef lane_int* labels
    cdef real* column
    cdef Pull* pulls
    cdef size n_pulls
    cdef bint reads_winners_only  # the closest correct and the closest wrong prototype
    cdef double cost
    cdef double parameter_gradient  # by the logarithm of `parameter`
    cdef public double parameter  # the rule's one learnable number, if it has any

    def __init__(self, const Py_ssize_t[::1] labels, size pulls_per_row):
        self.n_prototypes = labels.shape[0]
        self.labels = self.integers(self.n_prototypes)
        self.column = self.reals(self.n_prototypes)
        self.pulls = <Pull*>self.allocate(BLOCK * pulls_per_row, sizeof(Pull))
        for j in range(self.n_prototypes):
            self.labels[j] = labels[j]

    cdef inline void pull(self, size row, size prototype, real strength) noexcept nogil:
        self.pulls[self.n_pulls] = Pull(row, prototype, strength)
        self.n_pulls += 1

    cdef void judge(self, real* distances, size row, lane_int label, real weight) noexcept nogil:
        """Add to the cost and the pulls; `distances` may be overwritten.

        Where there is no winner, which takes an overflow, the cost becomes NaN.
        """

    cdef void judge_block(
        self, const real* distances, size count, const lane_int* labels, const real* weights
    ) noexcept nogil:
        """The same for `count` samples, with distances of shape (prototypes, BLOCK)."""
        cdef size i, j
        for i in range(count):
            for j in range(self.n_prototypes):
                self.column[j] = distances[j * BLOCK + i]
            self.judge(self.column, i, labels[i], weights[i])
