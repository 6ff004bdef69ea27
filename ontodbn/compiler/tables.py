"""A variable's full table, from the comma-separated rows of its odb:hasTable."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from ontodbn.bayes import DecisionList, Distribution, Table
from ontodbn.bayes.distributions import ANY, ROUNDING
from ontodbn.compiler.elements import Cause
from ontodbn.compiler.terms import Term
from ontodbn.errors import TooLargeError, suggest
from ontodbn.jit import Array
from ontodbn.ontology import Statement


def parse_numbers(words: Sequence[str]) -> Array:
    """Many numbers at once, with NaN from the first word that is none."""
    with suppress(ValueError):
        if "_" not in "".join(words):  # Python would read 0_1 as 1
            return np.array(words, float)
    if len(words) == 1:
        return np.full(1, np.nan)
    head = parse_numbers(words[: len(words) // 2])
    rest = words[len(head) :]
    return np.concatenate([head, np.full(len(rest), np.nan) if np.isnan(head[-1]) else parse_numbers(rest)])


def distribution_row(statement: Statement, cells: Sequence[str], where: str) -> Array:
    """Probabilities that sum to one but for rounding, scaled to do so exactly."""
    row = np.array([statement.number(f"in {where} the probability", 0, 1, cell) for cell in cells])
    if abs(row.sum() - 1) > ROUNDING:
        raise statement.error(f"has probabilities that sum to {row.sum():g} in {where}", "make them sum to 1")
    return np.array(row / row.sum())


class TableText:
    """The header names the parents' terms, and then the variable's states or, for a certain outcome, the variable."""

    def __init__(self, term: Term, statement: Statement) -> None:
        self.term, self.statement = term, statement
        header, *self.rows = statement.rows()
        self.certain = sorted(header[-len(term.states) :]) != sorted(term.states)
        if self.certain and header[-1] != term.name:
            message = f"has a table headed '{', '.join(header)}'"
            raise statement.error(message, f"name its causes and then its states, {', '.join(term.states)}")
        count = len(header) - (1 if self.certain else len(term.states))
        self.columns, self.outcomes = header[:count], header[count:]

    def arrange(self, name: str, causes: Sequence[Sequence[Cause]]) -> list[Sequence[Cause]]:
        """The parents of the variable `name` in the order of the columns, one to each."""
        for links in causes:
            link = links[0].link
            if link.cause.name not in self.columns:
                raise self.statement.error(f"has no column for its cause {link.cause.name}", "add one to its table")
            if strength := next((cause.strength for cause in links if cause.strength), None):
                raise strength.error(f"has a strength, but {self.term.name} has a table", "remove one or the other")
        arranged = []
        for column in self.columns:
            found = [links for links in causes if links[0].link.cause.name == column]
            if len(found) != 1 or self.columns.count(column) > 1:
                remedy = "use strengths, which take any number of causes" if found else f"link {column} to it"
                near = suggest(column, [links[0].link.cause.name for links in causes])
                message = f"has a table with a column {column}, but {name} has {len(found)} such causes"
                raise self.statement.error(message, near if not found and near.startswith("did") else remedy)
            arranged += found
        return arranged

    def _places(self, term: Term, cells: Sequence[str], open_ended: bool) -> Array:
        """The state that each cell of a column names."""
        places = ({"*": ANY} if open_ended else {}) | {state: place for place, state in enumerate(term.states)}
        for cell in dict.fromkeys(cells):
            if cell not in places:
                term.state(self.statement, cell)
        return np.fromiter(map(places.__getitem__, cells), int, len(cells))

    def _outcomes(self) -> Array:
        states, first = self.term.states, len(self.columns)
        if self.certain:
            places = self._places(self.term, [row[first] for row in self.rows], False)
            return np.asarray(np.equal.outer(places, np.arange(len(states))), float)
        table = parse_numbers([cell for row in self.rows for cell in row[first:]]).reshape(-1, len(states))
        sound = ((table >= 0) & (table <= 1)).all(1) & (np.abs(table.clip(0, 1).sum(1) - 1) <= ROUNDING)
        for row in (self.rows[number] for number in np.flatnonzero(~sound)):
            distribution_row(self.statement, row[first:], f"the row '{', '.join(row)}' of its table")
        return np.asarray(table / table.sum(1, keepdims=True))[:, [self.outcomes.index(state) for state in states]]

    def build(self, parents: Sequence[Term]) -> Distribution:
        conditions = np.empty((len(self.rows), len(parents)), int)
        for column, parent in enumerate(parents):
            conditions[:, column] = self._places(parent, [row[column] for row in self.rows], True)
        rows: dict[tuple[int, ...], int] = {}
        for number, key in enumerate(map(tuple, conditions.tolist())):
            if rows.setdefault(key, number) != number:
                named = ", ".join(self.rows[number][: len(key)])
                raise self.statement.error(f"has the row '{named}' twice in its table", "keep one")
        shape, outcomes = tuple(len(parent.states) for parent in parents), self._outcomes()
        if (conditions == ANY).any():
            return self._decision_list(DecisionList(shape, conditions, outcomes, merged=self.certain))
        if len(rows) < math.prod(shape):
            key = next(key for key in product(*map(range, shape)) if key not in rows)
            missing = ", ".join(parent.states[state] for parent, state in zip(parents, key))
            raise self.statement.error(f"has no row for '{missing}' in its table", "add a row for every combination")
        return Table(np.ascontiguousarray(outcomes[[rows[key] for key in sorted(rows)]]).reshape(*shape, -1))

    def _decision_list(self, gate: DecisionList) -> DecisionList:
        """Rows of numbers stay apart where they can, so that each has derivatives of its own."""
        try:
            if gate.is_proper:
                return gate
        except TooLargeError as error:
            if not gate.merged:
                return self._decision_list(replace(gate, merged=True))
            raise self.statement.error("has a table that is too large", str(error)) from None
        raise self.statement.error("has a table that leaves some cases out", "end it with a row of * for all the rest")
