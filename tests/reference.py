"""The papers' equations in plain NumPy, one sample at a time: the oracle for the kernels.

Equation numbers are those of Biehl, Hammer and Villmann, "Distance measures for prototype based
classification". A distance takes a sample x and a prototype w, or a stack of either.
"""

import numpy as np


def dot(a, b):
    return (a * b).sum(axis=-1)


def squared_euclidean(x, w):
    return dot(x - w, x - w)  # eq. 2


def minkowski(x, w, p):
    gaps = np.abs(x - w)
    return gaps.max(axis=-1) if p == np.inf else (gaps**p).sum(axis=-1) ** (1 / p)  # eq. 15


def kullback_leibler(x, w):
    with np.errstate(divide="ignore", invalid="ignore"):
        return dot(x, np.log(np.where(x > 0, x / w, 1))) + (w - x).sum(axis=-1)


def cauchy_schwarz(x, w):
    return np.log(dot(x, x) * dot(w, w)) / 2 - np.log(dot(x, w))  # eq. 18


def cosine(x, w):
    return 1 - dot(x, w) / np.sqrt(dot(x, x) * dot(w, w))


def gamma_divergence(x, w, gamma):
    return (
        np.log(dot(x, x**gamma)) / (gamma * (gamma + 1))
        + np.log(dot(w, w**gamma)) / (gamma + 1)
        - np.log(dot(x, w**gamma)) / gamma
    )


def gaussian_kernel(x, w, sigma):
    return np.sqrt(2 - 2 * np.exp(-squared_euclidean(x, w) / (2 * sigma**2)))  # eqs. 19 and 20


def sobolev(x, w, alpha):
    return (1 - alpha) * squared_euclidean(x, w) + alpha * squared_euclidean(np.diff(x), np.diff(w))


def lee_verleysen(x, w, p):
    here = x - w
    edge = np.zeros_like(here[..., :1])
    padded = np.concatenate([edge, here, edge], axis=-1)

    def area(beside):
        with np.errstate(invalid="ignore"):
            return np.where(here * beside >= 0, abs(here), here**2 / (abs(here) + abs(beside))) / 2

    return minkowski(area(padded[..., :-2]) + area(padded[..., 2:]), 0, p)


def hamming(x, w):
    return np.count_nonzero(x != w)


def present(gap):
    return np.where(np.isnan(gap), 0, gap)


def relevance(x, w, relevances):
    return dot(relevances, present(x - w) ** 2)


def matrix(x, w, omega):
    return squared_euclidean(present(x - w) @ omega.T, 0)  # eq. 21


def tangent(x, w, basis):
    """The least squared distance from x to any point w + t @ basis."""
    along = np.linalg.lstsq(basis.T, (x - w).T, rcond=None)[0].T
    return squared_euclidean(x, w + along @ basis)


def activate(name, mu, steepness):
    """Φ(μ) and Φ'(μ)."""
    if name == "identity":
        return mu, 1.0
    sigmoid = 1 / (1 + np.exp(-steepness * mu))
    if name == "sigmoid":
        return sigmoid, steepness * sigmoid * (1 - sigmoid)
    return np.logaddexp(0, steepness * mu) / steepness, sigmoid


def winners(distances, label, labels):
    """J and K of eq. 9."""
    own = labels == label
    return np.where(own, distances, np.inf).argmin(), np.where(own, np.inf, distances).argmin()


