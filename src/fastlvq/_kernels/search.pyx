"""Exact search under the squared Euclidean distance, one chunk of rows at a time."""

from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS,
    PyBUF_WRITABLE,
    PyBuffer_Release,
    PyObject_GetBuffer,
)
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, uintptr_t
from libc.stdlib cimport free, malloc

from fastlvq._kernels.cpu import LEVEL


cdef extern from "search.h" nogil:
    enum:
        FL_SCREEN_MAX_K
        FL_SCREEN_MAX_FEATURES
        FL_SCREEN_PADDING

    ctypedef struct fl_grid:
        ptrdiff_t m, d
        int is_double
        const void *centre
        int32_t *codes
        int32_t *norms

    ctypedef struct fl_screen:
        ptrdiff_t tile_rows
        int (*pack)(fl_grid *, const void *, double) noexcept nogil

    ctypedef struct fl_query:
        const void *rows
        const void *prototypes
        ptrdiff_t n, m, d, k
        ptrdiff_t *index
        void *value

    ctypedef struct fl_search:
        ptrdiff_t (*pairwise)(const fl_query *) noexcept nogil
        ptrdiff_t (*k_nearest)(const fl_query *, const fl_screen *, const fl_grid *) noexcept nogil

    const fl_screen *fl_screen_for(int level)
    const fl_search *fl_search_for(int level, int is_double)


cdef int level = LEVEL
cdef const fl_screen *screen = fl_screen_for(level)

TILE_ROWS = screen.tile_rows
SCREEN_MAX_K = FL_SCREEN_MAX_K
SCREEN_MAX_FEATURES = FL_SCREEN_MAX_FEATURES


# Plain buffers rather than memoryviews, which would cost more than a one-row search.
cdef void *address(array, bint writable=False) except? NULL:
    """The data of a C-ordered array, valid while the caller keeps the array."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | (PyBUF_WRITABLE if writable else 0))
    cdef void *data = view.buf
    PyBuffer_Release(&view)
    return data


cdef class Grid:
    """Prototypes rounded for the screen. `radius` bounds their distance from `centre`."""

    cdef fl_grid grid
    cdef object centre
    cdef char *memory
    cdef readonly bint usable

    def __cinit__(self, prototypes, centre, double radius):
        self.centre = centre
        self.grid.m, self.grid.d = prototypes.shape
        self.grid.is_double = prototypes.itemsize == 8
        self.grid.centre = address(centre)
        cdef const void *data = address(prototypes)
        cdef ptrdiff_t rows = self.grid.m + FL_SCREEN_PADDING, pairs = (self.grid.d + 1) // 2
        self.memory = <char *>malloc(rows * (pairs + 1) * sizeof(int32_t) + 64)
        if self.memory == NULL:
            return
        self.grid.codes = <int32_t *>(self.memory + 64 - <uintptr_t>self.memory % 64)
        self.grid.norms = self.grid.codes + rows * pairs
        with nogil:
            self.usable = screen.pack(&self.grid, data, radius)

    def __dealloc__(self):
        free(self.memory)


cdef class Prototypes:
    """The searches of one array of prototypes. Each returns the first bad row, or -1."""

    cdef object prototypes
    cdef fl_query blank
    cdef const fl_search *search

    def __cinit__(self, prototypes):
        self.prototypes = prototypes
        self.blank.prototypes = address(prototypes)
        self.blank.m, self.blank.d = prototypes.shape
        self.search = fl_search_for(level, prototypes.itemsize == 8)

    cdef fl_query query(self, X, value):
        cdef fl_query query = self.blank
        query.rows = address(X)
        query.n = len(X)
        query.value = address(value, True)
        return query

    def pairwise(self, X, value):
        cdef fl_query query = self.query(X, value)
        cdef ptrdiff_t bad_row
        with nogil:
            bad_row = self.search.pairwise(&query)
        return bad_row

    def k_nearest(self, X, ptrdiff_t k, index, value, Grid grid):
        cdef fl_query query = self.query(X, value)
        cdef const fl_grid *rounded = &grid.grid if grid is not None and grid.usable else NULL
        cdef ptrdiff_t bad_row
        query.k = k
        query.index = <ptrdiff_t *>address(index, True)
        with nogil:
            bad_row = self.search.k_nearest(&query, screen, rounded)
        return bad_row
