"""Make a diagnosis again from its record."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from ontodbn import bayes
from ontodbn.compiler import Compiled
from ontodbn.diagnosis.advice.inquiry import Constraints
from ontodbn.diagnosis.findings import Finding, Observations
from ontodbn.diagnosis.inference import Method, Solution
from ontodbn.diagnosis.result import Diagnosis

Record = dict[str, Any]  # as `Diagnosis.to_record` gives it


def all_findings(record: Record) -> list[Record]:
    """Those of the background have only a name, evidence and a source."""
    background = record.get("background", {}).items()
    return [*record["findings"], *({"name": name, "evidence": each, "source": "detector"} for name, each in background)]


class _Recalled(Observations):
    """Recorded findings, which keep their words and readings until a report replaces them."""

    def __init__(self, model: Compiled, record: Record, later: bayes.Findings) -> None:
        known = [each for each in all_findings(record) if each["name"] in model.network.index]
        self._record, self._later = record, later
        self._recorded = {each["name"]: each for each in known if each["name"] not in later}
        withdrawn = dict.fromkeys(name for name in record["request"]["withdrawn"] if name in model.network.index)
        super().__init__(model, {**withdrawn, **{each["name"]: each["evidence"] for each in known}, **later})

    def extended(self, findings: bayes.Findings) -> Observations:
        return _Recalled(self.model.including(findings), self._record, {**self._later, **findings})

    def is_new(self, name: str) -> bool:
        return name not in self._recorded

    @property
    def time(self) -> str | None:
        return self._record.get("time")

    @cached_property
    def unknown(self) -> dict[str, str]:
        return {name: why for name, why in self._record.get("unknown", {}).items() if self.given.get(name) is None}

    def _describe(self, node: int) -> Finding:
        finding = super()._describe(node)
        recorded: Mapping[str, Any] = self._recorded.get(finding.name, {})
        if "source" in recorded:
            finding = replace(finding, source=recorded["source"], summary=recorded.get("text", finding.summary))
        if detector := self.model.detector_named.get(recorded.get("detector", "")):
            values = recorded["readings"]
            readings = tuple((each, values[each.key]) for each in detector.measurements if each.key in values)
            finding = replace(finding, detector=detector, flag=recorded["flag"], readings=readings)
            finding = replace(finding, trace_id=recorded.get("trace"))
        return finding


def recall(model: Compiled, record: Record) -> Diagnosis:
    """With the version that made the record, the same diagnosis. Another version takes the findings that it knows."""
    request, known = record["request"], model.whole.network.index
    names = (*(each["name"] for each in all_findings(record)), *request["withdrawn"], *record.get("unknown", ()))
    seen = _Recalled(model := model.around(filter(known.__contains__, names)), record, {})
    method, limits = Method(**request.get("method", {})), Constraints(**request.get("limits", {}))
    solution = Solution(method, method.adapt(model.network), seen)
    return Diagnosis(seen, solution, record.get("asset"), request.get("top", 5), limits).focused_on(record.get("focus"))
