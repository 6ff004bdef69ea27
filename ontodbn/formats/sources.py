"""Sort what a user names into ontologies and networks, and read them all as one set of statements."""

from collections.abc import Iterable, Sequence
from itertools import filterfalse
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from ontodbn.formats.document import Document
from ontodbn.formats.reading import SUFFIXES, gaussian_turtle, is_network, read_network, split_name
from ontodbn.formats.roles import Roles, assign
from ontodbn.formats.statements import as_turtle
from ontodbn.ontology import Ontology, read_ontology
from ontodbn.ontology.endpoints import is_endpoint, read_endpoint
from ontodbn.ontology.loading import SUFFIXES as ONTOLOGY_SUFFIXES
from ontodbn.ontology.loading import find_files
from ontodbn.ontology.syntaxes import InMemory, is_in_memory

File = str | PathLike[str]
Sources = File | InMemory | Iterable[File | InMemory]


class Gathered(NamedTuple):
    files: Sequence[Path] = ()  # all of them
    ontologies: Sequence[Path | InMemory] = ()  # with the Gaussian networks, which are only ever statements
    networks: Sequence[Document] = ()

    def statements(self, language: str | None = None) -> Ontology:
        files = (each for each in self.ontologies if isinstance(each, Path))
        texts = {str(file): text for file in files if (text := gaussian_turtle(file))}
        others = [each for each in self.ontologies if not (isinstance(each, Path) and str(each) in texts)]
        ontology = read_ontology(others, texts | {each.file: as_turtle(each) for each in self.networks}, language)
        ontology.originals = {network.file: network.content for network in self.networks if network.content}
        return ontology


def gather(sources: Iterable[Sources], roles: Roles) -> Gathered:
    named: list[Any] = []
    for source in sources:
        named += [source] if isinstance(source, str | PathLike) or is_in_memory(source) else source
    named = [read_endpoint(source) if is_endpoint(source) else source for source in named]
    files = find_files(filterfalse(is_in_memory, named), (*ONTOLOGY_SUFFIXES, *SUFFIXES))
    networks = {file: read_network(file) for file in files if is_network(file) and split_name(file)[1] != ".json"}
    ontologies = [*filter(is_in_memory, named), *(file for file in files if file not in networks)]
    return Gathered(files, ontologies, assign(list(networks.values()), roles))


def as_statements(sources: Iterable[File]) -> Ontology:
    """The statements of ontologies and Gaussian networks, which need not make a whole model."""
    return Gathered(ontologies=find_files(sources)).statements()
