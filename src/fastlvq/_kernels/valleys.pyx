"""Merging of adjacent groups of regions, weakest evidence of a density valley first.

docs/clustering.md states the formula; `_clustering/valleys.py` holds its constants.
"""

import numpy as np

from libc.math cimport INFINITY, atanh, log2, pow, sqrt


cdef struct Rule:
    double valley_ratio
    double gap_ratio
    double gap_weight
    double peak_imbalance
    double smallest_window
    double largest_window
    double largest_gap_share
    double elongation_weight
    double union_weight
    double sprawl_weight
    double shape_in_order


cdef inline double shortfall(double expected, double seen) noexcept nogil:
    """By how many standard errors one Parzen sum is under another (Anscombe's transform).

    A parabolic window's sum has a variance of about 2/3 of its mean, hence the factor √3.
    """
    return sqrt(3.0) * (sqrt(expected + 0.375) - sqrt(seen + 0.375))


cdef class _Groups:
    """A group goes by the number of one of its regions, whose rows of the sums it takes over.

    The links between two groups form a chain, and the first link stands for that border.
    """

    cdef Rule rule
    cdef Py_ssize_t n_regions, n_rungs
    cdef double[::1] sizes, elongations, sprawls, priorities, evidence, saddle
    cdef double[:, ::1] sums, peaks
    cdef double[:, :, ::1] products
    cdef float[:, :, ::1] own_counts
    cdef const float[:, ::1] link_counts
    cdef const double[::1] lengths, ends, middles
    cdef const Py_ssize_t[:, ::1] links
    cdef Py_ssize_t[::1] group_of, next_link, border_with
    cdef unsigned char[::1] is_border

    def __init__(self, survey, Rule rule):
        self.rule = rule
        self.sizes, self.sums, self.products = survey.sizes, survey.sums, survey.products
        self.own_counts, self.link_counts = survey.own_counts, survey.link_counts
        self.links, self.lengths = survey.links, survey.lengths
        self.ends, self.middles = survey.ends, survey.middles
        self.n_regions, self.n_rungs = survey.own_counts.shape[1:]
        n_links = len(survey.links)
        self.elongations, self.sprawls = np.empty((2, self.n_regions))
        self.priorities, self.evidence = np.empty((2, n_links))
        self.saddle = np.empty(self.n_rungs)
        self.peaks = np.zeros((self.n_regions, self.n_rungs))
        self.group_of = np.arange(self.n_regions, dtype=np.intp)
        self.border_with = np.empty(self.n_regions, np.intp)
        self.next_link = np.full(n_links, -1, np.intp)
        self.is_border = np.ones(n_links, np.uint8)

    cdef double elongation(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """The log ratio of the two principal variances of a ∪ b, from traces alone.

        In more dimensions it is that of a planar shape with the same tr(C²)/tr(C)².
        """
        cdef Py_ssize_t i, j
        cdef double cell, trace = 0, squares = 0, size = self.sizes[a] + self.sizes[b]
        for i in range(self.sums.shape[1]):
            for j in range(self.sums.shape[1]):
                cell = self.products[a, i, j] + self.products[b, i, j] - (
                    (self.sums[a, i] + self.sums[b, i]) * (self.sums[a, j] + self.sums[b, j]) / size
                )
                squares += cell * cell
                if i == j:
                    trace += cell
        # Copies of one row have no shape; what is left of their trace is rounding.
        if trace <= 1e-13 * (self.products[a, 0, 0] + self.products[b, 0, 0] + size):
            return 0
        return 2 * atanh(min(sqrt(max(0.0, 2 * squares / (trace * trace) - 1)), 0.95))

    cdef double rung_holding(self, Py_ssize_t group, double count) noexcept nogil:
        cdef Py_ssize_t rung
        cdef const double* peak = &self.peaks[group, 0]
        if peak[0] >= count:
            return 2 * log2(count / peak[0])
        for rung in range(1, self.n_rungs):
            if peak[rung] >= count:
                return rung - (peak[rung] - count) / (peak[rung] - peak[rung - 1])
        return self.n_rungs - 1

    cdef void describe(self, Py_ssize_t group) noexcept nogil:
        cdef Py_ssize_t region, rung
        cdef double size = self.sizes[group], rungs
        for region in range(self.n_regions):
            if self.group_of[region] == group:
                for rung in range(self.n_rungs):
                    if self.own_counts[group, region, rung] > self.peaks[group, rung]:
                        self.peaks[group, rung] = self.own_counts[group, region, rung]
        self.elongations[group] = self.elongation(group, group)
        # From a tenth of its rows to half, a window climbs 2.3 rungs in a disc and 4.6 on a curve.
        rungs = self.rung_holding(group, 0.5 * size + 1) - self.rung_holding(group, 0.1 * size + 1)
        self.sprawls[group] = min(max(rungs - 2, 0.0), 3.0)

    cdef double valley(self, Py_ssize_t a, Py_ssize_t b, Py_ssize_t link) noexcept nogil:
        """How far the densest crossing is under the groups' peaks, at the most telling radius."""
        cdef Py_ssize_t rung
        cdef double low, high, best = -INFINITY
        cdef double fewest = min(self.rule.smallest_window, 0.5 * min(self.sizes[a], self.sizes[b]))
        for rung in range(self.n_rungs):
            self.saddle[rung] = 0
        while link >= 0:
            for rung in range(self.n_rungs):
                if self.link_counts[link, rung] > self.saddle[rung]:
                    self.saddle[rung] = self.link_counts[link, rung]
            link = self.next_link[link]
        for rung in range(self.n_rungs):
            low = min(self.peaks[a, rung], self.peaks[b, rung])
            if low < fewest and rung < self.n_rungs - 1:
                continue
            if low > self.rule.largest_window and best > -INFINITY:
                break
            high = max(self.peaks[a, rung], self.peaks[b, rung])
            high = min(high, self.rule.peak_imbalance * low)
            best = max(
                best, shortfall(self.rule.valley_ratio * sqrt(low * high), self.saddle[rung])
            )
        return best

    cdef double gap(self, Py_ssize_t a, Py_ssize_t b, Py_ssize_t first) noexcept nogil:
        """How empty the middles of the border's links are, summed with most weight on short ones.

        Long links count little, or the turns of one spiral would testify against its own bend.
        """
        cdef Py_ssize_t link = first
        cdef double weight, shortest = INFINITY, ends = 0, middles = 0
        while link >= 0:
            shortest = min(shortest, self.lengths[link])
            link = self.next_link[link]
        link = first
        while link >= 0:
            weight = pow(shortest / self.lengths[link], 3)
            ends += weight * self.ends[link]
            middles += weight * self.middles[link]
            link = self.next_link[link]
        # A region with many links is counted many times, and a group holds only so many rows.
        ends = min(ends, self.rule.largest_gap_share * min(self.sizes[a], self.sizes[b]))
        return shortfall(self.rule.gap_ratio * ends, middles)

    cdef void judge(self, Py_ssize_t border) noexcept nogil:
        cdef Py_ssize_t a = self.group_of[self.links[border, 0]]
        cdef Py_ssize_t b = self.group_of[self.links[border, 1]]
        cdef double dip = self.valley(a, b, border) + self.rule.gap_weight * self.gap(a, b, border)
        # A thin shape has many places where chance alone can leave a dip.
        cdef double chance = (
            self.rule.elongation_weight * (self.elongations[a] + self.elongations[b]) / 2
            - self.rule.union_weight * self.elongation(a, b)
            + self.rule.sprawl_weight * max(self.sprawls[a], self.sprawls[b])
        )
        self.evidence[border] = dip - chance
        self.priorities[border] = dip - self.rule.shape_in_order * chance

    cdef Py_ssize_t weakest_border(self) noexcept nogil:
        cdef Py_ssize_t link, weakest = -1
        for link in range(self.links.shape[0]):
            if self.is_border[link] and (
                weakest < 0 or self.priorities[link] < self.priorities[weakest]
            ):
                weakest = link
        return weakest

    cdef void absorb(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        cdef Py_ssize_t i, j
        self.sizes[a] += self.sizes[b]
        for i in range(self.sums.shape[1]):
            self.sums[a, i] += self.sums[b, i]
            for j in range(self.sums.shape[1]):
                self.products[a, i, j] += self.products[b, i, j]
        for i in range(self.n_regions):
            if self.group_of[i] == b:
                self.group_of[i] = a
            for j in range(self.n_rungs):
                self.own_counts[a, i, j] += self.own_counts[b, i, j]
        self.describe(a)

    cdef void redraw_borders(self, Py_ssize_t group) noexcept nogil:
        cdef Py_ssize_t link, last, a, b, other
        for other in range(self.n_regions):
            self.border_with[other] = -1
        for link in range(self.links.shape[0]):
            a, b = self.group_of[self.links[link, 0]], self.group_of[self.links[link, 1]]
            if not self.is_border[link] or (a != group and b != group):
                continue
            other = a + b - group
            last = self.border_with[other]
            if last < 0:
                self.border_with[other] = link
                continue
            while self.next_link[last] >= 0:
                last = self.next_link[last]
            self.next_link[last] = link
            self.is_border[link] = False
        for other in range(self.n_regions):
            if self.border_with[other] >= 0:
                self.judge(self.border_with[other])

    cdef void merge_all(self, double[:, ::1] out) noexcept nogil:
        cdef Py_ssize_t i, j, a, b, border
        cdef double height
        for i in range(self.n_regions):
            self.describe(i)
        for border in range(self.links.shape[0]):
            self.judge(border)
        border = self.weakest_border()
        while border >= 0:
            a, b = self.group_of[self.links[border, 0]], self.group_of[self.links[border, 1]]
            # The diagonal holds each group's own height until the end.
            height = max(self.evidence[border], out[a, a], out[b, b])
            for i in range(self.n_regions):
                if self.group_of[i] == b:
                    for j in range(self.n_regions):
                        if self.group_of[j] == a:
                            out[i, j] = out[j, i] = height
            out[a, a] = height
            self.is_border[border] = False
            self.absorb(a, b)
            self.redraw_borders(a)
            border = self.weakest_border()
        for i in range(self.n_regions):
            out[i, i] = -INFINITY


def merge_heights(survey, Rule rule):
    """For every two regions, the strongest evidence that was overruled in joining them.

    The survey's links must connect all regions. Its sums are used up.
    """
    cdef _Groups groups = _Groups(survey, rule)
    heights = np.full((groups.n_regions, groups.n_regions), -np.inf)
    cdef double[:, ::1] out = heights
    with nogil:
        groups.merge_all(out)
    return heights
