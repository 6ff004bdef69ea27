"""What learning does for cases that it has not seen, by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ontodbn.jit import Array
from ontodbn.learn.em import maximise
from ontodbn.learn.numbers import Numbers
from ontodbn.learn.samples import FOLDS, Batch
from ontodbn.wording import counted, percent

CLEAR = 2  # standard errors


@dataclass(frozen=True)
class HeldOut:
    """Pairs hold the expert's figure and then the learned one."""

    cases: int
    log_likelihood: tuple[float, float]  # per case
    standard_error: float  # of their difference
    faulty: int  # the cases with findings in which a fault was found
    hits: tuple[int, int]  # of those, how many had a found fault as their likeliest
    probability: tuple[float, float]  # that their found faults were given, on average

    @property
    def sentences(self) -> list[str]:
        before, after = self.log_likelihood
        clear = abs(after - before) > CLEAR * self.standard_error
        verdict = "about as well as" if not clear else "better than" if after > before else "worse than"
        told = [
            f"On {counted(self.cases, 'held-out case')} the learned numbers do {verdict} the expert's: the"
            f" log-likelihood per case goes from {before:.3f} to {after:.3f} (± {self.standard_error:.3f})."
        ]
        if self.faulty:
            told.append(
                f"Of {counted(self.faulty, 'case')} with a fault, {self.hits[1]:,} rank it first, against"
                f" {self.hits[0]:,} before. It is given {percent(self.probability[1])} on average,"
                f" against {percent(self.probability[0])}."
            )
        return told


def hold_out(
    numbers: Numbers, batches: Sequence[Batch], start: Array, taught: Array, on_progress: Callable[[float], None]
) -> HeldOut | None:
    """Each fold is scored by the numbers learned from the others."""
    figures, shares = [], []
    for fold in range(FOLDS):
        on_progress(fold / FOLDS)
        if own := [batch for batch in batches if batch.shares[fold].any()]:
            values = np.where(taught, maximise(numbers, batches, start, fold, 1e-3).values, numbers.expert)
            for batch in own:
                rows = batch.shares[fold] > 0
                figures.append(np.stack([_figures(batch, each, rows) for each in (numbers.expert, values)], -1))
                shares.append(batch.shares[fold, rows])
    if (count := sum(each.sum() for each in shares)) < FOLDS:
        return None
    share, (logs, faulty, hits, given) = np.concatenate(shares), np.concatenate(figures, 1)
    gains, faults = logs[:, 1] - logs[:, 0], float(share @ faulty[:, 0])
    error = np.sqrt(share @ (gains - share @ gains / count) ** 2 / (count - 1) / count)
    (a, b), (c, d), (e, f) = (
        (share @ logs / count).tolist(),
        (share @ hits).tolist(),
        (share @ given / max(faults, 1)).tolist(),
    )
    return HeldOut(round(count), (a, b), float(error), round(faults), (round(c), round(d)), (e, f))


def _figures(batch: Batch, values: Array, rows: Array) -> Array:
    """Per case: its log-likelihood, whether it can be diagnosed, whether rightly, and its faults' mean probability."""
    weights, is_fault = batch.weights[rows], np.array([each.kind == "fault" for each in batch.elements])
    found = is_fault & (np.add.reduceat(weights * batch.normal, batch.starts[:-1], 1) == 0)
    findings = np.where(is_fault[batch.owner], 1, weights)
    figures, faulty = np.zeros((4, len(weights))), found.any(1) & (findings < 1).any(1)
    figures[0] = batch.logs(values, rows)
    if faulty.any():
        chances, found = batch.abnormal(batch.posteriors(values, findings[faulty])) * is_fault, found[faulty]
        first = found[np.arange(len(found)), chances.argmax(1)]
        figures[1:, faulty] = np.ones(len(found)), first, (chances * found).sum(1) / found.sum(1)
    return figures
