"""Cases as columns of findings, with the faults that were really there."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ontodbn.compiler import Compiled
from ontodbn.diagnosis.sensing import Sensing
from ontodbn.jit import Array

UNSEEN = -1
STATES_PER_BATCH, FIRST_BATCH, SECONDS_PER_BATCH = 2**22, 16, 1.0


@dataclass(frozen=True)
class Cases:
    """`states` holds what each variable was seen to be, which replaces what the detectors made of the readings."""

    model: Compiled
    states: dict[int, Array]  # by variable: a state's place in each case, or UNSEEN
    truth: Array  # [case, fault]: whether it is present, or UNSEEN in cases to learn from
    shares: Array  # how much each case counts; 0 for a row without labels
    sensing: Sensing | None = None
    origin: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def observed(self) -> list[int]:
        sensed = self.sensing.variables if self.sensing else []
        return sorted({*self.states, *(self.model.network.index[name] for name in sensed)})

    def batches(self) -> Iterator[tuple[Array, Array]]:
        """Some of the cases that count, with their evidence as [case, state]. Slow ones come few at a time."""
        network, counted = self.model.network, np.flatnonzero(self.shares)
        base = network.encode(self.model.standing).weights
        size = FIRST_BATCH
        while len(counted):
            rows, counted, start = counted[:size], counted[size:], time.perf_counter()
            weights = self.sensing.weights(network, base, rows) if self.sensing else np.tile(base, (len(rows), 1))
            for node, states in self.states.items():
                own, seen = weights[:, network.space.span(node)], states[rows, None]
                np.copyto(own, seen == np.arange(own.shape[1]), where=seen != UNSEEN)
            yield rows, weights
            growth = min(SECONDS_PER_BATCH / (time.perf_counter() - start), 16)
            size = max(min(int(size * growth), STATES_PER_BATCH // len(base)), FIRST_BATCH)
