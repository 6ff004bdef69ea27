"""The Bayesian optimisation algorithm (Pelikan, Goldberg and Cantú-Paz, 1999), with an immune algorithm's selection.

A solution's genes are bits, one for each direction that some k-means run ended on: is it one of the centres?
"""

from collections.abc import Callable

import numpy as np

from ontodbn.jit import Array
from ontodbn.learn.discovery.clustering import Clustering, fittest, k_means

POPULATION, GENERATIONS, GENES_PER_CENTRE, MOST_PARENTS = 20, 5, 5, 2
SAME_GENE = 0.995  # the cosine above which two centres are one gene
SIMILAR = 0.8  # the share of their centres that similar solutions have in common
FITNESS_WEIGHT = 0.7  # in selection; the rest goes to low concentration
PRIOR_WEIGHT, SMOOTHING = 0.25, 0.5  # of each solution of the last generation, and of a uniform table


def refine(
    points: Array, population: list[Clustering], rng: np.random.Generator, on_progress: Callable[[float], None]
) -> Clustering:
    """Breed from k-means runs. Each child climbs by k-means too, and the best solution always survives."""
    size, count = len(population), len(population[0].centres)
    genes = _distinct_centres(population)
    for generation in range(GENERATIONS):
        last = np.zeros((size, len(genes)), int)
        for bits, solution in zip(last, population):
            bits[(solution.centres @ genes.T).argmax(1)] = 1
        chances = selection_chances(np.array([solution.fitness for solution in population]), last)
        chosen = last[rng.choice(size, max(size // 2, 1), replace=False, p=chances)]
        children = sample(fit_network(chosen, last, rng), chosen, last, size - 1, rng)
        # A child with too many or too few centres loses or gains some at random.
        picks = (children + rng.random(children.shape)).argsort(1)[:, -count:]
        population = [fittest(population), *(k_means(points, genes[pick]) for pick in picks)]
        on_progress((generation + 1) / GENERATIONS)
    return fittest(population)


def _distinct_centres(population: list[Clustering]) -> Array:
    best, *others = sorted(population, key=lambda solution: -solution.fitness)
    genes = list(best.centres)
    for centre in (centre for solution in others for centre in solution.centres):
        if (np.array(genes) @ centre).max() < SAME_GENE:
            genes.append(centre)
    return np.array(genes[: GENES_PER_CENTRE * len(best.centres)])


def selection_chances(fitness: Array, bits: Array) -> Array:
    """High for a fit solution, and for one of low concentration: the share of the population that is similar to it."""
    concentration = (bits @ bits.T >= SIMILAR * bits.sum(1, keepdims=True)).mean(1)
    merit, rarity = (fitness[:, None] >= fitness).sum(1) ** 2.0, 1 / concentration
    return np.asarray(FITNESS_WEIGHT * merit / merit.sum() + (1 - FITNESS_WEIGHT) * rarity / rarity.sum())


def _rows(bits: Array, families: Array) -> Array:
    """As [solution, family], the row of a table that each family's bits spell."""
    return np.asarray(bits[:, families] @ 2 ** np.arange(families.shape[1])[::-1])


def _counts(chosen: Array, last: Array, families: Array) -> tuple[Array, Array]:
    """The prior's and the posterior's counts, as [family, parents' states, state]. A family ends with its child."""
    cells = 2 ** families.shape[1]
    seen, before = (
        (_rows(bits, families)[..., None] == np.arange(cells)).sum(0).reshape(len(families), -1, 2)
        for bits in (chosen, last)
    )
    prior = PRIOR_WEIGHT * before + SMOOTHING / cells
    return prior, prior + seen


def dirichlet_scores(chosen: Array, last: Array, families: Array) -> Array:
    """Each family's ln P(the child's bits | the parents' bits), by Heckerman, Geiger and Chickering (1995)."""
    from scipy.special import betaln

    prior, posterior = (betaln(counts[..., 0], counts[..., 1]) for counts in _counts(chosen, last, families))
    return np.asarray((posterior - prior).sum(1))


def fit_network(chosen: Array, last: Array, rng: np.random.Generator) -> list[list[int]]:
    """Families, parents first. In a random order, each gene takes the earlier ones that raise its score most (K2)."""
    order, network = rng.permutation(chosen.shape[1]).tolist(), []
    for place, child in enumerate(order):
        family = [child]
        [score] = dirichlet_scores(chosen, last, np.array([family]))
        for _ in range(min(place, MOST_PARENTS)):
            larger = [[parent, *family] for parent in order[:place] if parent not in family]
            scores = dirichlet_scores(chosen, last, np.array(larger))
            if scores.max() <= score + 1e-9:
                break
            family, score = larger[scores.argmax()], scores.max()
        network.append(family)
    return network


def sample(network: list[list[int]], chosen: Array, last: Array, count: int, rng: np.random.Generator) -> Array:
    """Draws from the network, with the posterior mean of each table."""
    bits = np.zeros((count, chosen.shape[1]), int)
    for family in network:
        _, [table] = _counts(chosen, last, np.array([family]))
        rows = _rows(bits, np.array([family]))[:, 0] // 2
        bits[:, family[-1]] = rng.random(count) < (table[:, 1] / table.sum(1))[rows]
    return bits
