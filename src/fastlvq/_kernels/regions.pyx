"""Sums over the rows of regions: moments, Parzen windows and Gaussian posteriors."""

from libc.math cimport INFINITY, exp, fabs, log
from libc.stdint cimport int64_t
from libc.string cimport memcpy


def add_moments(
    const double[:, ::1] X,
    const Py_ssize_t[::1] region,
    const double[:, ::1] origins,
    double[::1] counts,
    double[:, ::1] sums,
    double[:, :, ::1] products,
):
    """Add each row's offset from its region's origin, and its outer product, to that region."""
    cdef Py_ssize_t row, own, i, j, n_features = X.shape[1]
    cdef double offset
    with nogil:
        for row in range(X.shape[0]):
            own = region[row]
            counts[own] += 1
            for i in range(n_features):
                offset = X[row, i] - origins[own, i]
                sums[own, i] += offset
                for j in range(n_features):
                    products[own, i, j] += offset * (X[row, j] - origins[own, j])


def gaussian_log_sums(
    const double[:, ::1] squared, const Py_ssize_t[::1] starts, double variance, double[:, ::1] out
):
    """``out[i, j] = log Σ exp(−squared[i, c] / 2 variance)``, over ``starts[j] ≤ c < starts[j+1]``.

    The largest term is factored out, so that far windows do not underflow to log 0.
    """
    cdef Py_ssize_t row, group, column
    cdef double least, total, rate = 0.5 / variance
    with nogil:
        for row in range(squared.shape[0]):
            for group in range(out.shape[1]):
                least = INFINITY
                for column in range(starts[group], starts[group + 1]):
                    if squared[row, column] < least:
                        least = squared[row, column]
                total = 0
                for column in range(starts[group], starts[group + 1]):
                    total += exp(rate * (least - squared[row, column]))
                out[row, group] = log(total) - rate * least


cdef inline void add_to_rung(double* ladder, Py_ssize_t n_rungs, double squared) noexcept nogil:
    cdef int64_t bits
    # The exponent field is floor(log2); rounding may leave a zero distance slightly negative.
    memcpy(&bits, &squared, sizeof(double))
    cdef Py_ssize_t rung = 0 if squared < 1 else (bits >> 52) - 1022
    if rung < n_rungs:
        ladder[2 * rung] += 1
        ladder[2 * rung + 1] += squared


def add_to_ladders(
    const double[:, ::1] squared,
    const Py_ssize_t[:, ::1] links,
    const double[::1] squared_lengths,
    double[:, :, ::1] at_centres,
    double[:, :, ::1] at_midpoints,
):
    """Bin rows by their squared distance from every centre and from the middle of every link.

    Rung r takes the distances under 2**r that no lower rung takes, and keeps their count and sum.
    Those two give the parabolic Parzen sum at every radius of the ladder.
    """
    cdef Py_ssize_t row, centre, link, n_rungs = at_centres.shape[1]
    cdef const double* to_centre
    with nogil:
        for row in range(squared.shape[0]):
            to_centre = &squared[row, 0]
            for centre in range(squared.shape[1]):
                add_to_rung(&at_centres[centre, 0, 0], n_rungs, to_centre[centre])
            for link in range(links.shape[0]):
                add_to_rung(
                    &at_midpoints[link, 0, 0],
                    n_rungs,
                    0.5 * (to_centre[links[link, 0]] + to_centre[links[link, 1]])
                    - 0.25 * squared_lengths[link],
                )


def parabolic_sums(const double[:, :, ::1] ladders, float[:, ::1] out):
    """``Σ max(0, 1 − squared / 2**r)`` for each rung r of the ladders from `add_to_ladders`."""
    cdef Py_ssize_t place, rung
    cdef double count, total, weight
    with nogil:
        for place in range(ladders.shape[0]):
            count = total = 0
            weight = 1
            for rung in range(ladders.shape[1]):
                count += ladders[place, rung, 0]
                total += ladders[place, rung, 1]
                out[place, rung] = <float>(count - weight * total)
                weight *= 0.5


def add_to_profiles(
    const double[:, ::1] squared,
    Py_ssize_t region,
    const Py_ssize_t[:, ::1] links,
    const double[::1] squared_lengths,
    const double[::1] stations,
    double half_width,
    double[:, ::1] profiles,
):
    """Project one region's rows on each of its links, which run from 0 to 1, and add their
    parabolic Parzen sums at the stations."""
    cdef Py_ssize_t row, link, station, first, second
    cdef double position, offset
    with nogil:
        for link in range(links.shape[0]):
            first, second = links[link, 0], links[link, 1]
            if region != first and region != second:
                continue
            for row in range(squared.shape[0]):
                position = squared[row, first] - squared[row, second]
                position = 0.5 + 0.5 * position / squared_lengths[link]
                for station in range(stations.shape[0]):
                    offset = (position - stations[station]) / half_width
                    if fabs(offset) < 1:
                        profiles[link, station] += 1 - offset * offset


def posteriors(
    const double[:, ::1] X,
    const Py_ssize_t[:, ::1] nearby,
    const double[:, ::1] means,
    const double[:, :, ::1] whiteners,
    const double[::1] log_weights,
    const Py_ssize_t[::1] region_labels,
    double[:, ::1] shares,
    double[::1] log_densities,
    Py_ssize_t[::1] labels,
):
    """Bayes' rule over each row's nearby regions, whose whiteners are lower triangular.

    Gives each region's share of the row, the log of the mixture's density, and the cluster with
    the largest summed share (the lowest at a tie).
    """
    cdef Py_ssize_t row, slot, other, region, label, i, j, k = nearby.shape[1]
    cdef double whitened, squared, largest, total, best
    cdef double* share
    with nogil:
        for row in range(X.shape[0]):
            share = &shares[row, 0]
            largest = -INFINITY
            for slot in range(k):
                region = nearby[row, slot]
                squared = 0
                for i in range(X.shape[1]):
                    whitened = 0
                    for j in range(i + 1):
                        whitened += whiteners[region, i, j] * (X[row, j] - means[region, j])
                    squared += whitened * whitened
                share[slot] = log_weights[region] - 0.5 * squared
                largest = max(largest, share[slot])
            total = 0
            for slot in range(k):
                share[slot] = exp(share[slot] - largest)
                total += share[slot]
            for slot in range(k):
                share[slot] /= total
            log_densities[row] = largest + log(total)

            best = -1
            for slot in range(k):
                label = region_labels[nearby[row, slot]]
                total = 0
                for other in range(k):
                    if region_labels[nearby[row, other]] == label:
                        total += share[other]
                if total > best or (total == best and label < labels[row]):
                    best = total
                    labels[row] = label
                if best > 0.75:
                    break
