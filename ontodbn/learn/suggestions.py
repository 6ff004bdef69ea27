"""Suggest links that the cases call for and the model lacks."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np
from pyoxigraph import NamedNode

from ontodbn.compiler import Compiled
from ontodbn.compiler.links import Link
from ontodbn.errors import ModelError
from ontodbn.jit import Array
from ontodbn.learn.em import Fit, maximise, worth
from ontodbn.learn.fitting import Fitted, HasCompiled
from ontodbn.learn.gathering import Data, Tables, gather
from ontodbn.learn.numbers import Numbers, expert_model
from ontodbn.learn.revisions import COLUMNS, Estimate, checked, estimates, impossible, provenance, rounded
from ontodbn.learn.samples import Batch, Sample, batches
from ontodbn.learn.screening import Candidate, counts, screen
from ontodbn.learn.threads import one_thread
from ontodbn.notebook import Rows, html
from ontodbn.ontology import ODB, RDFS
from ontodbn.ontology.turtle import cells, write_turtle
from ontodbn.wording import counted, percent

HEADING = "Written by `ontodbn learn links`. Learning again replaces this file, so move the links that you accept."
ONTOLOGY, TRIAL = NamedNode("urn:ontodbn:learned:links"), "<suggested links>.ttl"
FALSE_ALARMS = 0.05  # the chance of any suggestion when no link is missing
MOST_TRIALS = 40


@dataclass(frozen=True)
class Suggestion:
    """Counts are expected ones, over the cases in which the effect was observed."""

    cause: str
    effect: str
    strength: Estimate
    gain: float  # in log-likelihood, less what the other numbers move from the expert's
    with_cause: float
    shown: float  # of those, how many showed the effect
    expected: float  # and how many would by the other causes

    @property
    def evidence(self) -> str:
        return (
            f"Of about {self.with_cause:,.0f} cases with {self.cause}, {percent(self.shown / self.with_cause)} showed"
            f" {self.effect}, where the model without this link expects {percent(self.expected / self.with_cause)}."
            f" The log-likelihood gains {self.gain:,.1f}."
        )


@dataclass(frozen=True)
class Links(Fitted):
    suggestions: list[Suggestion]  # the best supported first
    tried: int
    sources: list[str]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        suggestions = [asdict(each) | {"evidence": each.evidence} for each in self.suggestions]
        return {"suggestions": suggestions, "tried": self.tried, "sources": self.sources, "notes": self.notes}

    def _repr_html_(self) -> str:
        rows = ((each.cause, each.effect, f"{each.strength.value:.2f}", each.evidence) for each in self.suggestions)
        headline = f"The cases call for {len(self.suggestions) or 'none'} of {counted(self.tried, 'possible link')}"
        return html(headline, *self.sources, *self.notes, Rows(["Cause", "Effect", "Strength", "Evidence"], rows))


class _Trial(NamedTuple):
    numbers: Numbers
    batches: list[Batch]
    fit: Fit

    @classmethod
    def of(
        cls, model: Compiled, samples: Sequence[Sample], weight: float | None, earlier: Sequence[Batch] = ()
    ) -> "_Trial":
        every = batches(numbers := Numbers(model, weight), samples, earlier=earlier)
        return cls(
            numbers,
            every,
            maximise(numbers, [each for each in every if len(each.weights)], numbers.expert, tolerance=1e-4),
        )

    @property
    def score(self) -> float:
        """The objective, with the log prior counted from its peak so that models of different sizes compare."""
        numbers, free = self.numbers, self.numbers.movable
        return self.fit.objective - float(
            numbers.prior[free] @ np.log((numbers.prior / numbers.totals(numbers.prior))[free])
        )


@one_thread()
def links(
    model: HasCompiled,
    cases: Tables = None,
    *,
    weight: float | None = None,
    credit: str = "",
    on_progress: Callable[[float], None] | None = None,
    **data: Unpack[Data],
) -> Links:
    """Add the most promising link and fit all numbers again, for as long as one gains more than chance would."""
    from scipy.special import ndtri

    progress, base = on_progress or (lambda share: None), expert_model(model.compiled, ONTOLOGY)
    gathered = gather(base, cases, lambda share: progress(0.3 * share), **data)
    current = _Trial.of(base, gathered.samples, checked(weight))
    notes = gathered.notes + impossible(current.batches)
    screened = screen(*current, on_progress=lambda share: progress(0.3 + 0.3 * share))
    # A one-sided likelihood-ratio test, with Bonferroni's correction for the number of candidates.
    tried, needed = len(screened), ndtri(FALSE_ALARMS / max(len(screened), 1)) ** 2 / 2
    accepted, done = list[tuple[Candidate, float, Array]](), set[object]()
    for number in range(MOST_TRIALS):
        progress(0.6 + 0.4 * number / (number + 3))
        gains = {each: gain for each, gain in screened.items() if each.names not in done}
        if not gains or gains[best := max(gains, key=gains.__getitem__)] < needed / 2:
            break
        done.add(best.names)
        turtle = write_turtle(
            "",
            [(None, each.facts(0.5 / len(each.effect.abnormal))) for each in (*(kept for kept, *_ in accepted), best)],
        )
        try:
            linked = expert_model(base, ONTOLOGY, {TRIAL: turtle.encode()})
            trial = _Trial.of(linked, gathered.samples, weight, current.batches)
        except ModelError:  # the ontology forbids it
            continue
        ruled_out = [sum(batch.impossible for batch in each.batches) for each in (trial, current)]
        if (gain := trial.score - current.score) > needed and ruled_out[0] == ruled_out[1]:
            accepted.append((best, gain, counts(*current, best)))
            promising = {each.effect.name for each, gain in gains.items() if gain > needed / 4 and each is not best}
            current, screened = trial, screen(*trial, promising)
    else:
        notes.append(
            f"Stopped after trying {MOST_TRIALS} links; move those that you accept to the model, and learn again."
        )
    numbers, own = current.numbers, [each for each in current.batches if len(each.weights)]
    strengths = {
        (link.cause.name, link.effect.name, link.effect_state): estimate
        for (statement, link, _), estimate in estimates(
            numbers, current.fit, worth(numbers, own, current.fit), numbers.movable
        )
        if isinstance(link, Link) and statement.file == TRIAL
    }
    suggestions, things = [], []
    for candidate, gain, seen in sorted(accepted, key=lambda each: -each[1]):
        cause, effect, state, cause_state = candidate.names
        named = (
            f"{cause} {cause_state or ''}".strip(),
            f"{effect} {state}" if len(candidate.effect.states) > 2 else effect,
        )
        suggestions.append(new := Suggestion(*named, strengths[cause, effect, state], gain, *seen.tolist()))
        evidence = [
            (RDFS.comment, new.evidence),
            (ODB.hasEstimates, cells([COLUMNS, new.strength.cells()], aligned=True)),
        ]
        things.append((None, [*candidate.facts(rounded(new.strength.value)), *evidence]))
    told = provenance(ONTOLOGY, [*gathered.sources, f"Links considered: {tried}.", credit])
    count = round(sum(batch.shares.sum() for batch in own))
    return Links(
        write_turtle(HEADING, [told, *things], base.ontology.prefixes),
        {"cases": count},
        suggestions,
        tried,
        gathered.sources,
        notes,
    )
