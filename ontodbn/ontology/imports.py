"""Find imported ontologies on this machine: through catalogs, in the bundled library and among neighbouring files."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit
from xml.etree.ElementTree import Element

from pyoxigraph import Literal, NamedNode

from ontodbn import markup
from ontodbn.errors import ModelError, Problem
from ontodbn.ontology.namespaces import ODB, OWL
from ontodbn.ontology.syntaxes import SUFFIXES, Parsed, read_bytes, read_file
from ontodbn.resources import ONTOLOGIES
from ontodbn.wording import listing, printable

CATALOG = "catalog-v001.xml"
_LIBRARY = ONTOLOGIES / "library"
IN_LIBRARY = "ontologies/library/"  # starts the name of each of its files


def with_imports(named: Sequence[Parsed], present: Iterable[str]) -> list[Parsed]:
    """These files and all that they import at any remove, each once. The ontologies in `present` are not sought."""
    files, missing = list(named), list[tuple[str, ModelError]]()
    known = set(present).union(*map(names, named))
    finder = _Finder([file.path.parent for file in named if file.path])
    paths = {file.path.resolve() for file in named if file.path}
    for importer in files:  # which grows
        for iri in (iri for iri in _imports(importer) if _key(iri) not in known):
            try:
                if (path := finder.find(iri, importer)).resolve() not in paths:
                    files.append(finder.read(path))
                    paths.add(path.resolve())
                    known |= names(files[-1])
                known.add(_key(iri))
            except ModelError as error:  # though a later importer may know where it is
                missing.append((_key(iri), error))
    if problems := [problem for key, error in missing if key not in known for problem in error.problems]:
        raise ModelError(*dict.fromkeys(problems))
    return files


def with_library(named: Sequence[Parsed], present: Iterable[str], kept: Iterable[Parsed]) -> list[Parsed]:
    """Like `with_imports` for files that a visitor sent: only the library is sought, first in the copies `kept`."""
    finder = _Finder([])
    library = {name: file for file in (*map(finder.read, _LIBRARY.glob("*.ttl")), *kept) for name in names(file)}
    files, known = list(named), set(map(_key, present)).difference(library).union(*map(names, named))
    for importer in files:  # which grows
        for iri in (iri for iri in _imports(importer) if _key(iri) not in known):
            if (found := library.get(_key(iri))) is None:
                message = printable(f"imports <{iri}>, which is neither among the model's files nor in the library")
                raise ModelError(Problem(importer.name, "the ontology", message, "upload that file with it"))
            files.append(found)
            known |= names(found)
    return files


def _key(iri: str) -> str:
    return unquote(iri).rstrip("#/")


def names(file: Parsed) -> set[str]:
    """The IRIs by which a file can be imported."""
    headers = [triple.subject for triple in file.triples if triple.object == OWL.Ontology]
    versions = [triple.object for triple in file.triples if triple.predicate == OWL.versionIRI]
    return {_key(node.value) for node in (*headers, *versions) if isinstance(node, NamedNode)}


def _imports(file: Parsed) -> Iterator[str]:
    for value in (triple.object for triple in file.triples if triple.predicate == OWL.imports):
        if not isinstance(value, NamedNode | Literal):
            raise ModelError(Problem(file.name, "the ontology", "imports something without a name", "give an IRI"))
        yield value.value


def _local(iri: str) -> Path | None:
    """The path in a file: IRI, unless it names another machine."""
    from urllib.request import url2pathname

    with suppress(ValueError):
        parts = urlsplit(iri)
        if parts.scheme == "file" and parts.netloc in ("", "localhost"):
            path = url2pathname(parts.path)
            return None if path.replace("\\", "/").startswith("//") else Path(path)
    return None


def _entries(element: Element, base: str) -> Iterator[tuple[str, str]]:
    with suppress(ValueError):
        base = urljoin(base, element.get("xml:base", ""))
        if element.tag.rpartition(":")[2] == "uri":
            yield _key(element.get("name", "")), urljoin(base, element.get("uri", ""))
    for child in element:
        yield from _entries(child, base)


class _Finder:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._catalogs: dict[Path, dict[str, list[str]]] = {}
        self._parsed: dict[Path, Parsed] = {}

    def find(self, iri: str, importer: Parsed) -> Path:
        folders = list(dict.fromkeys([*([importer.path.parent] if importer.path else []), *self._folders]))
        mapped = [target for folder in (*folders, ONTOLOGIES) for target in self._catalog(folder)[_key(iri)]]
        for path in filter(None, map(_local, (*mapped, iri))):
            if os.path.isfile(path):  # noqa: PTH113, as Path.is_file raises on a name that is too long
                return path
        broken: list[Problem] = []
        for folder in (*folders, _LIBRARY):
            if found := list(self._neighbours(folder, iri, broken)):
                return self._choose(found, iri, importer)
        where = f"which {CATALOG} places at {unquote(mapped[0])}, where it is not" if mapped else "which is not here"
        remedy = f"put its file beside this one, name it as well, or map it in {CATALOG}, as nothing is downloaded"
        raise ModelError(
            Problem(importer.name, "the ontology", printable(f"imports <{iri}>, {where}"), remedy), *broken
        )

    def read(self, path: Path) -> Parsed:
        if path not in self._parsed:
            self._parsed[path] = read_file(path, read_bytes(path))
        if (full := path.resolve()).is_relative_to(library := _LIBRARY.resolve()):
            return replace(self._parsed[path], name=f"{IN_LIBRARY}{full.relative_to(library).as_posix()}")
        return self._parsed[path]

    def _catalog(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._catalogs:
            self._catalogs[folder] = defaultdict(list)
            if (path := folder / CATALOG).is_file():
                for name, target in _entries(markup.parse(str(path), read_bytes(path)), path.absolute().as_uri()):
                    self._catalogs[folder][name].append(target)
        return self._catalogs[folder]

    def _neighbours(self, folder: Path, iri: str, broken: list[Problem]) -> Iterator[Path]:
        for path in sorted(folder.glob("[!.]*")):
            if path.suffix.lower() in SUFFIXES and path.is_file():
                try:
                    if _key(iri) in names(self.read(path)):
                        yield path
                except ModelError as error:
                    broken += error.problems if path.stem.casefold() in _key(iri).casefold() else ()

    def _choose(self, found: list[Path], iri: str, importer: Parsed) -> Path:
        """One of the files that claim an IRI. Where the choice could change a diagnosis, it is the user's."""
        files = list(map(self.read, found))
        terms = (triple.predicate.value for file in files for triple in file.triples)
        if len({file.content for file in files}) > 1 and any(term.startswith(ODB.base) for term in terms):
            message = f"imports <{iri}>, which {listing([path.name for path in found])} each claim to be"
            raise ModelError(Problem(importer.name, "the ontology", message, f"name one, or map it in {CATALOG}"))
        return min(found, key=lambda path: not importer.name.endswith(path.suffix))
