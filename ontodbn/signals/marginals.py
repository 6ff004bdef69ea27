"""How far rows lie from Gaussian classes, with whatever inputs each row has."""

import numpy as np

from ontodbn.jit import Array, kernel


@kernel
def marginals(rows: Array, means: Array, precisions: Array) -> tuple[Array, Array, Array, Array]:
    """Per row and class, over the inputs that are not NaN: the squared Mahalanobis distance, and what leaving the
    others out adds to ln det(covariance).

    Per input as well: the marginal precision times the offset from the mean, and that precision's diagonal. For a
    missing input they are its expected value given the others, and 1.
    """
    count, (classes, size) = len(rows), means.shape
    squares, logs = np.zeros((count, classes)), np.zeros((count, classes))
    pulls, diagonals = np.empty((count, classes, size)), np.empty((count, classes, size))
    offsets, gaps, work = np.empty(size), np.empty(size, np.int64), np.empty((size, size + 1))
    for r in range(count):
        missing = 0
        for i in range(size):
            if rows[r, i] != rows[r, i]:
                gaps[missing], missing = i, missing + 1
        for c in range(classes):
            for i in range(size):
                offsets[i] = rows[r, i] - means[c, i] if rows[r, i] == rows[r, i] else 0.0
            for i in range(size):
                pull = 0.0
                for j in range(size):
                    pull += precisions[c, i, j] * offsets[j]
                pulls[r, c, i], diagonals[r, c, i] = pull, precisions[c, i, i]
                squares[r, c] += pull * offsets[i]
            for a in range(missing):
                work[a, size] = pulls[r, c, gaps[a]]
                for j in range(size):
                    work[a, j] = precisions[c, gaps[a], j]
            for a in range(missing):  # eliminating an input from the precision marginalises it
                pivot = work[a, gaps[a]]
                logs[r, c] += np.log(pivot)
                squares[r, c] -= work[a, size] ** 2 / pivot
                for j in range(size):
                    pulls[r, c, j] -= work[a, j] * work[a, size] / pivot
                    diagonals[r, c, j] -= work[a, j] ** 2 / pivot
                for b in range(missing):
                    factor = work[b, gaps[a]] / pivot if b != a else 0.0
                    for j in range(size + 1):
                        work[b, j] -= factor * work[a, j]
            for a in range(missing):
                pulls[r, c, gaps[a]] = means[c, gaps[a]] - work[a, size] / work[a, gaps[a]]
                diagonals[r, c, gaps[a]] = 1.0
    return squares, logs, pulls, diagonals
