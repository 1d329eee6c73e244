@cython.final
cdef class Custom(Distance):
    """Two Python callables on paired rows, whose results the Python layer has checked.

    After an error every distance is NaN, which ends the sweep, and the error is raised.
    """

    cdef object value, gradient

    def __init__(self, *shapes, value, gradient, **options):
        Distance.__init__(self, *shapes, **options)
        self.value = value
        self.gradient = gradient

    cdef object as_array(self, const real* rows, size count):
        array = np.empty((count, self.n_features), "f4" if sizeof(real) == 4 else "f8")
        copy_out(rows, self.width, array)
        return array

    cdef void measure_pairs(
        self, const real* rows, size count, real* out, size stride
    ) noexcept with gil:
        cdef const real[::1] values
        cdef size i, j, first, stop, m = self.n_prototypes
        cdef size at_once = max(1, 2**18 // (count * self.n_features))
        for j in range(m):
            for i in range(count):
                out[j * stride + i] = NAN
        if self.error is not None:
            return
        try:
            X = self.as_array(rows, count)
            for first in range(0, m, at_once):
                stop = min(first + at_once, m)
                W = self.as_array(self.prototype(first), stop - first)
                values = self.value(np.tile(X, (len(W), 1)), W.repeat(count, axis=0))
                for j in range(first, stop):
                    memcpy(out + j * stride, &values[(j - first) * count], count * sizeof(real))
        except BaseException as error:
            self.error = error

    cdef void measure(self, const real* x, real* out) noexcept nogil:
        self.measure_pairs(x, 1, out, 1)

    cdef void measure_block(self, const real* rows, size count, real* out) noexcept nogil:
        self.measure_pairs(rows, count, out, BLOCK)

    cdef void slope(self, const real* x, size j, real* out) noexcept nogil:
        with gil:
            try:
                if self.error is None:
                    X, W = self.as_array(x, 1), self.as_array(self.prototype(j), 1)
                    copy_in(self.gradient(X, W), out, self.width)
            except BaseException as error:
                self.error = error

    cdef void add_gradient(self, const real* rows, const Pull* pulls, size count) noexcept nogil:
        if count > 0:
            self.add_pulls(rows, pulls, count)

    cdef void add_pulls(self, const real* rows, const Pull* pulls, size count) noexcept with gil:
        cdef const real[:, ::1] slopes
        cdef real* total
        cdef size i, k
        if self.error is not None:
            return
        try:
            X = self.as_array(rows, BLOCK)
            W = self.as_array(self.prototypes, self.n_prototypes)
            slopes = self.gradient(
                X[[pulls[i].row for i in range(count)]],
                W[[pulls[i].prototype for i in range(count)]],
            )
            for i in range(count):
                total = self.prototype_gradient + pulls[i].prototype * self.width
                for k in range(self.n_features):
                    total[k] += pulls[i].strength * slopes[i, k]
        except BaseException as error:
            self.error = error
