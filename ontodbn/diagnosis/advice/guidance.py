"""What a guided check asks and how it ends, in the terminal and on the pages."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from ontodbn.compiler import Element
from ontodbn.diagnosis.advice.actions import KEEP_RUNNING
from ontodbn.diagnosis.advice.checks import Check
from ontodbn.diagnosis.incidents import Incident


@dataclass(frozen=True)
class Question:
    name: str
    text: str
    replies: dict[str, str]  # the state that each stands for
    yes_or_no: bool

    @classmethod
    def about(cls, element: Element) -> Self:
        term = element.term
        if len(term.states) == 2 and term.normal is not None:
            replies = {"yes": term.abnormal[0], "no": term.normal}
            return cls(element.name, f"Is {element.label} {term.abnormal[0]}?", replies, True)
        return cls(element.name, f"{element.label}:", {state: state for state in term.states}, False)


def next_check(incidents: Iterable[Incident]) -> tuple[Incident, Check] | None:
    """The first incident with a check that is worth its cost, and that check."""
    return next(((each, check) for each in incidents if (check := each.advice.next_check)), None)


def recommendation(incident: Incident) -> str:
    """The action in words, also for a model that names none."""
    repair = incident.best_fault if incident.fault_probability >= 0.5 else None
    return incident.advice.action_text or f"Recommended: {f'repair {repair.label}' if repair else KEEP_RUNNING}."
