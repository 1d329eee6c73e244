# Search by measuring every distance, and the projection that learned metrics search in.

@cython.final
cdef class DirectSearch(Buffers):
    cdef Distance distance
    cdef RowReader reader
    cdef real* distances
    cdef lane_int* one_class
    cdef lane_int* winner
    cdef real* least

    def __init__(self, Distance distance, RowReader reader):
        distance.prepare_blocks()
        self.distance = distance
        self.reader = reader
        self.distances = self.reals(distance.n_prototypes * BLOCK)
        self.one_class = self.integers(max(distance.n_prototypes, BLOCK))
        self.winner = self.integers(2 * BLOCK)
        self.least = self.reals(2 * BLOCK)

    cdef inline size measure_from(self, const real* X, size n_left) noexcept nogil:
        cdef size count = min(BLOCK, n_left)
        self.distance.measure_block(self.reader.read(X, count), count, self.distances)
        return count

    def pairwise(self, const real[:, ::1] X, real[:, ::1] out):
        cdef size i, j, count, first = 0
        with nogil:
            while first < X.shape[0]:
                count = self.measure_from(&X[first, 0], X.shape[0] - first)
                for i in range(count):
                    for j in range(out.shape[1]):
                        out[first + i, j] = self.distances[j * BLOCK + i]
                first += count
        self.distance.raise_error()

    def nearest(self, const real[:, ::1] X, Py_ssize_t[::1] index, real[::1] value):
        cdef size i, count, first = 0
        with nogil:
            while first < X.shape[0]:
                count = self.measure_from(&X[first, 0], X.shape[0] - first)
                simd.column_winners(
                    self.distances, self.one_class, self.distance.n_prototypes, self.one_class,
                    BLOCK, self.winner, self.least,
                )
                for i in range(count):
                    index[first + i], value[first + i] = max(self.winner[i], 0), self.least[i]
                first += count
        self.distance.raise_error()

    def k_nearest(self, const real[:, ::1] X, Py_ssize_t[:, ::1] index, real[:, ::1] value):
        """Places that no finite distance fills keep index 0 and an infinite value."""
        cdef size i, j, place, count, first = 0, k = index.shape[1]
        cdef real candidate
        with nogil:
            index[:, :] = 0
            value[:, :] = INFINITY
            while first < X.shape[0]:
                count = self.measure_from(&X[first, 0], X.shape[0] - first)
                for j in range(self.distance.n_prototypes):
                    for i in range(first, first + count):
                        candidate = self.distances[j * BLOCK + i - first]
                        place = k
                        while place > 0 and candidate < value[i, place - 1]:
                            if place < k:
                                value[i, place] = value[i, place - 1]
                                index[i, place] = index[i, place - 1]
                            place -= 1
                        if place < k:
                            value[i, place], index[i, place] = candidate, j
                first += count
        self.distance.raise_error()


@cython.final
cdef class Recheck:
    """Measures the candidates that the screen leaves under a divergence, with its own kernel."""

    cdef Distance distance
    cdef RowReader reader
    cdef real* prototypes
    cdef real* factors
    cdef real** kernel_factors

    def __init__(self, Distance distance, RowReader reader):
        self.distance, self.reader = distance, reader
        if isinstance(distance, KullbackLeibler):
            self.kernel_factors = &(<KullbackLeibler>distance).log_prototypes
        else:
            self.kernel_factors = &(<Gamma?>distance).powers
        self.prototypes, self.factors = distance.prototypes, self.kernel_factors[0]

    def copy_factors(self, real[:, ::1] out):
        """What the kernel multiplies a row by: the logarithms or powers of the prototypes."""
        copy_out(self.factors, self.distance.width, out)

    def callback(self):
        return <uintptr_t>measure_some, <uintptr_t><void*>self

    cdef inline const real* measure(self, const real* row, size first, size count) noexcept nogil:
        """Narrows the kernel to these prototypes, so that its formula is not written twice."""
        self.distance.n_prototypes = count
        self.distance.prototypes = self.prototypes + first * self.distance.width
        self.kernel_factors[0] = self.factors + first * self.distance.width
        self.distance.measure(self.reader.read(row, 1), self.distance.measured)
        return self.distance.measured


cdef const void* measure_some(
    void* recheck, const void* row, size first, size count
) noexcept nogil:
    return (<Recheck>recheck).measure(<const real*>row, first, count)


@cython.final
cdef class Projection(Buffers):
    """Rows times Ωᵀ. Unlike BLAS, it gives a row the same bits in any batch and on any thread.

    Without Ω, the rows are only centred and scaled by the reader.
    """

    cdef RowReader reader
    cdef size width
    cdef real* columns
    cdef real* block

    def __init__(self, const real[:, ::1] omega_transposed, RowReader reader):
        self.reader = reader
        if omega_transposed is None:
            return
        self.width = padded(omega_transposed.shape[1])
        self.columns = self.reals(omega_transposed.shape[0] * self.width)
        self.block = self.reals(BLOCK * self.width)
        copy_in(omega_transposed, self.columns, self.width)

    def project(self, const real[:, ::1] X, real[:, ::1] out):
        cdef size count, first = 0
        cdef const real* rows
        with nogil:
            while first < X.shape[0]:
                count = min(BLOCK, X.shape[0] - first)
                rows = self.reader.read(&X[first, 0], count)
                if self.columns == NULL:
                    copy_out(rows, self.reader.width, out[first:first + count])
                else:
                    simd.multiply(
                        rows, self.reader.width, 1, self.columns, NULL, count, X.shape[1],
                        self.width, False, self.block,
                    )
                    copy_out(self.block, self.width, out[first:first + count])
                first += count


def split_winners(
    const real[:, ::1] distances,
    const Py_ssize_t[::1] labels,
    const Py_ssize_t[::1] prototype_labels,
    Py_ssize_t[:, :] index,
    real[:, :] value,
):
    """Each row's closest correct and closest wrong prototype, into outputs of shape (2, rows)."""
    cdef Rule rule = Rule(prototype_labels, 0)
    cdef lane_int winner[2]
    cdef real least[2]
    cdef size i, side, m = distances.shape[1]
    with nogil:
        for i in range(distances.shape[0]):
            memcpy(rule.column, &distances[i, 0], m * sizeof(real))
            simd.winners(rule.column, rule.labels, m, labels[i], winner, least)
            for side in range(2):
                index[side, i], value[side, i] = winner[side], least[side]
