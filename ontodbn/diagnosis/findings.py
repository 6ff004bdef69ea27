"""The findings of one diagnosis: what the model states, what detectors read, and what a person reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ontodbn import bayes
from ontodbn.compiler import Compiled
from ontodbn.diagnosis.sensing import Sensing
from ontodbn.errors import QueryError
from ontodbn.signals.detectors import Detector
from ontodbn.signals.measurements import Measurement
from ontodbn.signals.plots import plot
from ontodbn.signals.vibration import Graph
from ontodbn.wording import odds

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ontodbn.signals.process.traces import Trace


@dataclass(frozen=True)
class Finding:
    """Evidence about one variable. `state` is the state that it favours, and `evidence` is what the network got."""

    name: str
    label: str
    state: str
    abnormal: bool
    evidence: bayes.Finding
    source: Literal["model", "detector", "reported"]
    summary: str
    detector: Detector | None = None
    flag: str | None = None  # the detector's decision, which weighs costs and the training prior
    details: tuple[str, ...] = ()  # the readings and limits in words
    readings: tuple[tuple[Measurement, float], ...] = ()
    graphs: tuple[tuple[str, Graph], ...] = field(default=(), repr=False, compare=False)
    trace: "Trace | None" = field(default=None, repr=False, compare=False)  # from a trace detector
    trace_id: str | None = None  # all that a stored finding keeps of it

    @property
    def text(self) -> str:
        return f"{self.summary}: {'; '.join(self.details)}" if self.details else self.summary

    def plot(self) -> "Figure":
        """The spectra or waveforms behind the finding, with the evidence marked, as a matplotlib figure."""
        if not self.graphs:
            raise QueryError(f"The finding {self.name} was not read from a waveform; plot one that has graphs.")
        return plot(self.summary, self.graphs)

    def to_dict(self) -> dict[str, Any]:
        shared = {key: getattr(self, key) for key in ("name", "state", "abnormal", "evidence", "source", "text")}
        if self.detector is None:
            return shared
        readings = {measurement.key: value for measurement, value in self.readings}
        traced = {"trace": self.trace_id} if self.trace_id else {}
        return shared | {"detector": self.detector.name, "flag": self.flag, "readings": readings} | traced


class Observations(Mapping[int, Finding]):
    """Findings by variable. A report replaces a detector's finding, which replaces the model's.

    Each is put into words only when asked for, since a plant has thousands.
    """

    def __init__(
        self,
        model: Compiled,
        reported: bayes.Findings,
        sensing: Sensing | None = None,
        row: int = 0,
        evidence: bayes.Evidence | None = None,  # when a batch has encoded the findings already
    ) -> None:
        if not isinstance(reported, Mapping):
            raise QueryError(f"The findings are a {type(reported).__name__}; give a dict from names to states.")
        self.model, self.sensing, self.row = model, sensing, row
        self.reported = dict(reported)
        self.evidence = evidence or model.network.encode(self.given)
        self._described: dict[int, Finding] = {}

    def extended(self, findings: bayes.Findings) -> "Observations":
        return Observations(self.model.including(findings), {**self.reported, **findings}, self.sensing, self.row)

    def is_new(self, name: str) -> bool:
        """Whether a finding was made for this diagnosis, and not recalled from a stored one."""
        return True

    @property
    def time(self) -> str | None:
        return self.sensing.readings.time(self.row) if self.sensing else None

    @cached_property
    def _sensed(self) -> dict[str, bayes.Finding]:
        return self.sensing.findings(self.row) if self.sensing else {}

    @cached_property
    def given(self) -> dict[str, bayes.Finding]:
        return {**self.model.standing, **self._sensed, **self.reported}

    @cached_property
    def abnormal(self) -> list[int]:
        """The variables whose finding weighs another state above the normal one."""
        slots, weights = self.model.normal_slots, self.evidence.weights
        outweighed = (slots >= 0) & (weights[slots] < 1)
        for node in self.evidence.fitted:
            outweighed[node] = self[node].abnormal
        return list(np.flatnonzero(outweighed).tolist())

    @cached_property
    def unknown(self) -> dict[str, str]:
        if (sensing := self.sensing) is None:
            return {}
        lacking = (name for name in sensing.variables if name not in self._sensed and self.given.get(name) is None)
        return {name: sensing.why_unknown(name, self.row) for name in lacking}

    def __contains__(self, node: Any) -> bool:
        return self.given.get(self.model.elements[node].name) is not None

    def __iter__(self) -> Any:
        index = self.model.network.index
        return iter(sorted(index[name] for name, finding in self.given.items() if finding is not None))

    def __len__(self) -> int:
        return sum(finding is not None for finding in self.given.values())

    def __getitem__(self, node: int) -> Finding:
        if node not in self._described:
            if node not in self:
                raise KeyError(node)
            self._described[node] = self._describe(node)
        return self._described[node]

    def _describe(self, node: int) -> Finding:
        element = self.model.elements[node]
        name, term, given = element.name, element.term, self.given[element.name]
        numbers = dict(zip(term.states, self.model.network.space.vector(node, given).tolist()))
        state = max(numbers, key=lambda state: (numbers[state], state == term.normal))
        abnormal = element.kind != "condition" and term.normal not in (None, state)
        evidence: bayes.Finding = state
        summary = f"{element.label} is {state}"
        if isinstance(given, Mapping):
            evidence = {next(iter(given)): numbers}
            rivals = [term.normal] if abnormal else [other for other in numbers if other != state]
            against = max((numbers[rival] for rival in rivals if rival), default=0.0)
            summary = f"{element.label} reads as {state} ({odds(numbers[state], against)})"
        sensed = name in self._sensed and name not in self.reported
        source: Any = "detector" if sensed else "reported" if name in self.reported else "model"
        finding = Finding(name, element.label, state, abnormal, evidence, source, summary)
        return _annotated(finding, self.sensing, self.row) if self.sensing and sensed else finding


def _annotated(finding: Finding, sensing: Sensing, row: int) -> Finding:
    """A detector's finding, with its flag and its readings."""
    if (speaker := sensing.speaker(finding.name, row)) is None:
        return finding
    detector, verdict = speaker
    flag, remark = int(verdict.flags[row]), ""
    if verdict.likelihoods is not None:
        remarks = {
            (True, True): " and is flagged",
            (True, False): ", too weakly to flag",
            (False, True): " but is flagged",
        }
        remark = remarks.get((finding.state != detector.states[detector.normal], flag != detector.normal), "")
    trace = detector.judge.trace(detector, sensing.stretch, row) if detector.judge else None
    return replace(
        finding,
        summary=finding.summary + remark,
        detector=detector,
        flag=detector.states[flag],
        details=tuple(detector.describe(sensing.stretch, row, flag)),
        readings=sensing.latest(detector, row),
        graphs=sensing.graphs(detector, row),
        trace=trace,
        trace_id=trace.id if trace else None,
    )
