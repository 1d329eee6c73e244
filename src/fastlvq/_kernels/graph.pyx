"""Loops over the neighbour graph: shared neighbours, and the merging of rows into regions."""

import numpy as np

from libc.math cimport INFINITY


def count_shared(const Py_ssize_t[:, ::1] neighbours):
    """For each row and each of its neighbours: the rows that the two have in common.

    A row is counted among its own neighbours here.
    """
    cdef Py_ssize_t row, slot, other, i, common, k = neighbours.shape[1]
    cdef unsigned char[::1] is_near = np.zeros(neighbours.shape[0], np.uint8)
    counts = np.empty((neighbours.shape[0], k))
    cdef double[:, ::1] out = counts
    with nogil:
        for row in range(neighbours.shape[0]):
            is_near[row] = True
            for slot in range(k):
                is_near[neighbours[row, slot]] = True
            for slot in range(k):
                other, common = neighbours[row, slot], 1
                for i in range(k):
                    common += is_near[neighbours[other, i]]
                out[row, slot] = common
            is_near[row] = False
            for slot in range(k):
                is_near[neighbours[row, slot]] = False
    return counts


cdef class _Growth:
    """A group goes by the number of one of its rows, and its edges are a chain of runs.

    A heap holds each group's best affinity when it was last looked at. Merging other groups can
    only lower that, so the top of the heap is checked, and is the best pair if it stays on top.
    """

    cdef Py_ssize_t[::1] starts, stops, targets, next_run, last_run, parent, heap, slot_of
    cdef double[::1] weights, volumes, inner, affinities
    cdef double[::1] cuts
    cdef Py_ssize_t[::1] partners
    cdef Py_ssize_t n_waiting, n_groups

    def __init__(self, edges):
        n = self.n_groups = edges.shape[0]
        self.starts, self.stops = np.array([edges.indptr[:n], edges.indptr[1:]], np.intp)
        self.targets, self.weights = edges.indices.astype(np.intp), edges.data.copy()
        self.volumes = edges.sum(axis=1)
        self.parent, self.last_run, self.heap, self.partners = np.tile(np.arange(n), (4, 1))
        self.next_run, self.slot_of = np.full((2, n), -1, np.intp)
        self.inner, self.affinities, self.cuts = np.zeros((3, n))

    cdef inline Py_ssize_t group_of(self, Py_ssize_t row) noexcept nogil:
        while self.parent[row] != row:
            self.parent[row] = self.parent[self.parent[row]]
            row = self.parent[row]
        return row

    cdef void look(self, Py_ssize_t group, double least_cut) noexcept nogil:
        """Find the group's best partner. Its edges to any one group become one on the way."""
        cdef Py_ssize_t edge, kept, other, run = group
        cdef double weight, affinity, best = 0
        while run >= 0:
            kept = self.starts[run]
            for edge in range(self.starts[run], self.stops[run]):
                other = self.group_of(self.targets[edge])
                if self.slot_of[other] >= 0:
                    self.weights[self.slot_of[other]] += self.weights[edge]
                elif other != group:
                    self.targets[kept], self.weights[kept] = other, self.weights[edge]
                    self.slot_of[other] = kept
                    kept += 1
            self.stops[run] = kept
            run = self.next_run[run]
        run = group
        while run >= 0:
            for edge in range(self.starts[run], self.stops[run]):
                other, weight = self.targets[edge], self.weights[edge]
                self.slot_of[other] = -1
                affinity = weight / self.volumes[other]
                if affinity > best and least_cut <= (
                    weight / (self.inner[group] + weight) + weight / (self.inner[other] + weight)
                ):
                    best, self.partners[group], self.cuts[group] = affinity, other, weight
            run = self.next_run[run]
        self.affinities[group] = best / self.volumes[group] if best > 0 else 0

    cdef void sink_top(self) noexcept nogil:
        cdef Py_ssize_t place = 0, child = 1, group = self.heap[0]
        while child < self.n_waiting:
            if child + 1 < self.n_waiting and (
                self.affinities[self.heap[child + 1]] > self.affinities[self.heap[child]]
            ):
                child += 1
            if self.affinities[self.heap[child]] <= self.affinities[group]:
                break
            self.heap[place] = self.heap[child]
            place, child = child, 2 * child + 1
        self.heap[place] = group

    cdef void merge_down_to(self, Py_ssize_t count, double least_cut) noexcept nogil:
        cdef Py_ssize_t group, other
        self.n_waiting = 0
        for group in range(self.parent.shape[0]):
            if self.parent[group] == group:
                self.heap[self.n_waiting], self.affinities[group] = group, INFINITY
                self.n_waiting += 1
        while self.n_waiting and self.n_groups > count:
            group = self.heap[0]
            if self.parent[group] == group:
                self.look(group, least_cut)
            if self.parent[group] != group or self.affinities[group] == 0:
                self.n_waiting -= 1
                self.heap[0] = self.heap[self.n_waiting]
                self.sink_top()
                continue
            self.sink_top()
            if self.heap[0] == group:
                other = self.partners[group]
                self.parent[other] = group
                self.volumes[group] += self.volumes[other]
                self.inner[group] += self.inner[other] + 2 * self.cuts[group]
                self.next_run[self.last_run[group]] = other
                self.last_run[group] = self.last_run[other]
                self.n_groups -= 1


def grow_regions(edges, Py_ssize_t count, double least_cut, Py_ssize_t most):
    """Each row's region, named by one of its rows, and whether ``most`` forced any merge.

    ``edges`` is a symmetric CSR array. The two groups with the largest ``cut / (volume × volume)``
    are merged until ``count`` are left. Two whose normalised cut is under ``least_cut`` stay
    apart, unless that leaves more than ``most``.
    """
    cdef _Growth growth = _Growth(edges)
    cdef Py_ssize_t row
    cdef bint is_forced
    with nogil:
        growth.merge_down_to(count, least_cut)
        is_forced = growth.n_groups > most
        growth.merge_down_to(most, 0)
        for row in range(growth.parent.shape[0]):
            growth.parent[row] = growth.group_of(row)
    return np.array(growth.parent), is_forced
