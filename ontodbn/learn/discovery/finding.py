"""Find the modes among some episodes."""

import re
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field
from itertools import count as numbers
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ontodbn.errors import OntodbnError, QueryError
from ontodbn.jit import Array
from ontodbn.kb import KnowledgeBase
from ontodbn.learn.discovery import clustering, refinement
from ontodbn.learn.discovery.cases import from_cases
from ontodbn.learn.discovery.clustering import FEWEST_MEMBERS, unit
from ontodbn.learn.discovery.drafts import write_drafts
from ontodbn.learn.discovery.episodes import Episodes, from_table
from ontodbn.learn.discovery.modes import Mode, Modes, nearest, similarities, unseen
from ontodbn.learn.fitting import Fitted
from ontodbn.learn.threads import one_thread
from ontodbn.notebook import Rows, html
from ontodbn.wording import counted

if TYPE_CHECKING:
    from ontodbn.learn.discovery.episodes import Tables

STARTS, MOST_SEARCHED, MOST_ASKED = 100, 10_000, 200
NARROWEST, WIDEST = np.radians([20, 60])  # the angle around its signature that a mode takes in


@dataclass(frozen=True)
class FoundModes(Modes):
    """Modes with their members, the commonest first, and their drafts."""

    draft: Fitted = field(repr=False)
    unassigned: list[str]  # the abnormal episodes that fit no mode
    episodes: int
    signs: list[str]
    remarks: list[str]

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Drafts are there to be edited, so other drafts are replaced only with `overwrite`."""
        file = Path(path)
        if not overwrite and file.is_file() and file.read_bytes() not in (b"", self.draft.turtle.encode()):
            raise OntodbnError(f"{path}: the file exists, and may hold edits; name another, or overwrite it (--force).")
        self.draft.save(path)

    def to_dict(self) -> dict[str, Any]:
        shared = {key: getattr(self, key) for key in ("unassigned", "episodes", "signs")}
        return {"modes": [asdict(mode) | {"label": mode.label} for mode in self.modes], **shared}

    def _repr_html_(self) -> str:
        rows = ((mode.name, mode.label, f"{len(mode.members):,}") for mode in self.modes)
        headline = f"{counted(len(self.modes), 'mode')} in {counted(self.episodes, 'episode')}"
        return html(headline, *self.remarks, Rows(["Mode", "Signs", "Episodes"], rows))


@one_thread()
def modes(
    source: "KnowledgeBase | Tables",
    normal: "Tables | None" = None,
    *,
    count: int | None = None,
    refine: bool = False,
    seed: int = 0,
    ignore: Collection[str] = (),
    name: str | None = None,
    prefix: str = "Mode",
    credit: str = "",
    on_progress: Callable[[float], None] = unseen,
) -> FoundModes:
    """Cluster a knowledge base's unexplained cases, or a table's rows, by the direction of their deviations.

    `normal` is a table of normal rows, `ignore` lists columns to leave out, and `name` is the one that names the rows.
    """
    if not re.fullmatch(r"[A-Za-z]\w*", prefix):
        raise QueryError(f"{prefix!r} cannot start a name; use a letter, and then letters and digits.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise QueryError(f"The seed cannot be {seed!r}; give a whole number from 0 up.")
    if not isinstance(source, KnowledgeBase):
        episodes = from_table(source, normal, [ignore] if isinstance(ignore, str) else ignore, name)
    elif normal is None and not ignore and not name:
        episodes = from_cases(source, lambda share: on_progress(share / 3))
    else:
        raise QueryError("Normal rows and columns belong to a table; leave them out for a knowledge base.")
    deviations, rng = episodes.deviations[episodes.abnormal], np.random.default_rng(seed)
    if len(deviations) < FEWEST_MEMBERS:
        found = counted(len(deviations), "unexplained case" if episodes.model else "abnormal row")
        raise QueryError(f"{episodes.origin}: {found} cannot show a mode; come back with {FEWEST_MEMBERS} or more.")
    points = unit(np.nan_to_num(deviations[rng.permutation(len(deviations))[:MOST_SEARCHED]]))
    if count is not None and (not isinstance(count, int | np.integer) or not 0 < count <= min(len(points), MOST_ASKED)):
        raise QueryError(f"There cannot be {count!r} modes; ask for 1 to {min(len(points), MOST_ASKED)}.")
    wanted = count or clustering.choose_count(points, rng, lambda share: on_progress((1 + share) / 3))
    centres = search(points, wanted, refine, rng, lambda share: on_progress((2 + share) / 3)).centres
    method = f"Spherical k-means{', refined' * refine}, with seed {seed}.\n{credit}"
    return _describe(episodes, *_outline(deviations, centres), 1 if count else FEWEST_MEMBERS, prefix, method)


def search(
    points: Array, count: int, refine: bool, rng: np.random.Generator, on_progress: Callable[[float], None] = unseen
) -> clustering.Clustering:
    population, starts = [], refinement.POPULATION if refine else STARTS
    share_of_starts = 1 / (1 + refinement.GENERATIONS * refine)
    for done in range(starts):
        population.append(clustering.start(points, count, rng))
        on_progress(share_of_starts * done / starts)
    if not refine:
        return clustering.fittest(population)
    return refinement.refine(points, population, rng, lambda done: on_progress(1 - (1 - done) * (1 - share_of_starts)))


def _outline(deviations: Array, centres: Array) -> tuple[Array, Array]:
    """Signatures, and the least similarity to each. Strays and unknown readings have no say in a signature."""
    least, points = np.full(len(centres), -1.0), np.ma.array(unit(np.nan_to_num(deviations)), mask=np.isnan(deviations))
    for _ in range(2):
        labels = nearest(similarities(deviations, centres), least)
        # An episode with unknown readings stands for only a part of its mode's direction.
        scaled = points * np.sqrt((~points.mask * centres[labels] ** 2).sum(1, keepdims=True))
        members = [rows for place in range(len(centres)) if (rows := labels == place).any()]
        if not members:
            break
        centres = unit(np.array([scaled[rows].mean(0).filled(0) for rows in members]).round(4))
        angles = np.arccos(similarities(deviations, centres))
        low, high = np.array([np.quantile(angles[rows, k], [0.25, 0.75]) for k, rows in enumerate(members)]).T
        least = np.cos(np.clip(high + 3 * (high - low), NARROWEST, WIDEST)).round(4)  # Tukey's outer fence
    return centres, least


def _describe(episodes: Episodes, centres: Array, least: Array, fewest: int, prefix: str, method: str) -> FoundModes:
    cosines, abnormal = similarities(episodes.deviations, centres), episodes.abnormal
    sizes = np.bincount(nearest(cosines[abnormal], least) + 1, minlength=len(centres) + 1)[1:]
    if not (kept := [k for k in np.argsort(-sizes, kind="stable") if sizes[k] >= fewest]):
        raise QueryError(f"{episodes.origin}: no {FEWEST_MEMBERS} episodes are alike; come back with more.")
    labels, names = np.where(abnormal, nearest(cosines[:, kept], least[kept]), -1), np.array(episodes.names, object)
    taken = {element.term.name for element in episodes.model.elements} if episodes.model else set()
    free = (name for number in numbers(1) if (name := f"{prefix}{number}") not in taken)
    found = [
        Mode(
            next(free),
            {
                episodes.signs[j]: float(centres[k, j])
                for j in np.argsort(-abs(centres[k]), kind="stable")
                if centres[k, j]
            },
            float(least[k]),
            tuple(names[labels == place]),
        )
        for place, k in enumerate(kept)
    ]
    draft, strays = write_drafts(episodes, found, labels, prefix, method), names[abnormal & (labels < 0)].tolist()
    return FoundModes(found, episodes.normal, draft, strays, len(names), episodes.signs, episodes.remarks)
