"""Write a network to a file, whole or not at all."""

import gzip
import os
import uuid
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ontodbn.errors import OntodbnError, unwritable
from ontodbn.formats import bif, statements, xdsl
from ontodbn.formats.chains import is_split, no_gate
from ontodbn.formats.document import Document
from ontodbn.formats.reading import split_name
from ontodbn.wording import listing

_WRITERS = {  # each with the gates that it keeps
    ".bif": (bif.write, no_gate),
    ".xdsl": (xdsl.write, xdsl.fits),
    ".ttl": (statements.write, statements.fits),
}


def write_network(document: Document, path: Path, inputs: Sequence[Path] = (), overwrite: bool = False) -> list[str]:
    """The file's ending chooses the format. Only with `overwrite` is a file replaced, and never one of the inputs.

    Returns what the user should be told.
    """
    suffix, packed = split_name(path)[1], path.suffix.lower() == ".gz"
    if suffix not in _WRITERS or (packed and suffix == ".ttl"):
        raise OntodbnError(f"{path}: no format that can be written has this ending; use .ttl, .bif or .xdsl.")
    write, keep = _WRITERS[suffix]
    content = "".join(f"{line}\n" for line in write(document)).encode()
    write_file(path, gzip.compress(content, 6, mtime=0) if packed else content, inputs, overwrite)
    keep = cache(keep)
    wide = [node.variable.name for node in document.nodes if is_split(node.variable, keep)]
    return [f"Too wide for a table, and split into a chain of added variables: {listing(wide)}."] if wide else []


def write_file(path: Path, content: bytes, inputs: Sequence[Path], overwrite: bool) -> None:
    try:
        if path.exists():
            if any(source.exists() and path.samefile(source) for source in inputs):
                raise OntodbnError(f"{path}: the model was read from this file; name another file.")
            if not overwrite and path.read_bytes() not in (b"", content):
                raise OntodbnError(f"{path}: the file exists; name another file, or replace it with --force.")
        _replace(path.resolve(), content)
    except OSError as error:
        raise unwritable(path, error) from None


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
