"""Distances, rules and the sweep that joins them, in float64."""

from libc.stdint cimport int64_t

ctypedef double real
ctypedef int64_t lane_int


cdef extern from "loops.h":
    """
    #define Loops fl_loops_f64
    #define loops_at fl_loops_f64_at
    """

include "lvq.pxi"
