"""The fitted numbers of a fused classifier."""

from contextlib import suppress

import numpy as np

from ontodbn.jit import Array
from ontodbn.ontology import ODB, Ontology, Resource, Statement, local_name
from ontodbn.signals.classifiers import Gaussian
from ontodbn.signals.fusion import FORMS, Fusion, Layers, Scorer, Terms

TERM_HEADER = ["input", "form", "offset", "centre", "spread", "limit", "limit at zero"]


def read_scorer(ontology: Ontology, node: Resource, inputs: list[str], freedom: float) -> tuple[Scorer, Array]:
    """With the number of the label that each row of the class table takes its likelihood from."""
    terms = _terms(ontology.required(node, ODB.hasTerms), inputs)
    size = len(terms.inputs)
    clusters = _numbers(stated := ontology.required(node, ODB.hasClusters), size + 2, first_row=1)
    _require(stated, np.isin(clusters[:, 0], range(len(clusters))).all())
    labels, shares, means = clusters[:, 0].astype(int), clusters[:, 1], clusters[:, 2:]
    count = labels[-1] + 1
    _require(stated, labels[0] == 0 and count > 1 and np.isin(np.diff(labels), (0, 1)).all() and shares.min() > 0)
    matrices = _numbers(stated := ontology.required(node, ODB.hasCovariance), size)
    _require(stated, len(matrices) in (size, size * len(labels)))
    covariance = matrices if len(matrices) == size else matrices.reshape(-1, size, size)
    _require(stated, np.allclose(covariance, covariance.mT) and np.linalg.eigvalsh(covariance).min() > 0)
    numbers = _numbers(stated := ontology.required(node, ODB.hasFusion), len(Fusion._fields), first_row=1)
    fusion, layers = Fusion(*numbers[0].tolist()), None
    _require(stated, numbers.min() >= 0 and fusion.weight <= 1 and fusion.low < fusion.high)
    if fusion.weight:
        hidden = _numbers(ontology.required(node, ODB.hasHiddenLayer), size + 1)
        output = _numbers(stated := ontology.required(node, ODB.hasOutputLayer), len(hidden) + 1)
        _require(stated, len(output) == count)
        layers = Layers(hidden.T, output.T)
    sources = _numbers(stated := ontology.required(node, ODB.hasClassTable), 1, first_row=1, first_column=2)[:, 0]
    _require(stated, np.isin(sources, labels).all())
    network = Gaussian(labels, shares / shares.sum(), 1.0, 1.0, means, covariance, freedom)
    return Scorer(terms, network, layers, fusion), sources.astype(int)


def _terms(table: Statement, inputs: list[str]) -> Terms:
    header, *rows = table.rows()
    _require(table, header == TERM_HEADER and {row[0] for row in rows} == set(inputs))
    numbers, forms = _numbers(table, 5, 1, 2, endless=2), np.array([row[1] for row in rows])
    terms = Terms(np.array([inputs.index(row[0]) for row in rows]), forms, *numbers.T)
    logs = np.isin(forms, ("log", "share"))
    _require(table, np.isin(forms, FORMS).all() and terms.spreads.min() > 0 and (terms.offsets[logs] > 0).all())
    return terms


def _numbers(table: Statement, width: int, first_row: int = 0, first_column: int = 0, endless: int = 0) -> Array:
    """A table's numbers, of which those in the last `endless` columns may be infinite."""
    numbers = np.empty((0, 0))
    with suppress(ValueError):
        numbers = np.array([row[first_column:] for row in table.rows()[first_row:]], float)
    _require(table, numbers.shape[1:] == (width,) and np.isfinite(numbers[:, : width - endless]).all())
    return numbers


def _require(table: Statement, sound: bool | np.bool_) -> None:
    if not sound:
        message = f"has a {local_name(table.predicate)} that is damaged, or does not go with its inputs"
        raise table.error(message, "restore it, or run `ontodbn learn classifier` again")
