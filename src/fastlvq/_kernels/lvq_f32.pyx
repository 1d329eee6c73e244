"""Distances, rules and the sweep that joins them, in float32."""

from libc.stdint cimport int32_t

ctypedef float real
ctypedef int32_t lane_int


cdef extern from "loops.h":
    """
    #define Loops fl_loops_f32
    #define loops_at fl_loops_f32_at
    """

include "lvq.pxi"
