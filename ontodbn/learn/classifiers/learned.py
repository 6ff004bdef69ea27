"""A classifier that was learned from a labelled table."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from ontodbn.errors import QueryError
from ontodbn.jit import Array
from ontodbn.learn.classifiers.selection import Choice, Search
from ontodbn.learn.fitting import Fitted, HasCompiled
from ontodbn.learn.threads import one_thread
from ontodbn.notebook import html
from ontodbn.signals.exports import Export, Plain
from ontodbn.signals.fusion import Opinions
from ontodbn.wording import counted

if TYPE_CHECKING:
    from pandas import DataFrame, Index

    from ontodbn.learn.classifiers.table import Examples


class Learned:
    """Judges each row by itself. `classes` are the labels as the table had them, in the order of the probabilities."""

    def __init__(self, label: str, examples: "Examples", classes: Array, choice: Choice, seed: int) -> None:
        self.label, self.classes, self.inputs = label, classes, [column.heading for column in examples.columns]
        self.left_out, self.scores, self.tried = examples.left_out, choice.scores, choice.tried
        self._examples, self._scorer, self._seed = examples, choice.scorer, seed
        self._numeric = not any(column.categories for column in examples.columns)

    def predict(self, frame: "Plain | Export") -> Array:
        """Each row's most probable label."""
        return np.asarray(self.classes[self._opinions(frame).fused.argmax(1)])

    def predict_proba(self, frame: "Plain | Export", by: str = "fused") -> "DataFrame":
        """P(label | row) with the training shares as priors, a column per label; `by` may be "bayes" or "neural"."""
        if by not in (parts := Opinions._fields[:3]):
            raise QueryError(f"by cannot be {by!r}; give one of {', '.join(parts)}.")
        return _like(frame, getattr(self._opinions(frame), by), self._headings)

    def implausible(self, frame: "Plain | Export") -> "DataFrame":
        """Whether each reading was set aside, a column per input."""
        aside = self._opinions(frame).aside @ np.eye(len(self.inputs), dtype=bool)[self._scorer.terms.inputs]
        return _like(frame, aside, self.inputs)

    @cached_property
    def _headings(self) -> "Index[Any]":
        import pandas as pd

        return pd.Index(self.classes)

    def _opinions(self, frame: Any) -> Opinions:
        if self._numeric and hasattr(frame, "iloc"):
            with suppress(KeyError, ValueError, TypeError, AttributeError):  # the table reader takes all other cases
                places = {heading: place for place, heading in enumerate(frame.columns.tolist())}
                rows = frame.to_numpy()[:, [places[heading] for heading in self.inputs]].astype(float)
                return self._scorer.opinions(np.where(np.isinf(rows), np.nan, rows))
        from ontodbn.learn.classifiers.columns import Columns

        table = Columns(frame if isinstance(frame, Export) else Export(frame), self.inputs)
        return self._scorer.opinions(np.array([table.read(column)[0] for column in self._examples.columns]).T)

    def report(self) -> str:
        """What was used and chosen, and how it did in cross-validation."""
        fusion, examples = self._scorer.fusion, self._examples
        weight = f"weight {fusion.weight:g}, falling to none as they disagree by {fusion.low:g} to {fusion.high:g}"
        bayes, neural, fused = (f"{score.accuracy:.3f}" for score in self.scores)
        return "\n".join(
            [
                f"{counted(len(examples.labels), 'row')} with {len(self.classes)} labels in {self.label}.",
                f"Inputs: {', '.join(self.inputs)}.",
                *[f"Left out: {', '.join(f'{name} ({why})' for name, why in self.left_out.items())}."]
                * bool(self.left_out),
                *(
                    f"{name} has {counted(count, 'unreadable cell')}, taken as blank."
                    for name, count in examples.unreadable.items()
                ),
                f"Best of {len(self.tried)} Bayesian networks: {self.scores[0].name}.",
                f"The neural network has {weight if fusion.weight else 'no weight'}.",
                f"Held-out balanced accuracy: Bayesian network {bayes}, neural network {neural}, fused {fused}.",
            ]
        )

    def to_turtle(
        self,
        model: HasCompiled | None = None,
        detects: str | None = None,
        *,
        normal: object = None,
        states: Mapping[Any, str] | None = None,
        credit: str = "",
    ) -> str:
        """A whole model, in which `normal` is the healthy label; or a detector for the symptom that it `detects`.

        `states` gives that symptom's state for each label that is not named as one.
        """
        from ontodbn.learn.classifiers.writing import Draft

        digest = hashlib.sha256(self._examples.values.tobytes() + self._examples.labels.tobytes()).hexdigest()
        source = f"Seed {self._seed}. SHA-256 of the rows used: {digest}\n{credit}".strip()
        draft = Draft(self.label, self._examples)
        if model and detects and normal is None:
            draft.as_detector(model.compiled, detects, states or {})
        elif model or detects or states:
            raise QueryError("A detector needs MODEL and --detects, and takes --state in place of --normal.")
        else:
            draft.as_model(normal, self._scorer.priors.tolist())
        return draft.write(self._scorer, self.report(), source)

    def save(self, path: str | PathLike[str], *arguments: Any, **options: Any) -> None:
        """Write what `to_turtle` gives. Only an earlier fit of the same classifier is ever overwritten."""
        Fitted(self.to_turtle(*arguments, **options), {}).save(path)

    def _repr_html_(self) -> str:
        return html(*self.report().splitlines())


def _like(frame: Any, cells: Array, columns: Any) -> "DataFrame":
    import pandas as pd

    return pd.DataFrame(cells, frame.index if isinstance(frame, pd.DataFrame) else None, columns, copy=False)


@one_thread()
def classifier(
    frame: "Plain | Export",
    label: str = "fault",
    *,
    inputs: Sequence[str] = (),
    ignore: Sequence[str] = (),
    run: str | None = None,
    seed: int = 0,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Learned:
    """Learn to tell the labels in one column from the readings in the others.

    Columns that name runs or give times are found, and serve to hold rows out.
    """
    from ontodbn.learn.classifiers.table import read_examples  # Arrow is slow to import

    export: Any = frame if isinstance(frame, Export) else Export(frame)
    inputs, ignore = ([names] if isinstance(names, str) else list(map(str, names)) for names in (inputs, ignore))
    examples = read_examples(export, str(label), inputs, ignore, run)
    own = hasattr(export.source, "iloc") and label in export.source
    classes = np.asarray(export.source[label].iloc[examples.firsts].tolist() if own else examples.names, object)
    if not any(isinstance(each, str) for each in classes):
        classes = np.array(classes.tolist())
    categories = [len(column.categories) for column in examples.columns]
    choice = Search(examples.values, examples.labels, categories, examples.folds, seed).choose(on_progress)
    return Learned(str(label), examples, classes, choice, seed)
