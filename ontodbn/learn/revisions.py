"""Learn a model's numbers from cases, as revisions that stand beside the expert's statements."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Unpack

import numpy as np
from pyoxigraph import NamedNode

from ontodbn.compiler import Compiled
from ontodbn.compiler.overrides import naming, scope
from ontodbn.compiler.tables import TableText
from ontodbn.compiler.terms import Term
from ontodbn.errors import QueryError
from ontodbn.jit import Array
from ontodbn.learn.em import Fit, maximise, worth
from ontodbn.learn.fitting import Fitted, HasCompiled
from ontodbn.learn.gathering import Data, Tables, gather
from ontodbn.learn.held_out import HeldOut, hold_out
from ontodbn.learn.numbers import Number, Numbers, Row, expert_model
from ontodbn.learn.samples import Batch, batches
from ontodbn.learn.threads import one_thread
from ontodbn.notebook import Rows, html
from ontodbn.ontology import ODB, OWL, RDF, local_name
from ontodbn.ontology.turtle import Description, Object, cells, write_turtle
from ontodbn.wording import counted, printable

HEADING = "Written by `ontodbn learn parameters`. Learning again replaces this file."
ONTOLOGY = NamedNode("urn:ontodbn:learned:parameters")
INTERVAL = 0.9


@dataclass(frozen=True)
class Estimate:
    """`weight` is what the expert's number counted for, and `cases` what the data did, in fully observed cases."""

    name: str
    expert: float
    weight: float
    value: float
    low: float
    high: float
    cases: float

    def cells(self) -> list[str]:
        return [self.name, *(f"{each:.3g}" if each < 100 else f"{each:.0f}" for each in [*vars(self).values()][1:])]


COLUMNS = ["number", "expert", "weight", "learned", "low", "high", "cases"]


@dataclass(frozen=True)
class Parameters(Fitted):
    """Learned numbers, by name. Those that the cases say nothing about are left out."""

    estimates: dict[str, Estimate]
    held_out: HeldOut | None
    sources: list[str]
    notes: list[str]

    @property
    def moved(self) -> list[Estimate]:
        """The estimates, those first that left the expert's number by the most widths of their interval."""
        return sorted(
            self.estimates.values(), key=lambda each: -abs(each.value - each.expert) / max(each.high - each.low, 1e-12)
        )

    def to_dict(self) -> dict[str, Any]:
        held_out, estimates = self.held_out and asdict(self.held_out), list(map(asdict, self.estimates.values()))
        return {"estimates": estimates, "held_out": held_out, "sources": self.sources, "notes": self.notes}

    def _repr_html_(self) -> str:
        table, held_out = (
            Rows(COLUMNS, map(Estimate.cells, self.moved)),
            self.held_out.sentences if self.held_out else (),
        )
        return html(f"Learned {counted(len(self.estimates), 'number')}", *self.sources, *self.notes, table, *held_out)


@one_thread()
def parameters(
    model: HasCompiled,
    cases: Tables = None,
    *,
    weight: float | None = None,
    seed: int = 0,
    held_out: bool = True,
    credit: str = "",
    on_progress: Callable[[float], None] | None = None,
    **data: Unpack[Data],
) -> Parameters:
    """Learn strengths, priors and table rows by EM, pooled over all assets that share them.

    The expert's number counts as `weight` cases. `seed` deals the cases into the folds that are held out.
    """
    progress, numbers = on_progress or (lambda share: None), Numbers(expert_model(model.compiled), checked(weight))
    if not isinstance(seed, int) or seed < 0:
        raise QueryError(f"The seed is {seed!r}; use a whole number from 0 up.")
    gathered = gather(numbers.model, cases, lambda share: progress(0.3 * share), **data)
    every = batches(numbers, gathered.samples, seed)
    notes, own = gathered.notes + impossible(every), [batch for batch in every if len(batch.weights)]
    fit = maximise(numbers, own, numbers.expert, on_progress=lambda share: progress(0.3 + 0.3 * share))
    notes += ["EM had not settled, so the cases say little about some of these numbers."] * (not fit.settled)
    taught = np.any([np.zeros(numbers.size, bool), *(batch.teaches for batch in own)], 0)
    sizes = worth(numbers, own, fit)
    news = (sizes > numbers.totals(numbers.prior) + 0.1) | ~np.isclose(fit.values, numbers.expert, 0.01, 0)
    taught &= numbers.totals(news & numbers.movable) > 0
    values, found = np.where(taught, fit.values, numbers.expert), defaultdict(list)
    for number, estimate in estimates(numbers, fit, sizes, taught):
        found[number.statement, number.subject].append(estimate)
    rows = defaultdict(list)
    for row in numbers.rows:
        for statement in {number.statement for number in row.numbers if number}:
            rows[statement].append(row)
    things = [
        _revision(numbers.model, Number(statement, subject, ""), rows[statement], values, own_estimates)
        for (statement, subject), own_estimates in sorted(found.items(), key=lambda item: item[1][0].name)
    ]
    scored = (
        hold_out(numbers, own, fit.values, taught, lambda s: progress(0.6 + 0.4 * s)) if held_out and found else None
    )
    told = [*gathered.sources, f"Seed {seed}.", *(scored.sentences if scored else ()), credit]
    turtle = write_turtle(
        HEADING, [provenance(ONTOLOGY, told), *((None, each) for each in things)], numbers.model.ontology.prefixes
    )
    named = {each.name: each for group in found.values() for each in group}
    count = round(sum(batch.shares.sum() for batch in own))
    return Parameters(turtle, {"cases": count}, dict(sorted(named.items())), scored, gathered.sources, notes)


