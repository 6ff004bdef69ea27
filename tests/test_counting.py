"""Expected counts, against the multiplied-out joint."""

from itertools import product

import numpy as np
import pytest
from enumeration import random_rows

from ontodbn.bayes import Network, Table, Variable
from ontodbn.bayes.counting import LONGEST_TAPE, Counter


@pytest.mark.parametrize("longest", [LONGEST_TAPE, 0], ids=["circuit", "planned"])
@pytest.mark.parametrize("seed", range(25))
def test_counts_match_enumeration(seed, longest):
    rng, variables = np.random.default_rng(seed), []
    for k in range(rng.integers(1, 6)):
        parents, size = [each for each in variables if rng.random() < 0.5], rng.integers(1, 4)
        table = Table(random_rows(rng, (*(len(each.states) for each in parents), size), 0.2))
        variables.append(Variable(f"v{k}", tuple("abc"[:size]), tuple(each.name for each in parents), table))
    network = Network(variables)
    cells, first = network.tables.cells, network.tables.state_start
    # No weight is one, so that no variable is barren.
    weights = rng.random((11, first[-1])) * (rng.random((11, first[-1])) < 0.85)
    weights[:, first[:-1]] += 0.01
    expected = np.zeros((11, len(cells)))
    totals = np.zeros(11)
    for states in product(*(range(len(each.states)) for each in variables)):
        used = [
            int(network.tables.cell_start[k])
            + np.ravel_multi_index([states[n] for n in (*network.parents[k], k)], each.distribution.shape)
            for k, each in enumerate(variables)
        ]
        joint = cells[used].prod() * weights[:, first[:-1] + np.array(states)].prod(1)
        expected[:, used] += joint[:, None]
        totals += joint
    expected /= np.where(totals > 0, totals, 1)[:, None]
    counter = Counter(network, np.where(cells > 0, np.arange(len(cells)), -1), first[-1], longest)
    logs, counts = counter.count(cells, weights, shares := rng.random(11))
    assert np.exp(logs) == pytest.approx(totals)
    assert counts == pytest.approx(shares @ expected)
    assert counter.count(cells, weights, np.ones(11), apart=True)[1] == pytest.approx(expected)
