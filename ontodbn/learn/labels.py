"""Which class each training row belongs to."""

import unicodedata
from dataclasses import dataclass

import numpy as np

from ontodbn.compiler import Compiled
from ontodbn.compiler.detectors import Declaration
from ontodbn.errors import ReadingsError
from ontodbn.jit import Array
from ontodbn.ontology import ODB, local_name
from ontodbn.signals.detectors import Detector
from ontodbn.signals.series import Readings

NO_LABEL: tuple[str | float, ...] = ("", "na", "n/a", "#n/a", "null")


@dataclass(frozen=True)
class Labelling:
    """Class k is labelled `labels[k]` and stands for `states[k]`. Classes with one label share their rows."""

    detector: str
    column: str
    labels: list[str]
    states: list[str]

    @property
    def sources(self) -> list[int]:
        """For each class, the first that has its label."""
        keys = list(map(label_key, self.labels))
        return list(map(keys.index, keys))

    def columns(self, copy: Detector) -> list[str]:
        """The headings that may hold one asset's labels: its own, and the plain one."""
        return [copy.name.removesuffix(self.detector) + self.column, self.column]

    def classes(self, copy: Detector, table: Readings, alone: bool) -> Array:
        """Each row's first class, or -1 for a blank label. The plain heading serves only an asset that is `alone`."""
        options = self.columns(copy)[: 2 if alone else 1]
        if (column := next((name for name in options if name in table.labels), None)) is None:
            raise ReadingsError(
                f"{table.origin}: there is no column {options[-1]}; add it with the labels for {copy.name}."
            )
        known = dict.fromkeys(NO_LABEL, -1) | dict(zip(map(label_key, self.labels), self.sources))
        found, rows = np.unique(table.labels[column], return_inverse=True)
        for place, label in enumerate(found):
            if label_key(label) not in known:
                raise ReadingsError(
                    f"{table.origin}: row {np.argmax(rows == place) + 1} has {column} {label!r}; use one of"
                    f" {', '.join(dict.fromkeys(self.labels))}, "
                    f"or list the labels in the odb:hasLabelTable of {self.detector}."
                )
        return np.array([known[label_key(label)] for label in found], int)[rows]


def label_key(label: str) -> str | float:
    """100 and 100.0 are one label, and so are Worn and worn, and both ways to encode an accent."""
    try:
        return "" if np.isnan(number := float(label)) else number
    except ValueError:
        return unicodedata.normalize("NFC", label.casefold())


def read_labelling(model: Compiled, declaration: Declaration) -> Labelling | None:
    if (column := model.ontology.statement(declaration.node, ODB.labelColumn)) is None:
        return None
    name, term = local_name(declaration.node), declaration.term
    if (table := model.ontology.statement(declaration.node, ODB.hasLabelTable)) is None:
        return Labelling(name, column.object.value, list(term.states), list(term.states))
    header, *rows = table.rows()
    if [cell.lower() for cell in header] != ["label", "state"] or len({(label_key(a), b) for a, b in rows}) < len(rows):
        raise table.error("has an unusable label table", "head it with label, state and repeat no row")
    return Labelling(name, column.object.value, [row[0] for row in rows], [term.state(table, row[1]) for row in rows])
