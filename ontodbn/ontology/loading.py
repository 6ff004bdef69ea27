"""Read a model's files, with their imports and the bundled vocabulary, into one ontology. No network is used."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path

from pyoxigraph import parse

from ontodbn.ontology import syntaxes
from ontodbn.ontology.graph import Ontology
from ontodbn.ontology.imports import with_imports
from ontodbn.ontology.languages import preferred_languages
from ontodbn.ontology.namespaces import OWL
from ontodbn.ontology.syntaxes import InMemory, Parsed, is_in_memory, read_bytes, read_file, read_object, refuse
from ontodbn.resources import ONTOLOGIES
from ontodbn.wording import listing

SUFFIXES = (*syntaxes.SUFFIXES, ".rq")
VOCABULARY = "the vocabulary"


def find_files(sources: Iterable[str | PathLike[str]], suffixes: tuple[str, ...] = SUFFIXES) -> list[Path]:
    """These files, and those in these folders that end in one of the suffixes, each once."""
    return list({path.resolve(): path for path in _files(map(Path, sources), suffixes)}.values())


def read_ontology(
    sources: Iterable[str | PathLike[str] | InMemory],
    imported: Mapping[str, str] | None = None,
    language: str | None = None,
) -> Ontology:
    """The statements of these files, folders and graphs, before any rule has run.

    `imported` has other files as Turtle. Labels will be in `language`, or else in that of the user's locale.
    """
    ontology, sources = _vocabulary(language), list(sources)
    bundled = {header.value for header in ontology.instances(OWL.Ontology)}
    named = [read_file(Path(file), turtle.encode()) for file, turtle in (imported or {}).items()]
    named += [file for source in sources if is_in_memory(source) for file in read_object(source, bundled)]
    for path in find_files(source for source in sources if not is_in_memory(source)):
        if path.suffix.lower() == ".rq":
            ontology.files[str(path)] = read_bytes(path)
        else:
            named.append(read_file(path, read_bytes(path)))
    for file in with_imports(named, bundled):
        _add(
            ontology, file, file.name if file.name not in ontology.files else f"{file.name} ({len(ontology.files) + 1})"
        )
    return ontology


def restore_ontology(files: Mapping[str, bytes], paths: Mapping[str, Path], language: str | None = None) -> Ontology:
    """An ontology from the `files` and `paths` that it had. Its imports are among them, so no file is read."""
    ontology = _vocabulary(language)
    for name, content in files.items():
        if name.lower().endswith(".rq"):
            ontology.files[name] = content
        else:
            _add(ontology, read_file(paths.get(name, Path(name)), content), name)
    return ontology


def _vocabulary(language: str | None) -> Ontology:
    ontology = Ontology(preferred_languages(language))
    for path in sorted(ONTOLOGIES.glob("*.ttl")):
        ontology.add(parse(path=path, rename_blank_nodes=True), VOCABULARY)
    return ontology


def _add(ontology: Ontology, file: Parsed, name: str) -> None:
    ontology.add(file.triples, name)
    ontology.files[name] = file.content
    ontology.prefixes = file.prefixes | ontology.prefixes
    if file.path:
        ontology.paths[name] = file.path.absolute()


def _files(paths: Iterable[Path], suffixes: tuple[str, ...]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
        elif found := sorted(f for f in path.iterdir() if f.name.lower().endswith(suffixes) and f.name[0] != "."):
            yield from found
        else:
            raise refuse(path, "holds no model", f"name a folder with files that end in {listing(suffixes, 8)}")
