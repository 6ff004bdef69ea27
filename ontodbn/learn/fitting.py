"""Fit a model's declared classifiers to labelled rows."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ontodbn.compiler import Compiled
from ontodbn.compiler.detectors import Declaration
from ontodbn.compiler.judges import read_freedom
from ontodbn.errors import OntodbnError, ReadingsError, unwritable
from ontodbn.formats.writing import write_file
from ontodbn.learn.gaussians import fit_gaussians
from ontodbn.learn.labels import Labelling, read_labelling
from ontodbn.notebook import Rows, html
from ontodbn.ontology import ODB, Ontology, local_name
from ontodbn.ontology.turtle import Description, cells, write_turtle
from ontodbn.signals.classifiers import binary_matrices, value_matrix
from ontodbn.signals.detectors import Detector
from ontodbn.signals.features import Stretch
from ontodbn.signals.feeds import Feed
from ontodbn.wording import counted

if TYPE_CHECKING:
    from ontodbn.signals.reader import Source

HEADING = "Written by `ontodbn learn detectors`. Fitting again replaces this file."


class HasCompiled(Protocol):
    @property
    def compiled(self) -> Compiled: ...


@dataclass(frozen=True)
class Fitted:
    """Fitted parameters as Turtle, to be loaded beside the model. `rows` counts what each detector learned from."""

    turtle: str
    rows: dict[str, int]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the Turtle. Only an earlier fit of the same kind is ever overwritten."""
        path, heading = Path(path), self.turtle.partition("\n")[0]
        try:
            if path.exists() and path.stat().st_size and heading.encode() not in path.read_bytes():
                raise OntodbnError(f"{path}: the file exists and is not an earlier fit; name another file.")
        except OSError as error:
            raise unwritable(path, error) from None
        write_file(checked_output(path), self.turtle.encode(), (), overwrite=True)

    def _repr_html_(self) -> str:
        rows = ((name, f"{count:,}") for name, count in self.rows.items())
        return html(f"Fitted {counted(len(self.rows), 'detector')}", Rows(["Detector", "Rows"], rows))


def checked_output(name: str | PathLike[str]) -> Path:
    """Under another ending, a model's folder would load without it."""
    if (path := Path(name)).suffix.lower() != ".ttl":
        raise OntodbnError(f"{name}: what is learned is written as Turtle; end the name in .ttl.")
    if not os.access(path.parent, os.W_OK):
        raise OntodbnError(f"{name}: the file cannot be written, as its folder is missing or read-only; name another.")
    return path


def detectors(model: HasCompiled, readings: "Source | Sequence[Source]", credit: str = "") -> Fitted:
    """Fit every detector that names a label column, pooling the assets that the readings cover.

    `credit` says whose data these are, at the head of the Turtle.
    """
    compiled = model.compiled
    labellings = {d.node: labelling for d in compiled.declarations if (labelling := read_labelling(compiled, d))}
    if not labellings:
        raise ReadingsError("No detector names the column of its labels; give each one to fit an odb:labelColumn.")
    declarations = [declaration for declaration in compiled.declarations if declaration.node in labellings]
    columns = [name for d in declarations for copy in d.copies for name in labellings[d.node].columns(copy)]
    feed = Feed([copy for d in declarations for copy in d.copies])
    [stretch] = feed.read(readings, columns, whole=True)
    things, rows, covered = [], {}, set(feed.detectors)
    for declaration in declarations:
        copies = [copy for copy in declaration.copies if copy in covered]
        if not copies:
            raise ReadingsError(
                f"{stretch.readings.origin}: there are no readings for {local_name(declaration.node)}; add its columns."
            )
        description, rows[local_name(declaration.node)] = _fit(
            compiled.ontology, declaration, labellings[declaration.node], copies, stretch
        )
        things.append((declaration.node, description))
    used = "\n".join(f"{name}: {count} rows" for name, count in rows.items())
    return Fitted(write_turtle(f"{HEADING}\n{used}\n{credit}", things, compiled.ontology.prefixes), rows)


def _fit(
    ontology: Ontology, declaration: Declaration, labelling: Labelling, copies: list[Detector], stretch: Stretch
) -> tuple[Description, int]:
    names = [feature.name for feature in copies[0].inputs]
    table, binary = stretch.readings, declaration.kind == ODB.BernoulliClassifier
    classes = np.concatenate(
        [
            np.where(stretch.all_hold(copy.conditions), labelling.classes(copy, table, alone=len(copies) == 1), -1)
            for copy in copies
        ]
    )
    if binary:
        ones, tests = (np.concatenate(each) for each in zip(*(binary_matrices(c.inputs, stretch) for c in copies)))
        usable = (classes >= 0) & tests.any(1)
    else:
        values = np.concatenate([value_matrix(copy.inputs, stretch) for copy in copies])
        usable = (classes >= 0) & ~np.isnan(values).any(1)
    members = {k: rows for k in range(len(labelling.states)) if (rows := usable & (classes == k)).any()}
    fitted = [(state, source) for state, source in zip(labelling.states, labelling.sources) if source in members]
    places = [list(members).index(source) for _, source in fitted]
    who = f"{table.origin}: {local_name(declaration.node)}"
    if lacking := [state for state in declaration.term.states if state not in dict(fitted)]:
        sources = np.array(labelling.sources)[np.array(labelling.states) == lacking[0]]
        rows_of_state = np.isin(classes[: table.count], sources)
        traces = [stretch[feature] for feature in copies[0].inputs]
        gaps = (
            t.words(row)
            for row in np.flatnonzero(rows_of_state)[:1].tolist()
            for t in traces
            if np.isnan(t.values[row])
        )
        remedy = f"{gap} in the first, so correct such cells" if (gap := next(filter(None, gaps), None)) else "add some"
        raise ReadingsError(f"{who} has no complete row labelled {lacking[0]}; {remedy}, or remove that state.")
    if binary:
        # Laplace's rule of succession keeps a value that was never seen from being impossible.
        numbers, extra = np.array([(ones[rows].sum(0) + 1) / (tests[rows].sum(0) + 2) for rows in members.values()]), []
    else:
        stated, freedom = ontology.statement(declaration.node, ODB.pooling), read_freedom(ontology, declaration.node)
        pooling = stated.number("the pooling", 0, 1) if stated else 1.0
        numbers, covariances = fit_gaussians(who, names, [values[rows] for rows in members.values()], pooling, freedom)
        matrices = covariances[places if pooling < 1 else [0]]
        extra = [(ODB.hasCovariance, cells([names, *np.concatenate(matrices).tolist()]))]
    counts = [int(members[source].sum()) for _, source in fitted]
    body = [
        [state, count / sum(counts), *row] for (state, _), count, row in zip(fitted, counts, numbers[places].tolist())
    ]
    return [(ODB.hasClassTable, cells([["state", "share", *names], *body])), *extra], int(usable.sum())
