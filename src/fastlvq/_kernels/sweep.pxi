cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)

cdef size PREFETCH_AHEAD = 6


@cython.final
cdef class Sweep(Buffers):
    """Joins a distance and a rule: measure, judge, then step or add to the gradient."""

    cdef readonly Distance distance
    cdef readonly Rule rule
    cdef RowReader reader
    cdef real* distances
    cdef lane_int* labels
    cdef real* weights

    def __init__(self, Distance distance, Rule rule, RowReader reader):
        self.distance = distance
        self.rule = rule
        self.reader = reader
        self.distances = self.reals(distance.n_prototypes * BLOCK)
        self.labels = self.integers(BLOCK)
        self.weights = self.reals(BLOCK)

    def train(
        self,
        const real[:, ::1] X,
        const Py_ssize_t[::1] order,
        const Py_ssize_t[::1] labels,
        const double[:] weights,
        const double[:] rates,
        const double[:] metric_rates,
    ):
        """One step for each row in `order`; the other arrays have one entry a step.

        Returns the summed cost, and its gradient by the logarithm of the rule's parameter.
        """
        cdef Distance distance = self.distance
        cdef Rule rule = self.rule
        cdef size t, line, n = order.shape[0]
        cdef size ahead_bytes = min(X.shape[1] * <size>sizeof(real), 8 * CACHE_LINE)
        cdef const real* x
        distance.prepare_steps()
        rule.cost = rule.parameter_gradient = 0
        with nogil:
            for t in range(n):
                x = &X[order[min(t + PREFETCH_AHEAD, n - 1)], 0]
                for line in range((ahead_bytes + 2 * CACHE_LINE - 2) // CACHE_LINE):
                    prefetch(<const char*>x + min(line * CACHE_LINE, ahead_bytes - 1))
                x = self.reader.read(&X[order[t], 0], 1)
                distance.measure(x, distance.measured)
                rule.n_pulls = 0
                rule.judge(distance.measured, 0, labels[t], weights[t])
                if rule.cost != rule.cost:
                    break
                distance.step(x, rule.pulls, rule.n_pulls, rates[t], metric_rates[t])
        distance.raise_error()
        return rule.cost, rule.parameter_gradient

    def gradient(
        self,
        const real[:, ::1] X,
        const Py_ssize_t[::1] labels,
        const double[:] weights,
        real[:, ::1] by_prototypes,
        real[:, ::1] by_parameters,
    ):
        """Write the gradients of the summed cost, and return what `train` returns."""
        cdef Distance distance = self.distance
        cdef Rule rule = self.rule
        cdef size i, count, first = 0
        cdef const real* rows
        distance.prepare_blocks()
        distance.clear_gradients()
        rule.cost = rule.parameter_gradient = 0
        with nogil:
            while first < X.shape[0]:
                count = min(BLOCK, X.shape[0] - first)
                rows = self.reader.read(&X[first, 0], count)
                for i in range(count):
                    self.labels[i] = labels[first + i]
                    self.weights[i] = weights[first + i]
                if rule.reads_winners_only:
                    distance.measure_winners(rows, count, self.labels, rule.labels, self.distances)
                else:
                    distance.measure_block(rows, count, self.distances)
                rule.n_pulls = 0
                rule.judge_block(self.distances, count, self.labels, self.weights)
                distance.add_gradient(rows, rule.pulls, rule.n_pulls)
                first += count
            distance.finish_gradient()
            copy_out(distance.prototype_gradient, distance.width, by_prototypes)
            copy_out(distance.parameter_gradient, distance.parameter_width, by_parameters)
        distance.raise_error()
        return rule.cost, rule.parameter_gradient