def judge(
    rule,
    distances,
    label,
    labels,
    activation="identity",
    steepness=1.0,
    sigma=1.0,
    window=0.3,
    epsilon=0.1,
):
    """One sample's cost, and its derivative by each distance that matters."""
    if rule == "glvq":
        J, K = winners(distances, label, labels)
        total = distances[J] + distances[K]
        if total == 0:
            return activate(activation, 0.0, steepness)[0], {}
        cost, slope = activate(activation, (distances[J] - distances[K]) / total, steepness)
        return cost, {
            J: slope * 2 * distances[K] / total**2,
            K: -slope * 2 * distances[J] / total**2,
        }
    if rule == "rslvq":
        mass = np.exp(-distances / (2 * sigma**2))
        own = mass * (labels == label)
        pulls = (own / own.sum() - mass / mass.sum()) / (2 * sigma**2)
        return -np.log(own.sum() / mass.sum()), dict(enumerate(pulls))
    if rule == "neural_gas":
        pulls = np.exp(-np.argsort(np.argsort(distances, kind="stable")) / sigma) / 2
        return pulls @ distances, dict(enumerate(pulls))
    first, second = np.argsort(distances, kind="stable")[:2]
    psi = {j: 1 if rule == "competitive" or labels[j] == label else -1 for j in (first, second)}
    if rule in ("lvq1", "olvq1", "competitive"):
        signs = {first: psi[first]}  # eq. 6
    elif psi[first] != psi[second]:
        signs = psi if distances[first] / distances[second] > (1 - window) / (1 + window) else {}
    else:
        signs = dict.fromkeys(psi, epsilon) if rule == "lvq3" and psi[first] == 1 else {}
    cost = sum(sign * distances[j] / 2 for j, sign in signs.items())
    return cost, {j: sign / 2 for j, sign in signs.items()}


def numeric_gradient(function, point, step=1e-6):
    """Central differences."""
    point = np.array(point, dtype=float)
    gradient = np.zeros_like(point)
    for index in np.ndindex(point.shape):
        nudge = np.zeros_like(point)
        nudge[index] = step
        gradient[index] = (function(point + nudge) - function(point - nudge)) / (2 * step)
    return gradient


def epoch(X, y, prototypes, labels, rule, rate, distance, order, **settings):
    """Eqs. 13 and 14 under ``distance(x, w, j)``, whose gradient is taken numerically."""
    W, rates = prototypes.copy(), np.full(len(prototypes), rate)
    nudges = 1e-6 * np.eye(W.shape[1])
    for i in order:
        x = X[i]
        distances = np.array([distance(x, w, j) for j, w in enumerate(W)])
        for j, pull in judge(rule, distances, y[i], labels, **settings)[1].items():
            slope = (distance(x, W[j] + nudges, j) - distance(x, W[j] - nudges, j)) / 2e-6
            W[j] -= rates[j] * pull * slope
            if rule == "olvq1":
                rates[j] = min(rate, rates[j] / (1 + np.sign(pull) * rates[j]))
    return W


def glvq_epoch(X, y, prototypes, labels, rate, order, **settings):
    """Eq. 10."""
    W = prototypes.copy()
    for i in order:
        gaps = X[i] - W
        for j, pull in judge("glvq", (gaps**2).sum(axis=1), y[i], labels, **settings)[1].items():
            W[j] += rate * pull * 2 * gaps[j]
    return W


def matrix_epoch(
    X, y, prototypes, labels, omegas, groups, rule, rate, metric_rate, order, diagonal=False, **kw
):
    """Eqs. 22 to 24, for ``omegas`` of shape (matrices, rank, features), which share one norm."""
    W, omegas = prototypes.copy(), omegas.copy()
    for i in order:
        gaps = present(X[i] - W)
        images = np.einsum("jkd,jd->jk", omegas[groups], gaps)
        change = np.zeros_like(omegas)
        for j, pull in judge(rule, (images**2).sum(axis=1), y[i], labels, **kw)[1].items():
            W[j] += rate * pull * 2 * (images[j] @ omegas[groups[j]]) * ~np.isnan(X[i])
            change[groups[j]] -= metric_rate * pull * 2 * np.outer(images[j], gaps[j])
        omegas += change * np.eye(X.shape[1]) if diagonal else change
        omegas /= np.sqrt((omegas**2).sum() / len(omegas))
    return W, omegas
