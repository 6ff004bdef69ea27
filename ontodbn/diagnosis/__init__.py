"""From findings to ranked, explained hypotheses."""

from ontodbn.diagnosis.assessment import Assessment, Rating
from ontodbn.diagnosis.faults import FaultProbability
from ontodbn.diagnosis.findings import Finding, Observations
from ontodbn.diagnosis.hypotheses import Hypothesis
from ontodbn.diagnosis.incidents import Incident
from ontodbn.diagnosis.inference import Method
from ontodbn.diagnosis.reasons import Reason
from ontodbn.diagnosis.result import Diagnosis

__all__ = [
    "Assessment",
    "Diagnosis",
    "FaultProbability",
    "Finding",
    "Hypothesis",
    "Incident",
    "Method",
    "Observations",
    "Rating",
    "Reason",
]
