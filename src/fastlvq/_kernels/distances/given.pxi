@cython.final
cdef class Given(Distance):
    """Dissimilarities that were measured elsewhere: a sample is its own row of distances."""

    def __init__(self, size n_prototypes):
        Distance.__init__(self, (n_prototypes, 0))
        self.width = padded(n_prototypes)

    cdef void measure(self, const real* x, real* out) noexcept nogil:
        memcpy(out, x, self.width * sizeof(real))


def judge_given(
    Rule rule,
    const real[:, ::1] distances,
    const Py_ssize_t[::1] labels,
    const double[:] weights,
    real[:, ::1] by_distances,
):
    """A rule's summed cost on a table of distances; its gradient by each of them is written."""
    cdef size i, p
    rule.cost = 0
    with nogil:
        by_distances[:, :] = 0
        for i in range(distances.shape[0]):
            memcpy(rule.column, &distances[i, 0], rule.n_prototypes * sizeof(real))
            rule.n_pulls = 0
            rule.judge(rule.column, 0, labels[i], weights[i])
            for p in range(rule.n_pulls):
                by_distances[i, rule.pulls[p].prototype] = rule.pulls[p].strength
    return rule.cost
