cdef class Matrix(Distance):
    """‖Ω (x - w)‖² (eqs. 21 to 24), with one Ω for each group of prototypes.

    The parameters are the groups' matrices, stacked. Samples and prototypes are projected apart,
    so the caller centres them.
    """

    cdef size n_groups, rank, rank_width
    cdef const Py_ssize_t[::1] group
    cdef real* projected  # Ω w, by prototype
    cdef real* residuals  # Ω (x - w), by prototype
    cdef real* gaps  # x - w, by pull

    # Steps do not rescale the matrices: the true Ω² is `normaliser` times the stored one.
    cdef real normaliser
    cdef real* traces
    cdef bint steps_use_projected
    cdef real* sample_projections
    cdef real* backs  # Ωᵀ Ω (x - w), by pull
    cdef real* overlaps

    cdef real* block_columns
    cdef real* block_projections  # (group, rank, BLOCK)
    cdef real* pulled  # (group, slot, rank): the gradient by Ω x, for each row that a group pulls
    cdef int32_t* pulled_rows
    cdef lane_int* n_pulled
    cdef real* projected_gradient

    def __init__(self, shape, parameter_shape, *, group, size n_groups, **options):
        Distance.__init__(self, shape, parameter_shape, **options)
        self.group = group
        self.n_groups = n_groups
        self.rank = self.n_parameter_rows // n_groups
        self.rank_width = padded(self.rank)
        self.projected = self.reals(self.n_prototypes * self.rank_width)
        self.residuals = self.reals(self.n_prototypes * self.rank_width)
        self.gaps = self.reals((self.n_prototypes + 1) * self.width)
        self.traces = self.reals(n_groups)

    cdef inline real* omega(self, size g) noexcept nogil:
        return self.parameters + g * self.rank * self.width

    cdef inline real* omega_gradient(self, size g) noexcept nogil:
        return self.parameter_gradient + g * self.rank * self.width

    cdef inline real* residual(self, size j) noexcept nogil:
        return self.residuals + j * self.rank_width

    cdef inline void project(self, const real* x, size g, real* out) noexcept nogil:
        dots(x, self.omega(g), self.rank, self.width, out)

    cdef inline void project_back(self, const real* e, size g, real* out) noexcept nogil:
        simd.multiply(e, 0, 1, self.omega(g), NULL, 1, self.rank, self.width, False, out)

    cdef inline void add_outer(self, const real* e, const real* x, size g) noexcept nogil:
        simd.multiply(e, 1, 0, x, NULL, self.rank, 1, self.width, True, self.omega_gradient(g))

    cdef inline void find_residual(self, const real* x, size j) noexcept nogil:
        simd.difference(x, self.prototype(j), 1, self.width, self.gaps)
        self.project(self.gaps, self.group[j], self.residual(j))

    cdef inline void drop_missing(self, const real* x, real* values) noexcept nogil:
        cdef size k
        if self.missing:
            for k in range(self.width):
                values[k] = values[k] if x[k] == x[k] else 0

    cdef void refresh(self, size j) noexcept nogil:
        self.project(self.prototype(j), self.group[j], self.projected + j * self.rank_width)

    cdef void refresh_parameters(self) noexcept nogil:
        cdef size g
        self.normaliser = 1
        for g in range(self.n_groups):
            self.traces[g] = dot(self.omega(g), self.omega(g), self.rank * self.width)

    cdef void settle_parameters(self) noexcept nogil:
        cdef size j
        rescale(self.parameters, sqrt(self.normaliser), self.n_parameter_rows * self.width)
        self.refresh_parameters()
        for j in range(self.n_prototypes):
            self.refresh(j)

    cdef void measure(self, const real* x, real* out) noexcept nogil:
        cdef size g, j, stride = self.rank_width
        if self.steps_use_projected:
            for g in range(self.n_groups):
                self.project(x, g, self.sample_projections + g * stride)
        for j in range(self.n_prototypes):
            if self.steps_use_projected:
                simd.difference(
                    self.sample_projections + self.group[j] * stride, self.projected + j * stride,
                    1, stride, self.residual(j),
                )
            else:
                self.find_residual(x, j)
            out[j] = self.normaliser * dot(self.residual(j), self.residual(j), stride)

    cdef void slope(self, const real* x, size j, real* out) noexcept nogil:
        self.find_residual(x, j)
        self.project_back(self.residual(j), self.group[j], out)
        rescale(out, -2, self.width)
        self.drop_missing(x, out)

    cdef void add_parameter_slope(self, const real* x, size j, real strength) noexcept nogil:
        self.find_residual(x, j)
        rescale(self.gaps, 2 * strength, self.width)
        self.add_outer(self.residual(j), self.gaps, self.group[j])

    cdef int prepare_steps(self) except -1:
        # The cache costs a projection for each group and for each prototype that moves.
        self.steps_use_projected = not self.missing and self.n_prototypes > self.n_groups + 3
        if self.backs == NULL:
            self.sample_projections = self.reals(self.n_groups * self.rank_width)
            self.backs = self.reals((self.n_prototypes + 1) * self.width)
            self.overlaps = self.reals(self.n_prototypes)
        return 0

    cdef void step(
        self, const real* x, const Pull* pulls, size count, real rate, real metric_rate
    ) noexcept nogil:
        cdef size i, j, together
        # With two pulls at most, each matrix is passed over once, before it changes.
        cdef bint fused = metric_rate != 0 and count <= 2
        cdef real* back
        for i in range(count):
            j = pulls[i].prototype
            simd.difference(x, self.prototype(j), 1, self.width, self.gaps + i * self.width)
            if not fused:
                self.project_back(self.residual(j), self.group[j], self.backs + i * self.width)
        i = 0
        while metric_rate != 0 and i < count:
            together = 1 + (
                i + 1 < count
                and self.group[pulls[i].prototype] == self.group[pulls[i + 1].prototype]
            )
            self.step_omega(pulls, i, together, metric_rate, fused)
            i += together
        for i in range(count):
            j, back = pulls[i].prototype, self.backs + i * self.width
            self.drop_missing(x, back)
            simd.add_scaled(
                back, 2 * rate * pulls[i].strength * self.normaliser, self.width, self.prototype(j)
            )
            if self.steps_use_projected:
                self.refresh(j)
        if metric_rate != 0:
            self.normalise()

    cdef void step_omega(
        self, const Pull* pulls, size first, size count, real rate, bint keep_backs
    ) noexcept nogil:
        """Ω -= 2 rate strength Ω (x - w)(x - w)ᵀ, for one or two pulls of one group."""
        cdef real* left[2]
        cdef real* right[2]
        cdef real* back[2]
        cdef real amount[2]
        cdef size i, j, used, g = self.group[pulls[first].prototype]
        for i in range(2):
            used = first + min(i, count - 1)
            left[i] = self.residual(pulls[used].prototype)
            right[i] = self.gaps + used * self.width
            back[i] = self.backs + (used if keep_backs else self.n_prototypes) * self.width
            amount[i] = -2 * rate * pulls[used].strength if i < count else 0
        self.traces[g] = simd.rank_two_update(
            self.omega(g), self.rank, self.width, left, right, amount, back
        )
        for i in range(count if self.steps_use_projected else 0):
            dots(right[i], self.prototypes, self.n_prototypes, self.width, self.overlaps)
            for j in range(self.n_prototypes):
                if self.group[j] == g:
                    simd.add_scaled(
                        left[i], amount[i] * self.overlaps[j], self.rank_width,
                        self.projected + j * self.rank_width,
                    )

    cdef void normalise(self) noexcept nogil:
        """Make the mean trace one. Groups share the factor: their relative scale is learned."""
        cdef real total = 0
        cdef size g
        for g in range(self.n_groups):
            total += self.traces[g]
        self.normaliser = self.n_groups / total if total < INFINITY else NAN
        if not 0.5 < self.normaliser < 2:
            self.settle_parameters()

    cdef int prepare_blocks(self) except -1:
        if self.block_columns == NULL:
            self.block_projections = self.reals(self.n_groups * self.rank * BLOCK)
            self.pulled = self.reals(self.n_groups * BLOCK * self.rank_width)
            self.pulled_rows = <int32_t*>self.allocate(self.n_groups * BLOCK, sizeof(int32_t))
            self.n_pulled = self.integers(self.n_groups)
            self.projected_gradient = self.reals(self.n_prototypes * self.rank_width)
            self.block_columns = self.reals(self.width * BLOCK)
        return 0

    cdef void measure_block(self, const real* rows, size count, real* out) noexcept nogil:
        if self.missing:
            Distance.measure_block(self, rows, count, out)
            return
        cdef size first = 0, j
        simd.transpose(rows, BLOCK, self.width, self.block_columns)
        simd.multiply(
            self.parameters, self.width, 1, self.block_columns, NULL, self.n_parameter_rows,
            self.n_features, BLOCK, False, self.block_projections,
        )
        for j in range(1, self.n_prototypes + 1):
            if j == self.n_prototypes or self.group[j] != self.group[first]:
                simd.measure_columns(
                    FL_SQUARES, 0, NULL, self.projected + first * self.rank_width, j - first,
                    self.rank_width, self.block_projections + self.group[first] * self.rank * BLOCK,
                    self.rank, BLOCK, out + first * BLOCK,
                )
                first = j

    cdef void add_gradient(self, const real* rows, const Pull* pulls, size count) noexcept nogil:
        """Sum the gradients by Ω x and Ω w; one matrix product per group carries them to Ω."""
        if self.missing:
            Distance.add_gradient(self, rows, pulls, count)
            return
        cdef size i, j, g, slot, rank = self.rank, stride = self.rank_width, block = BLOCK
        cdef const real* column
        for i in range(count):
            j = pulls[i].prototype
            g = self.group[j]
            slot = g * block + self.n_pulled[g]
            if self.n_pulled[g] > 0 and self.pulled_rows[slot - 1] == pulls[i].row:
                slot -= 1
            else:
                self.n_pulled[g] += 1
                self.pulled_rows[slot] = pulls[i].row
                memset(self.pulled + slot * stride, 0, stride * sizeof(real))
            column = self.block_projections + g * rank * block + pulls[i].row
            simd.add_residual(
                column, block, rank, self.projected + j * stride, 2 * pulls[i].strength,
                self.pulled + slot * stride, self.projected_gradient + j * stride,
            )
        for g in range(self.n_groups):
            simd.multiply(
                self.pulled + g * block * stride, 1, stride, rows, self.pulled_rows + g * block,
                rank, self.n_pulled[g], self.width, True, self.omega_gradient(g),
            )
            self.n_pulled[g] = 0

    cdef void finish_gradient(self) noexcept nogil:
        cdef real* by_projection
        cdef size j
        for j in range(0 if self.missing else self.n_prototypes):
            by_projection = self.projected_gradient + j * self.rank_width
            self.project_back(
                by_projection, self.group[j], self.prototype_gradient + j * self.width
            )
            self.add_outer(by_projection, self.prototype(j), self.group[j])
            memset(by_projection, 0, self.rank_width * sizeof(real))
