"""Tell which format a file has, and read it."""

import gzip
import re
import zlib
from dataclasses import replace
from pathlib import Path

from ontodbn import markup
from ontodbn.formats import bif, hugin, netica, processes, uai, xdsl, xmlbif
from ontodbn.formats.document import Document
from ontodbn.formats.draft import Draft

LARGEST_FILE = 128 * 2**20  # once unpacked
_TEXT_READERS = {".bif": bif.read, ".net": hugin.read, ".oobn": hugin.read, ".dne": netica.read, ".dnet": netica.read}
_TEXT_READERS |= {".uai": uai.read}
_XML_READERS = {"bif": xmlbif.read, "smile": xdsl.read}  # by root element
_FORMATS = (*_TEXT_READERS, ".xdsl", ".xmlbif", ".bifxml")
_ONTOLOGY_SIGNS = {".xml": rb"<([\w.-]+:)?(RDF|Ontology)[\s>]", ".json": rb'"@(id|context)"'}  # these end both kinds
SUFFIXES = (*_FORMATS, *(f"{suffix}.gz" for suffix in _FORMATS))  # what a folder is searched for


def split_name(path: Path) -> tuple[str, str]:
    """A file's name without its endings, and the ending that tells its format."""
    plain = Path(path.stem) if path.suffix.lower() == ".gz" else path
    return plain.stem, plain.suffix.lower()


def is_network(path: Path) -> bool:
    if (suffix := split_name(path)[1]) in _ONTOLOGY_SIGNS:
        return not re.search(_ONTOLOGY_SIGNS[suffix], _content(Draft(str(path)), path))
    return suffix in _FORMATS


def gaussian_turtle(path: Path) -> str | None:
    """The statements of a linear Gaussian network, which is the only kind that comes as JSON."""
    draft, (title, suffix) = Draft(str(path)), split_name(path)
    if suffix != ".json" or not is_network(path):
        return None
    return processes.process_turtle(processes.read_gaussian(draft, _content(draft, path)), title, [path.name])


def read_network(path: Path) -> Document:
    draft, (title, suffix) = Draft(str(path)), split_name(path)
    content = _content(draft, path)
    if suffix in _TEXT_READERS and not re.match(rb"(\xef\xbb\xbf)?\s*<", content):  # Weka calls XMLBIF .bif
        _TEXT_READERS[suffix](draft, _text(draft, content))
    elif (root := markup.parse(str(path), content)).tag in _XML_READERS:
        _XML_READERS[root.tag](draft, root)
    else:
        raise draft.error("the file", f"is XML that starts with <{root.tag[:40]}>", "use XMLBIF, XDSL or RDF/XML")
    return replace(draft.finish(title), content=path.read_bytes() if path.suffix.lower() == ".gz" else content)


def _text(draft: Draft, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise draft.error(f"line {line}", "is not in UTF-8", "save the file in UTF-8") from None


def _content(draft: Draft, path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = (gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file).read(LARGEST_FILE + 1)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise draft.error("the file", f"cannot be unpacked ({error})", "check that it is complete") from None
    except OSError as error:
        raise draft.error("the file", f"cannot be read ({error.strerror})", "check its path") from None
    if len(content) > LARGEST_FILE:
        raise draft.error("the file", f"holds more than {LARGEST_FILE >> 20} MB", "use gates in place of large tables")
    return content
