@cython.final
cdef class LargeMargin(Buffers):
    """LMNN's cost on projected rows z, and its gradient by them.

    A row i with a target j costs (1 - push) d(i, j), and for each impostor l also
    push max(0, 1 + d(i, j) - d(i, l)).
    """

    cdef size width
    cdef double push
    cdef real* points
    cdef real* gradient
    cdef real* gap

    def __init__(self, const real[:, ::1] points, double push):
        self.width = padded(points.shape[1])
        self.push = push
        self.points = self.reals(points.shape[0] * self.width)
        self.gradient = self.reals(points.shape[0] * self.width)
        self.gap = self.reals(self.width)
        copy_in(points, self.points, self.width)

    cdef inline void find_gap(self, size i, size j) noexcept nogil:
        simd.difference(
            self.points + i * self.width, self.points + j * self.width, 1, self.width, self.gap
        )

    cdef inline void pull(self, size i, size j, real strength) noexcept nogil:
        simd.add_scaled(self.gap, 2 * strength, self.width, self.gradient + i * self.width)
        simd.add_scaled(self.gap, -2 * strength, self.width, self.gradient + j * self.width)

    def add(
        self,
        size first_row,
        const Py_ssize_t[:, ::1] targets,
        const Py_ssize_t[:, ::1] impostors,
        const real[:, ::1] impostor_distances,
    ):
        """Add the gradient of consecutive rows and return their cost. Impostors come ascending."""
        cdef Py_ssize_t[::1] violations = np.zeros(impostors.shape[1], np.intp)
        cdef size r, i, t, count
        cdef double cost = 0, reach
        with nogil:
            for r in range(targets.shape[0]):
                i = first_row + r
                for t in range(targets.shape[1]):
                    self.find_gap(i, targets[r, t])
                    reach = 1 + <double>dot(self.gap, self.gap, self.width)
                    cost += (1 - self.push) * (reach - 1)
                    count = 0
                    while count < impostors.shape[1] and impostor_distances[r, count] < reach:
                        cost += self.push * (reach - impostor_distances[r, count])
                        violations[count] += 1
                        count += 1
                    self.pull(i, targets[r, t], 1 - self.push + self.push * count)
                count = 0
                while count < impostors.shape[1] and violations[count] > 0:
                    self.find_gap(i, impostors[r, count])
                    self.pull(i, impostors[r, count], -self.push * violations[count])
                    violations[count] = 0
                    count += 1
        return cost

    def store_gradient(self, real[:, ::1] out):
        copy_out(self.gradient, self.width, out)
