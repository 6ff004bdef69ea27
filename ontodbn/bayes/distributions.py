"""How a variable depends on its parents: a full table, or a gate that stays small however many parents it has.

A gate is a chain. It reads one parent at a time and carries a small summary forward, such as the worst effect so far.
The engine sees only the chain's tables, so a new gate needs nothing but `chain`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ontodbn.errors import TooLargeError
from ontodbn.jit import Array

ANY = -1
WIDEST_SUMMARY = 512
ROUNDING = 0.0101  # how far from one a written row may sum: three thirds as 0.33 pass


def _is_proper(rows: Array) -> bool:
    return bool(rows.min() >= 0 and np.abs(rows.sum(-1) - 1).max() < 1e-9)


@dataclass(frozen=True, eq=False)
class Table:
    """P(state | parents), with one axis per parent in order and the variable's own states last."""

    probabilities: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.probabilities.shape)

    @cached_property
    def is_proper(self) -> bool:
        return _is_proper(self.probabilities)

    def table(self) -> Array:
        return self.probabilities


class Gate(ABC):
    """A distribution that factors into one small table per parent."""

    @abstractmethod
    def chain(self) -> tuple[Array, Sequence[Array], Array]:
        """P(first summary), each parent's P(next summary | summary, parent), and P(state | last summary)."""

    @cached_property
    def steps(self) -> list[Array]:
        """The chain with its two ends folded in: [parent, summary], [summary, parent, summary], ... [..., state]."""
        start, transitions, finish = self.chain()
        steps = [start @ transitions[0].swapaxes(0, 1), *transitions[1:]] if transitions else [start]
        return [*steps[:-1], steps[-1] @ finish]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape that the full table would have."""
        return (*(step.shape[-2] for step in self.steps if step.ndim > 1), self.steps[-1].shape[-1])

    @cached_property
    def is_proper(self) -> bool:
        return all(map(_is_proper, self.steps))

    @property
    def quiet_state(self) -> int:
        """A state that forces every summary to that same state and rules out no parent's, or -1."""
        return -1

    def table(self) -> Array:
        """The full table, which grows exponentially with the parents."""
        table = self.steps[0]
        for step in self.steps[1:]:
            table = np.tensordot(table, step, 1)
        return table


@dataclass(frozen=True, eq=False)
class NoisyMax(Gate):
    """Each parent and the leak bring about a state independently, and the most severe one wins.

    With two states this is the leaky noisy-OR. `effects[i][s]` is the distribution that parent i in state s would
    cause alone, and `severity` lists the variable's states from the normal one to the worst.
    """

    leak: Array
    effects: tuple[Array, ...]
    severity: tuple[int, ...]

    def chain(self) -> tuple[Array, Sequence[Array], Array]:
        worse, states = _worse_of_two(self.severity)
        return self.leak, [effect @ worse for effect in self.effects], states

    @cached_property
    def quiet_state(self) -> int:
        normal = self.severity[0]
        return normal if self.effects and self.leak[normal] and all(e[:, normal].all() for e in self.effects) else -1


@cache
def _worse_of_two(severity: tuple[int, ...]) -> tuple[Array, Array]:
    """[state, state, the worse of them], and the identity."""
    rank, states = np.argsort(severity), np.eye(len(severity))
    return states[np.array(severity)[np.maximum.outer(rank, rank)]], states


@dataclass(frozen=True, eq=False)
class AtLeast(Gate):
    """Abnormal when at least `count` parents act, and otherwise by the leak. With all of them, this is the noisy-AND.

    `chances[i][s]` is the probability that parent i acts in state s. The variable has two states, and `normal` is the
    place of its normal one.
    """

    count: int
    leak: float
    chances: tuple[Array, ...]
    normal: int = 0

    def chain(self) -> tuple[Array, Sequence[Array], Array]:
        # Count the parents that act, or those that do not, whichever settles the matter sooner.
        spare = len(self.chances) - self.count
        by_failures = spare + 1 < self.count
        enough = max(spare + 1 if by_failures else self.count, 0)
        stay = np.eye(enough + 1)
        move = stay[np.minimum(np.arange(enough + 1) + 1, enough)]
        idle, acting = (move[:, None], stay[:, None]) if by_failures else (stay[:, None], move[:, None])
        transitions = [(1 - chance[:, None]) * idle + chance[:, None] * acting for chance in self.chances]
        abnormal = np.where((np.arange(enough + 1) == enough) != by_failures, 1.0, self.leak)
        return stay[0], transitions, np.column_stack([1 - abnormal, abnormal])[:, [self.normal, 1 - self.normal]]


