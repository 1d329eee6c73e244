# Kohonen's rules. Their formal cost is ±d/2, so that under the squared Euclidean distance a
# prototype moves by ±η (x - w) (eqs. 6 and 7).

cdef inline void push(
    Rule rule, size row, size prototype, real distance, real factor
) noexcept nogil:
    rule.cost += factor * distance / 2
    rule.pull(row, prototype, factor / 2)


cdef class LVQ1(Rule):
    """The winner is attracted by samples of its class, and repelled by the others."""

    def __init__(self, labels):
        Rule.__init__(self, labels, 1)

    cdef real attraction(self, size winner, lane_int label) noexcept nogil:
        return 1 if self.labels[winner] == label else -1

    cdef void judge(self, real* distances, size row, lane_int label, real weight) noexcept nogil:
        cdef size winner = simd.first_least(distances, self.n_prototypes)
        if winner < 0:
            self.cost = NAN
        elif weight != 0:
            push(self, row, winner, distances[winner], weight * self.attraction(winner, label))


cdef class Competitive(LVQ1):
    """The winner is always attracted."""

    cdef real attraction(self, size winner, lane_int label) noexcept nogil:
        return 1


cdef class OLVQ1(LVQ1):
    """LVQ1 with a rate per prototype: it falls on a hit, and rises on a miss up to `highest`.

    `rates` is updated in place. The sweep's own rate multiplies `rates / highest`.
    """

    cdef double[::1] rates
    cdef double highest

    def __init__(self, labels, double[::1] rates, double highest):
        LVQ1.__init__(self, labels)
        self.rates = rates
        self.highest = highest

    cdef real attraction(self, size winner, lane_int label) noexcept nogil:
        cdef double sign = LVQ1.attraction(self, winner, label), rate = self.rates[winner]
        self.rates[winner] = min(self.highest, rate / (1 + sign * rate))
        return sign * rate / self.highest


cdef class LVQ3(Rule):
    """The two nearest prototypes move if just one is correct and the sample is near their border.

    If both are correct, both are attracted by the share `epsilon`. LVQ2.1 is `epsilon` = 0.
    """

    cdef double least_ratio, epsilon

    def __init__(self, labels, double window, double epsilon):
        Rule.__init__(self, labels, 2)
        self.least_ratio = (1 - window) / (1 + window)
        self.epsilon = epsilon

    cdef void judge(self, real* distances, size row, lane_int label, real weight) noexcept nogil:
        cdef size first = simd.first_least(distances, self.n_prototypes), second = -1
        cdef real nearest = 0, sign
        if first >= 0:
            nearest = distances[first]
            distances[first] = INFINITY
            second = simd.first_least(distances, self.n_prototypes)
        if second < 0:
            self.cost = NAN
        elif (self.labels[first] == label) != (self.labels[second] == label):
            if nearest > self.least_ratio * distances[second]:
                sign = 1 if self.labels[first] == label else -1
                push(self, row, first, nearest, sign * weight)
                push(self, row, second, distances[second], -sign * weight)
        elif self.labels[first] == label and self.epsilon > 0:
            push(self, row, first, nearest, self.epsilon * weight)
            push(self, row, second, distances[second], self.epsilon * weight)
