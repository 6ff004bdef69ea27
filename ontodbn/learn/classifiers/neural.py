"""Train a small neural network."""

import numpy as np

from ontodbn.jit import Array
from ontodbn.signals.fusion import Layers, softmax

UNITS, BATCH, RATE = 48, 128, 0.02
FEWEST_STEPS, MOST_STEPS = 300, 2000
DECAY = 1.0  # the precision of a Gaussian prior on each weight


def train(rows: Array, labels: Array, seed: int) -> Layers:
    """By Adam (Kingma and Ba, 2015) on the log loss, with a rate that falls to zero."""
    random, (count, size), targets = np.random.default_rng(seed), rows.shape, np.eye(labels.max() + 1)[labels]
    shapes = (size + 1, UNITS), (UNITS + 1, targets.shape[1])
    layers = Layers(*(random.standard_normal(shape) / np.sqrt(shape[0]) for shape in shapes))
    means, squares = ([np.zeros(shape) for shape in shapes] for _ in range(2))
    steps = min(max(count, FEWEST_STEPS), MOST_STEPS)
    for step, batch in enumerate(random.integers(count, size=(steps, BATCH)), 1):
        units = layers.units(inputs := rows[batch])
        errors = (softmax(layers.scores(units)) - targets[batch]) / BATCH
        inner = errors @ layers.output[:-1].T * (units > 0)
        rate = RATE * (1 - step / steps) * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        for weights, mean, square, before, after in zip(layers, means, squares, (inputs, units), (inner, errors)):
            slope = np.vstack([before.T @ after + DECAY / count * weights[:-1], after.sum(0)])
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            weights -= rate * mean / (np.sqrt(square) + 1e-8)
    return layers
