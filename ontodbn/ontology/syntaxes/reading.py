"""Tell which syntax an ontology has from its content, and read it within the limits."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pyoxigraph import Quad, RdfFormat, Triple, parse

from ontodbn.errors import ModelError, Problem
from ontodbn.ontology.namespaces import RDF, local_name
from ontodbn.ontology.syntaxes.axioms import reified
from ontodbn.tokens import DEEPEST
from ontodbn.wording import printable

SUFFIXES = (".ttl", ".owl", ".rdf", ".nt", ".owx", ".ofn", ".omn", ".jsonld")
LARGEST_FILE = 512 * 2**20

_XML = re.compile(rb"\s*+<(\?xml|!|[\w.-]++(:[\w.-]++)?\s)|\xff\xfe<\0|\xfe\xff\0<")
_OPENING = re.compile(
    r"(?:\s++|#[^\r\n]*+)*+(?:(?P<functional>(?:Prefix|Ontology)\s*+\()|(?P<manchester>(?:Prefix|Ontology):\s)"
    r"|(?P<json>\{|\[\s*+\{|\[\s*+\]\s*+\Z))"
)
# The next bracket of Turtle or JSON that is outside strings, IRIs and comments.
_BRACKET = re.compile(
    r"""(?:[^][(){}<>"'#\\]++|\\.?|\#[^\r\n]*+|<(?!<)[^<>\s]*+>?|>(?!>)"""
    + "".join(rf"|{q * 3}(?:[^{q}\\]++|\\.|{q}(?!{q}{q}))*+(?:{q * 3})?|{q}(?:[^{q}\\]++|\\.)*+{q}?" for q in "\"'")
    + r""")*+(?:([({[]|<<)|[])}]|>>|\Z)""",
    re.DOTALL,
)


@dataclass(frozen=True)
class Parsed:
    """One ontology. `name` stands in messages, and `path` is where its imports are sought."""

    name: str
    path: Path | None
    content: bytes
    triples: list[Quad]
    prefixes: dict[str, str]


def refuse(path: Path, message: str, remedy: str) -> ModelError:
    return ModelError(Problem(str(path), "the folder" if path.is_dir() else "the file", message, remedy))


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:  # a pipe has no size until it is read
            if path.stat().st_size <= LARGEST_FILE and len(content := file.read(LARGEST_FILE + 1)) <= LARGEST_FILE:
                return content
    except OSError as error:
        address = path.parts[:1] in (("http:",), ("https:",))
        remedy = "download it, or name a SPARQL endpoint as sparql+URL" if address else "check its path"
        raise refuse(path, f"cannot be read ({error.strerror})", remedy) from None
    raise refuse(path, f"is larger than {LARGEST_FILE >> 20} MB", "split it into several files")


def read_file(path: Path, content: bytes) -> Parsed:
    file = str(path)
    try:
        triples, prefixes = _read(file, content.removeprefix(codecs.BOM_UTF8), path.resolve().as_uri())
    except SyntaxError as error:
        cause = printable(re.sub(r"^Parser error .*?: ", "", error.msg))
        remedy = "correct it, or check that the file is an ontology"
        place = f"line {error.lineno}" if error.lineno else "the file"
        raise ModelError(Problem(file, place, f"is not valid RDF ({cause})", remedy)) from None
    except MemoryError:
        raise refuse(path, "holds a text or name that is too long to read", "keep each below 16 MB") from None
    return Parsed(file, path, content, list(_without_triple_terms(file, triples)), prefixes)


def _read(file: str, content: bytes, base: str) -> tuple[list[Quad], dict[str, str]]:
    if _XML.match(content):
        from ontodbn.ontology.syntaxes import xml

        return xml.read(file, content, base)
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ModelError(Problem(file, f"line {line}", "is not in UTF-8", "save the file in UTF-8")) from None
    syntax = opening.lastgroup if (opening := _OPENING.match(text)) else "turtle"
    if syntax in ("functional", "manchester"):
        from ontodbn.ontology.syntaxes import functional, manchester

        axioms = (functional if syntax == "functional" else manchester).Reader(file, text).read()
        return axioms.triples, axioms.prefixes
    _check_nesting(file, text)
    if syntax == "json":
        from ontodbn.ontology.syntaxes import jsonld

        return jsonld.read(file, text, base)
    parser = parse(content, RdfFormat.TURTLE, base_iri=base, rename_blank_nodes=True)
    return list(parser), parser.prefixes


def _check_nesting(file: str, text: str) -> None:
    """Oxigraph keeps nested JSON and triple terms on the native stack, whose overflow would end the process."""
    depth = 0
    for bracket in _BRACKET.finditer(text):
        if (depth := depth + 1 if bracket[1] else depth - 1) > DEEPEST:
            line = text.count("\n", 0, bracket.end()) + 1
            message = f"passes the limit of {DEEPEST} levels"
            raise ModelError(Problem(file, f"line {line}", message, "nest it less deeply"))


def _without_triple_terms(file: str, triples: Iterable[Quad]) -> Iterator[Quad]:
    """RDF 1.2's annotations become OWL's. A triple term anywhere else has no meaning in OWL."""
    for triple in triples:
        if not isinstance(term := triple.object, Triple):
            yield triple
        elif triple.predicate == RDF.reifies and not isinstance(term.object, Triple):
            yield from reified(triple.subject, term.subject, term.predicate, term.object)
        else:
            message = printable(f"gives {local_name(triple.predicate)} a triple term")
            remedy = "give a name or a value, or annotate a statement with {| |}"
            raise ModelError(Problem(file, printable(local_name(triple.subject)), message, remedy))