def checked(weight: float | None) -> float | None:
    if weight is not None and not (isinstance(weight, int | float) and 0 < weight < math.inf):
        raise QueryError(
            f"The weight is {weight!r}; give the number of cases that an expert's number is worth, above 0."
        )
    return weight


def impossible(every: Sequence[Batch]) -> list[str]:
    count = round(sum(batch.impossible for batch in every))
    return [
        f"Left out {counted(count, 'case')} that the model rules out; look at its zeros, ones and standing findings."
    ] * bool(count)


def provenance(ontology: NamedNode, told: Sequence[str]) -> tuple[NamedNode, Description]:
    """The ontology's IRI lets a later file replace this one."""
    lines = [printable(line) for line in told if line]
    return ontology, [(RDF.type, OWL.Ontology), (ODB.learnedFrom, "\n".join(lines))]


def estimates(numbers: Numbers, fit: Fit, sizes: Array, wanted: Array) -> Iterator[tuple[Number, Estimate]]:
    from scipy.special import betaincinv

    for row in numbers.rows:
        for number, slot in zip(row.numbers, row.slots.tolist()):
            if number and wanted[slot]:
                value, size, weight = float(fit.values[slot]), float(sizes[slot]), float(row.prior.sum())
                low, high = betaincinv(
                    value * size, (1 - value) * size, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2]
                ).tolist()
                targets = sorted(map(local_name, scope(numbers.model.ontology, number.statement)))
                route = (
                    [] if isinstance(link := number.subject, Term) else [("along", link.along), ("within", link.within)]
                )
                name = number.label + "".join(f" {word} {local_name(each)}" for word, each in route if each)
                name += f" on {', '.join(targets)}" * bool(targets)
                yield (
                    number,
                    Estimate(name, float(numbers.expert[slot]), weight, value, low, high, max(size - weight, 0)),
                )


def rounded(value: float) -> float:
    """To six digits of the value or of what it leaves, so that it never becomes certain."""
    return float(f"{value:.6g}") if value < 0.5 else round(1 - float(f"{1 - value:.6g}"), 15)


def _revision(
    model: Compiled, number: Number, rows: Sequence[Row], values: Array, own: Sequence[Estimate]
) -> Description:
    statement, subject, _ = number
    new: Object
    if statement.predicate == ODB.hasTable and isinstance(subject, Term):
        text = TableText(subject, statement)
        order, first = [subject.states.index(state) for state in text.outcomes], len(text.columns)
        body = [[*text.rows[row.line][:first], *map(rounded, values[row.slots][order].tolist())] for row in rows]
        new, old = (
            cells([[*text.columns, *text.outcomes], *body], aligned=True),
            "\n".join(map(str.strip, statement.text.splitlines())),
        )
    elif statement.predicate == ODB.hasPriorDistribution:
        new, old = cells([list(map(rounded, values[rows[0].slots].tolist()))]), statement.text
    else:
        new, old = rounded(own[0].value), None
    targets = sorted(scope(model.ontology, statement), key=str)
    return [
        (RDF.type, ODB.LearnedRevision),
        *naming(subject),
        *((ODB.appliesTo, each) for each in targets if isinstance(each, NamedNode)),
        (statement.predicate, new),
        (ODB.expertValue, old or float(statement.text)),
        (ODB.basis, ODB.Learned),
        (ODB.hasEstimates, cells([COLUMNS, *(each.cells() for each in own)], aligned=True)),
    ]
