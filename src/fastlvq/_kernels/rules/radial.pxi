@cython.final
cdef class RadialBasis(Rule):
    """Minus the log-probability of the label under softmax(V φ + b), with φ = exp(-d / 2σ²).

    Its parameter is the width σ. `outputs` is [V, b], of shape (classes, prototypes + 1). It judges
    whole blocks only.
    """

    cdef size n_classes, n_inputs
    cdef real* outputs
    cdef double* output_gradient
    cdef real* basis  # (inputs, BLOCK); the last input is the constant 1
    cdef real* logits  # (classes, BLOCK)
    cdef real* errors  # (classes, BLOCK): the gradient by the logits
    cdef real* by_basis  # (prototypes, BLOCK)
    cdef real* sums

    def __init__(self, labels, size n_classes, double sigma):
        Rule.__init__(self, labels, len(labels))
        self.parameter = sigma
        self.n_classes = n_classes
        self.n_inputs = self.n_prototypes + 1
        self.outputs = self.reals(n_classes * self.n_inputs)
        self.output_gradient = <double*>self.allocate(n_classes * self.n_inputs, sizeof(double))
        self.basis = self.reals(self.n_inputs * BLOCK)
        self.logits = self.reals(n_classes * BLOCK)
        self.errors = self.reals(n_classes * BLOCK)
        self.by_basis = self.reals(self.n_prototypes * BLOCK)
        self.sums = self.reals(self.n_inputs)
        for i in range(BLOCK):
            self.basis[self.n_prototypes * BLOCK + i] = 1

    def load(self, const real[:, ::1] outputs):
        copy_in(outputs, self.outputs, self.n_inputs)

    def take_output_gradient(self, double[:, ::1] out):
        """Write the gradient by `outputs` that has been summed since the last call."""
        cdef size n_bytes = self.n_classes * self.n_inputs * sizeof(double)
        memcpy(&out[0, 0], self.output_gradient, n_bytes)
        memset(self.output_gradient, 0, n_bytes)

    cdef void judge_block(
        self, const real* distances, size count, const lane_int* labels, const real* weights
    ) noexcept nogil:
        cdef size i, j, c, m = self.n_prototypes
        cdef real strength, sharpness = 0.5 / (self.parameter * self.parameter)
        for i in range(m * BLOCK):
            self.basis[i] = -sharpness * distances[i]
        simd.exp(self.basis, m * BLOCK, self.basis)
        simd.multiply(
            self.outputs, self.n_inputs, 1, self.basis, NULL, self.n_classes, self.n_inputs, BLOCK,
            False, self.logits,
        )
        self.find_errors(count, labels, weights)
        for c in range(self.n_classes):
            dots(self.errors + c * BLOCK, self.basis, self.n_inputs, BLOCK, self.sums)
            for j in range(self.n_inputs):
                self.output_gradient[c * self.n_inputs + j] += self.sums[j]
        simd.multiply(
            self.outputs, 1, self.n_inputs, self.errors, NULL, m, self.n_classes, BLOCK, False,
            self.by_basis,
        )
        for i in range(count):
            for j in range(m):
                strength = self.by_basis[j * BLOCK + i] * self.basis[j * BLOCK + i]
                if fabs(strength) > NEGLIGIBLE * weights[i]:
                    self.pull(i, j, -sharpness * strength)

    cdef void find_errors(
        self, size count, const lane_int* labels, const real* weights
    ) noexcept nogil:
        cdef size i, c
        cdef real top, total
        for i in range(count):
            top = self.logits[i]
            for c in range(1, self.n_classes):
                top = max(top, self.logits[c * BLOCK + i])
            for c in range(self.n_classes):
                self.logits[c * BLOCK + i] -= top
        simd.exp(self.logits, self.n_classes * BLOCK, self.errors)
        for i in range(count):
            total = 0
            for c in range(self.n_classes):
                total += self.errors[c * BLOCK + i]
            self.cost += weights[i] * (log(total) - self.logits[labels[i] * BLOCK + i])
            for c in range(self.n_classes):
                self.errors[c * BLOCK + i] *= weights[i] / total
            self.errors[labels[i] * BLOCK + i] -= weights[i]
        for c in range(self.n_classes):
            memset(self.errors + c * BLOCK + count, 0, (BLOCK - count) * sizeof(real))
