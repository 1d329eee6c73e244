"""Merging of adjacent groups of regions, and the evidence of a border between them.

docs/clustering.md states the formulas; `_models/clustering/valleys.py` holds their constants.
"""

import numpy as np

from libc.math cimport INFINITY, cbrt, log, sqrt


cdef struct Rule:
    double smallest
    double peak_step
    double gap_step
    double chance
    double valley_weight
    double least_roughness
    double gap_weight
    double bottleneck_weight
    double flat_cut
    double deep_cut
    double few_points
    double smooth_cut
    double inner_reach
    double inner_points
    double level
    double stretch_in_order
    double clear


cdef int NONE = -1
# It ranks every border that stands after all that do not.
cdef double STANDING = 1e6


cdef inline double usual(double one, double other, double most) noexcept nogil:
    """The mean of two log radii, kept near the larger, or a core would make its halo a valley."""
    return max((one + other) / 2, max(one, other) - most)


cdef class _Groups:
    """A group goes by the number of one of its regions, and a border by that of its first link.

    Each takes over that region's or link's row of the measures.
    """

    cdef Rule rule
    cdef double total_volume
    cdef double[::1] sizes, volumes, lengths, spacings, roughness, scatters, growths
    cdef double[::1] windows, cuts, spans, n_links, evidence, ranks
    # The weight that crossed between the main parts of a group when they merged, or 0.
    cdef double[::1] inner
    cdef double[:, ::1] means, peaks, saddles
    cdef Py_ssize_t[:, ::1] links
    # The border between every two groups, or NONE.
    cdef int[:, ::1] between

    def __init__(self, measures, Rule rule):
        self.rule, self.total_volume = rule, measures.volumes.sum()
        self.sizes, self.volumes = measures.sizes.copy(), measures.volumes.copy()
        self.lengths, self.scatters = measures.lengths.copy(), measures.scatters.copy()
        self.spacings, self.roughness = measures.spacings.copy(), measures.roughness.copy()
        self.growths, self.windows = measures.growths.copy(), measures.windows
        self.means, self.peaks = measures.means.copy(), measures.peaks.copy()
        self.links, self.saddles = measures.links.copy(), measures.saddles.copy()
        n_regions, n_borders = len(self.sizes), len(self.links)
        self.cuts, self.spans = measures.cuts.copy(), measures.spans.copy()
        self.n_links, self.inner = np.ones(n_borders), np.zeros(n_regions)
        self.evidence, self.ranks = np.empty((2, n_borders))
        between, (one, other) = np.full((n_regions, n_regions), NONE, np.intc), measures.links.T
        between[one, other] = between[other, one] = np.arange(n_borders)
        self.between = between

    cdef double valley(self, Py_ssize_t border, double smaller, double slope) noexcept nogil:
        cdef Py_ssize_t i, a = self.links[border, 0], b = self.links[border, 1]
        cdef double window, peak, chance, best = -INFINITY
        for i in range(self.peaks.shape[1]):
            window = self.windows[i]
            if i and window > smaller:
                break
            peak = usual(self.peaks[a, i], self.peaks[b, i], self.rule.peak_step / sqrt(window))
            chance = self.rule.chance * sqrt(2 * log(1 + smaller / window))
            best = max(best, slope * (self.saddles[border, i] - peak) * sqrt(window) - chance)
        return best

    cdef double stretch(self, Py_ssize_t border) noexcept nogil:
        cdef Py_ssize_t a = self.links[border, 0], b = self.links[border, 1]
        cdef double size = self.sizes[a] + self.sizes[b]
        cdef double spacing = usual(
            self.spacings[a] / self.sizes[a], self.spacings[b] / self.sizes[b], self.rule.gap_step
        )
        return (self.spans[border] / self.cuts[border] - spacing) / (
            (self.roughness[a] + self.roughness[b]) / size + self.rule.least_roughness
        )

    cdef double apart(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """The squared distance between two groups' means."""
        cdef Py_ssize_t axis
        cdef double squared = 0
        for axis in range(self.means.shape[1]):
            squared += (self.means[a, axis] - self.means[b, axis]) ** 2
        return squared

    cdef double bottleneck(
        self, Py_ssize_t border, double cut, double share, double growth
    ) noexcept nogil:
        cdef Py_ssize_t a = self.links[border, 0], b = self.links[border, 1]
        cdef double size = self.sizes[a] + self.sizes[b], flat = min(2 * growth, 1.0)
        cdef double length = (self.lengths[a] + self.lengths[b]) / size, apart = self.apart(a, b)
        if length == 0:  # Both hold only copies, whose edges say nothing.
            return 0
        cdef double points = self.sizes[a] * self.sizes[b] / size
        cdef double variance = (self.scatters[a] + self.scatters[b] + points * apart) / size
        cdef double reach = length / max(sqrt(2 * variance), length)
        cdef double in_few = self.rule.flat_cut * cbrt(share)
        cdef double in_many = share * share + 1 / (4 + size / self.rule.few_points)
        cdef double expected = reach * in_few**flat * (self.rule.deep_cut * in_many) ** (1 - flat)
        # Any cloud is narrow across its longest axis, as where its columns are correlated.
        if apart * growth > 0:
            expected = min(expected, self.rule.smooth_cut * length * sqrt(growth / apart))
        cdef double most, ratio = log(expected / cut), inner = (self.inner[a] + self.inner[b]) / 2
        # A coil looks compact, but is no narrower here than anywhere else. An inner cut of less
        # than one point's edges was a gap itself.
        if inner > 1:
            most = self.rule.inner_reach * reach + self.rule.inner_points / points
            ratio = min(ratio, max(most + log(inner / self.cuts[border]), 0.0))
        return reach * sqrt(points) * ratio

    cdef void judge(self, Py_ssize_t border) noexcept nogil:
        cdef Py_ssize_t a = self.links[border, 0], b = self.links[border, 1]
        cdef double smaller = min(self.sizes[a], self.sizes[b]), stretch = self.stretch(border)
        cdef double growth = (self.growths[a] + self.growths[b]) / (self.sizes[a] + self.sizes[b])
        cdef double flat = min(2 * growth, 1.0), slope = 1 / min(max(2 * growth, 1.0), 2.0)
        cdef double cut = self.cuts[border] * (1 / self.volumes[a] + 1 / self.volumes[b])
        cdef double share = (self.volumes[a] + self.volumes[b]) / self.total_volume
        cdef double density = self.rule.gap_weight * stretch * (sqrt(self.n_links[border]) - 1)
        if border < self.saddles.shape[0]:  # The measured links come first.
            density += self.rule.valley_weight * self.valley(border, smaller, slope)
        cdef double evidence = flat**2 * density - self.rule.level + (
            slope**2 * self.rule.bottleneck_weight * self.bottleneck(border, cut, share, growth)
        )
        self.evidence[border] = evidence if smaller >= self.rule.smallest else -STANDING
        if self.evidence[border] > 0:
            self.ranks[border] = STANDING + evidence
        else:
            stretch *= self.rule.stretch_in_order
            self.ranks[border] = log(sqrt(share) / cut) + flat**4 * (evidence + stretch)

    cdef void absorb(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        cdef Py_ssize_t i
        cdef double share = self.sizes[b] / (self.sizes[a] + self.sizes[b])
        cdef double cut = self.cuts[self.between[a, b]], kept = self.inner[b if share > 0.5 else a]
        self.inner[a] = kept + (cut - kept) * 2 * min(share, 1 - share) if kept else cut
        self.scatters[a] += self.scatters[b] + share * self.sizes[a] * self.apart(a, b)
        for i in range(self.means.shape[1]):
            self.means[a, i] += share * (self.means[b, i] - self.means[a, i])
        self.sizes[a] += self.sizes[b]
        self.volumes[a] += self.volumes[b]
        self.lengths[a] += self.lengths[b]
        self.spacings[a] += self.spacings[b]
        self.roughness[a] += self.roughness[b]
        self.growths[a] += self.growths[b]
        for i in range(self.peaks.shape[1]):
            self.peaks[a, i] = min(self.peaks[a, i], self.peaks[b, i])

    cdef void extend(self, Py_ssize_t border, Py_ssize_t other) noexcept nogil:
        cdef Py_ssize_t i
        self.cuts[border] += self.cuts[other]
        self.spans[border] += self.spans[other]
        self.n_links[border] += self.n_links[other]
        self.ranks[other] = INFINITY
        if other < self.saddles.shape[0]:
            for i in range(self.saddles.shape[1]):
                self.saddles[border, i] = min(self.saddles[border, i], self.saddles[other, i])

    cdef void redraw_borders(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Give the borders of ``b`` to ``a``, which then has one with each of its neighbours."""
        cdef Py_ssize_t other
        cdef int border, second
        self.ranks[self.between[a, b]] = INFINITY
        self.between[a, b] = self.between[b, a] = NONE
        for other in range(self.between.shape[0]):
            border, second = self.between[a, other], self.between[b, other]
            if border == NONE or NONE < second < border:
                border, second = second, border
            if border == NONE:
                continue
            if second != NONE:
                self.extend(border, second)
            self.between[a, other] = self.between[other, a] = border
            self.between[other, b] = NONE
            self.links[border, 0], self.links[border, 1] = a, other
            self.judge(border)

    cdef Py_ssize_t merge_all(self, Py_ssize_t[:, ::1] pairs, double[::1] evidence) noexcept nogil:
        cdef Py_ssize_t step, border, first
        cdef double lowest
        for border in range(self.links.shape[0]):
            self.judge(border)
        for step in range(pairs.shape[0]):
            first, lowest = NONE, STANDING + self.rule.clear
            for border in range(self.links.shape[0]):
                if self.ranks[border] < lowest:
                    first, lowest = border, self.ranks[border]
            if first == NONE:
                return step
            pairs[step, 0], pairs[step, 1] = self.links[first, 0], self.links[first, 1]
            evidence[step] = self.evidence[first]
            self.absorb(pairs[step, 0], pairs[step, 1])
            self.redraw_borders(pairs[step, 0], pairs[step, 1])
        return pairs.shape[0]


def merge_groups(measures, Rule rule):
    """A region from each side of every merge, in order, and the evidence that it overruled.

    The merging ends when every border that is left is clear.
    """
    cdef _Groups groups = _Groups(measures, rule)
    cdef Py_ssize_t count = len(measures.sizes) - 1
    cdef Py_ssize_t[:, ::1] pairs = np.empty((count, 2), np.intp)
    cdef double[::1] evidence = np.empty(count)
    with nogil:
        count = groups.merge_all(pairs, evidence)
    return np.asarray(pairs)[:count], np.asarray(evidence)[:count]
