cdef class Distance(Buffers):
    """Measures samples against prototypes, and turns pulls into gradients or steps.

    A new distance needs `measure` and `slope`; the rest has defaults. An object keeps padded
    copies of the prototypes and of its parameters, and scratch space, so it serves one thread.

    `missing` lets samples hold NaN. `conditioned` lets a distance whose gradient is unbounded
    take a steadier step than the plain one.
    """

    cdef size n_prototypes, n_features, width, n_parameter_rows, parameter_width
    cdef bint missing, conditioned
    cdef real* prototypes
    cdef real* parameters
    cdef real* prototype_gradient
    cdef real* parameter_gradient
    cdef real* direction
    cdef real* measured
    cdef object error  # raised by the caller, once it holds the GIL again

    def __init__(
        self, shape, parameter_shape=(0, 1), *, bint missing=False, bint conditioned=False
    ):
        self.n_prototypes, self.n_features = shape
        self.width = padded(self.n_features)
        self.n_parameter_rows = parameter_shape[0]
        self.parameter_width = padded(parameter_shape[1])
        self.missing = missing
        self.conditioned = conditioned
        self.prototypes = self.reals(self.n_prototypes * self.width)
        self.parameters = self.reals(self.n_parameter_rows * self.parameter_width)
        self.direction = self.reals(self.width)
        self.measured = self.reals(self.n_prototypes)

    def load(self, const real[:, ::1] prototypes, const real[:, ::1] parameters):
        cdef size j
        with nogil:
            copy_in(prototypes, self.prototypes, self.width)
            copy_in(parameters, self.parameters, self.parameter_width)
            self.refresh_parameters()
            for j in range(self.n_prototypes):
                self.refresh(j)

    def store(self, real[:, ::1] prototypes, real[:, ::1] parameters):
        self.settle_parameters()
        copy_out(self.prototypes, self.width, prototypes)
        copy_out(self.parameters, self.parameter_width, parameters)

    def paired_slopes(self, RowReader reader, const real[:, ::1] X, real[:, ::1] out):
        """∂d/∂w of row j against prototype j."""
        cdef size j
        with nogil:
            for j in range(self.n_prototypes):
                self.slope(reader.read(&X[j, 0], 1), j, self.direction)
                memcpy(&out[j, 0], self.direction, self.n_features * sizeof(real))
        self.raise_error()

    cdef int raise_error(self) except -1:
        error, self.error = self.error, None
        if error is not None:
            raise error
        return 0

    cdef int clear_gradients(self) except -1:
        cdef size n_cells = self.n_prototypes * self.width
        cdef size n_parameters = self.n_parameter_rows * self.parameter_width
        if self.prototype_gradient == NULL:
            self.prototype_gradient = self.reals(n_cells + n_parameters)
            self.parameter_gradient = self.prototype_gradient + n_cells
        memset(self.prototype_gradient, 0, (n_cells + n_parameters) * sizeof(real))
        return 0

    cdef inline real* prototype(self, size j) noexcept nogil:
        return self.prototypes + j * self.width

    cdef void measure(self, const real* x, real* out) noexcept nogil:
        """d(x, w) for every prototype; `out` is padded."""

    cdef void slope(self, const real* x, size j, real* out) noexcept nogil:
        """∂d(x, w)/∂w for prototype j, leaving the padding zero."""

    cdef void add_parameter_slope(self, const real* x, size j, real strength) noexcept nogil:
        """Add strength * ∂d/∂parameters to `parameter_gradient`."""

    cdef void refresh(self, size j) noexcept nogil:
        """Update what is cached about prototype j."""

    cdef void refresh_parameters(self) noexcept nogil:
        """Update what is cached about the parameters."""

    cdef void settle_parameters(self) noexcept nogil:
        """Apply any normalisation that steps have put off."""

    # Per sample: the model is the sink.

    cdef int prepare_steps(self) except -1:
        return self.clear_gradients()

    cdef void step(
        self, const real* x, const Pull* pulls, size count, real rate, real metric_rate
    ) noexcept nogil:
        """Descend, taking every gradient at the model that has just measured `x`."""
        cdef size i
        for i in range(count):
            if metric_rate != 0:
                self.add_parameter_slope(x, pulls[i].prototype, pulls[i].strength)
            self.move(x, pulls[i].prototype, rate * pulls[i].strength)
            self.refresh(pulls[i].prototype)
        if metric_rate != 0:
            self.step_parameters(metric_rate)

    cdef void move(self, const real* x, size j, real amount) noexcept nogil:
        self.slope(x, j, self.direction)
        simd.add_scaled(self.direction, -amount, self.width, self.prototype(j))

    cdef void step_parameters(self, real rate) noexcept nogil:
        """Descend along `parameter_gradient`, and clear it."""

    # By block: the gradient buffers are the sink.

    cdef int prepare_blocks(self) except -1:
        return 0

    cdef void measure_block(self, const real* rows, size count, real* out) noexcept nogil:
        """Distances of shape (prototypes, BLOCK), of which `count` columns are used."""
        cdef size i, j
        for i in range(count):
            self.measure(rows + i * self.width, self.measured)
            for j in range(self.n_prototypes):
                out[j * BLOCK + i] = self.measured[j]

    cdef void measure_winners(
        self, const real* rows, size count, const lane_int* row_labels, const lane_int* labels,
        real* out,
    ) noexcept nogil:
        """The same, but any distance may be infinite unless it is a row's least to the prototypes
        with its label, or its least to the others."""
        self.measure_block(rows, count, out)

    cdef void add_gradient(self, const real* rows, const Pull* pulls, size count) noexcept nogil:
        """Add the pulls of the block that has just been measured, which are ordered by row."""
        cdef const real* x
        cdef size i, j
        for i in range(count):
            x, j = rows + pulls[i].row * self.width, pulls[i].prototype
            self.add_parameter_slope(x, j, pulls[i].strength)
            self.slope(x, j, self.direction)
            simd.add_scaled(
                self.direction, pulls[i].strength, self.width,
                self.prototype_gradient + j * self.width,
            )

    cdef void finish_gradient(self) noexcept nogil:
        """Complete the gradient buffers after the last block."""
