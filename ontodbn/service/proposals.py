"""Files to add to a model or to replace in it, checked and compared before anyone serves them."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import NamedTuple

from ontodbn.compiler import Compiled
from ontodbn.errors import ModelError, Problem
from ontodbn.kb.versions import Versions
from ontodbn.ontology import OWL, Ontology
from ontodbn.ontology.imports import IN_LIBRARY, names, with_library
from ontodbn.ontology.loading import restore_ontology
from ontodbn.ontology.syntaxes import SUFFIXES, Parsed, read_file
from ontodbn.wording import listing
from ontodbn.workbench.diff import Difference, compare
from ontodbn.workbench.meaning import network_facts
from ontodbn.workbench.review import Review, review


@dataclass(frozen=True)
class Proposal:
    """`Serving.approve` serves it. `files` has each name that was offered, with the file that it replaces or None."""

    before: Compiled
    review: Review
    files: dict[str, str | None]
    edits: dict[str, str]  # as `Versions.edits` gives them

    @property
    def base(self) -> str:
        return self.before.version

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.review.problems if problem.severity == "error"]

    @cached_property
    def difference(self) -> Difference | None:
        try:
            return compare(self.before, self.review.model) if self.review.model else None
        except ModelError:  # an unreadable expectation, which is among the errors
            return None


class Carried(NamedTuple):
    model: Compiled
    edits: dict[str, str]
    masked: list[Problem]  # numbers that changed in the files, to no effect


def propose(versions: Versions, base: str, files: Mapping[str, bytes]) -> Proposal:
    """Each file replaces the version's own that is the same ontology or has the same name, or else is added."""
    before = versions.compiled(base)
    return _propose(before, versions.edits(before.version), files)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def named(ontology: Ontology, name: str) -> list[str]:
    """The files that have this name in any folder, apart from the library's."""
    return [each for each in ontology.files if PurePath(each).name == name and not each.startswith(IN_LIBRARY)]


def rebuilt(ontology: Ontology, files: Mapping[str, bytes]) -> Ontology:
    """Other files, read as this ontology's own were."""
    new = restore_ontology(files, ontology.paths, next(iter(ontology.languages), None))
    new.originals = {name: each for name, each in ontology.originals.items() if files.get(name) == ontology.files[name]}
    return new


def _propose(before: Compiled, edits: Mapping[str, str], offered: Mapping[str, bytes]) -> Proposal:
    old, edits, replaced = before.ontology, dict(edits), dict[str, str | None]()
    rules = {name: content for name, content in old.files.items() if name.lower().endswith(".rq")}
    own = {name: _parsed(old, name, content) for name, content in old.files.items() if name not in rules}
    present = [node.value for _, node in old.pairs(OWL.imports)]  # among its files, though perhaps by a catalog's name
    library = [own.pop(n) for n in list(own) if n.startswith(IN_LIBRARY) and not names(own[n]).isdisjoint(present)]
    try:
        for name, content in offered.items():
            replaced[name] = target = _replaced(old, name, content, own)
            if (place := target or name) in own and place in {
                to or each for each, to in replaced.items() if each != name
            }:
                raise ModelError(Problem(name, "the file", f"is a second copy of {place}", "send only one"))
            was = digest(own[target].content) if target else ""
            if (origin := edits.pop(was, was)) != digest(content):
                edits[digest(content)] = origin
            own[place] = _parsed(old, place, content)
        present += [node.value for node in restore_ontology({}, {}).instances(OWL.Ontology)]
        files = {file.name: file.content for file in with_library(list(own.values()), present, library)}
        return Proposal(before, review(rebuilt(old, files | rules), False), replaced, edits)
    except ModelError as error:
        return Proposal(before, Review(list(error.problems)), replaced, edits)


def _parsed(ontology: Ontology, name: str, content: bytes) -> Parsed:
    file = read_file(ontology.paths.get(name, Path(name)), content)
    return Parsed(name, None, content, file.triples, file.prefixes)


def _replaced(ontology: Ontology, name: str, content: bytes, own: Mapping[str, Parsed]) -> str | None:
    if not name.lower().endswith(SUFFIXES):
        remedy = f"send one that ends in {listing(SUFFIXES, 8)}; rules and networks belong among the server's own files"
        raise ModelError(Problem(name, "the file", "is not an ontology", remedy))
    iris = names(read_file(Path(name), content))
    found: Sequence[str] = [each for each, file in own.items() if iris & names(file)] or named(ontology, name)
    if len(found) > 1:
        raise ModelError(Problem(name, "the file", f"could replace {listing(found)}", "give each its own ontology IRI"))
    return found[0] if found else None


def carry_over(versions: Versions, served: str, files: Compiled) -> Carried | None:
    """The engineer's new files with the served version's edits, if they lack any. A clash is a ModelError."""
    theirs = set(map(digest, files.ontology.files.values()))
    if not (edits := {new: old for new, old in versions.edits(served).items() if new not in theirs}):
        return None
    ours = {PurePath(n).name: c for n, c in versions.compiled(served).ontology.files.items() if digest(c) in edits}
    merged, remedy = _propose(files, {}, ours), "put the served version's copy among your files, or drop the edits"
    for name, target in merged.files.items():
        if target and digest(files.ontology.files[target]) != edits[digest(ours[name])]:
            raise ModelError(Problem(target, "the file", "has been changed both here and on the pages", remedy))
    if merged.review.model is None or merged.errors:
        message = "no longer fit the files"
        raise ModelError(Problem(listing(list(ours)), "the edits made on the pages", message, remedy), *merged.errors)
    earlier = versions.compiled(versions.served("loaded") or served)
    return Carried(merged.review.model, merged.edits, list(_masked(earlier, files, merged.review.model)))


def _masked(earlier: Compiled, files: Compiled, merged: Compiled) -> Iterator[Problem]:
    old, new, served = map(network_facts, (earlier, files, merged))
    for (thing, aspect), places in new.items():
        before, now = old.get((thing, aspect), {}), served.get((thing, aspect), {})
        if any(value not in (before.get(place, value), now.get(place, value)) for place, value in places.items()):
            message = f"has a new {aspect} in the files, but an edit made on the pages still wins"
            yield Problem("", thing, message, "withdraw that edit if the files are right", "warning")