@dataclass(frozen=True, eq=False)
class Ranked(Gate):
    """A level that follows x, the sum of the parents' scores over its maximum. A state's score is its place, from 0.

    Three levels get (1 − x)², 2x(1 − x) and x², and any other number of them the like binomial. With `triangular`,
    the two levels on either side of x share it by nearness. The chain's summary is the sum so far.
    """

    parent_sizes: tuple[int, ...]
    levels: int
    triangular: bool = False

    def chain(self) -> tuple[Array, Sequence[Array], Array]:
        transitions, most = [], 0
        for size in self.parent_sizes:
            transitions.append(np.eye(most + size)[np.add.outer(np.arange(most + 1), np.arange(size))])
            most += size - 1
        x, level, top = np.arange(most + 1)[:, None] / max(most, 1), np.arange(self.levels), self.levels - 1
        if self.triangular:
            return np.ones(1), transitions, np.maximum(1 - np.abs(x * top - level), 0)
        ways = np.array([math.comb(top, k) for k in range(self.levels)], float)
        return np.ones(1), transitions, ways * x**level * (1 - x) ** (top - level)


@dataclass(frozen=True, eq=False)
class DecisionList(Gate):
    """Rows that may leave parents open, of which the first to match gives the distribution.

    `conditions[r, i]` is the state that row r asks of parent i, or ANY. A deterministic table is a list whose outcomes
    are certain. The chain's summary is the set of rows that can still be the first match.
    """

    parent_sizes: tuple[int, ...]
    conditions: Array
    outcomes: Array  # [row, state]
    merged: bool = True  # whether equal outcomes count as one, which can make the summaries fewer

    @cached_property
    def _walk(self) -> tuple[list[Array], Array]:
        """The transitions, and the row that each last summary stands for, or -1 if it has none."""
        rows = np.arange(len(self.outcomes))
        if self.merged:
            _, firsts, kinds = np.unique(self.outcomes, True, True, axis=0)
            rows = firsts[kinds.ravel()]
        # What a row still asks, and its outcome. Rows that agree in both are the same from there on.
        summaries = [tuple((*asks, row) for asks, row in zip(self.conditions.tolist(), rows.tolist()))]
        transitions = []
        for size in self.parent_sizes:
            following: dict[tuple[tuple[int, ...], ...], int] = {}
            moves = [
                [following.setdefault(_advance(left, s), len(following)) for s in range(size)] for left in summaries
            ]
            if len(following) > WIDEST_SUMMARY:
                raise TooLargeError("its rows cross too much to split; put causes that rows test together side by side")
            transitions.append(np.eye(len(following))[np.array(moves)])
            summaries = list(following)
        return transitions, np.array([left[0][0] if left else -1 for left in summaries])

    @property
    def deciding_rows(self) -> Array:
        """For each row of the chain's last step, the row of the list whose outcome it holds."""
        transitions, rows = self._walk
        return np.asarray(rows[transitions[-1].argmax(-1)].ravel())

    def chain(self) -> tuple[Array, Sequence[Array], Array]:
        transitions, rows = self._walk
        return np.ones(1), transitions, self.outcomes[rows] * (rows >= 0)[:, None]


def _advance(rows: Sequence[tuple[int, ...]], state: int) -> tuple[tuple[int, ...], ...]:
    """The rows that survive the next parent's state, up to the first that is sure to match."""
    left: dict[tuple[int, ...], int] = {}
    for row in rows:
        if row[0] in (ANY, state):
            left.setdefault(row[1:-1], row[-1])
            if max(row[1:-1], default=ANY) == ANY:
                break
    return tuple((*asks, outcome) for asks, outcome in left.items())


Distribution = Table | Gate


@dataclass(frozen=True, eq=False, slots=True)
class Variable:
    """A node of a network. `normal` names the state in which nothing is wrong, where the variable has one."""

    name: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    distribution: Distribution
    normal: str | None = None


def noisy_or(prior: float, strengths: Sequence[float]) -> NoisyMax:
    """The gate over states (absent, present) with P(absent) = (1 − prior) ∏ (1 − strength) over the present causes."""
    effects = tuple(np.array([[1, 0], [1 - strength, strength]], float) for strength in strengths)
    return NoisyMax(np.array([1 - prior, prior], float), effects, (0, 1))
