"""The core's peak rate of multiply-adds: the yardstick of the benchmarks."""

from libc.stddef cimport ptrdiff_t

from fastlvq._kernels.cpu import LEVEL


cdef extern from "peak.h" nogil:
    ctypedef struct fl_peak:
        double (*multiply_adds)(ptrdiff_t) noexcept nogil
        void (*chained_multiply_adds)(ptrdiff_t) noexcept nogil

    const fl_peak *fl_peak_for(int level, int is_double)


def multiply_adds(ptrdiff_t steps, bint is_double=False):
    """Run independent multiply-adds in registers, and return how many."""
    cdef const fl_peak *peak = fl_peak_for(LEVEL, is_double)
    cdef double count
    with nogil:
        count = peak.multiply_adds(steps)
    return count


def chained_multiply_adds(ptrdiff_t steps):
    """Run multiply-adds that each wait for the one before."""
    fl_peak_for(LEVEL, False).chained_multiply_adds(steps)
