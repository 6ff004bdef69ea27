"""Open a file that a visitor has sent."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any

from ontodbn.errors import ReadingsError
from ontodbn.service.arrivals import Catalogue
from ontodbn.signals.channels import READERS
from ontodbn.signals.exports import Export
from ontodbn.signals.recordings import Recording
from ontodbn.wording import printable


@contextmanager
def opened(
    catalogue: Catalogue | None,
    content: bytes,
    name: str,
    sample_rate: float | None = None,
    rpm: float | None = None,
    **options: Any,
) -> Iterator[Any]:
    """A visitor's file as a source. It cannot name other files, and `name` is never a path.

    Without a catalogue, it is always a table.
    """
    if content.startswith(b"\x1f\x8b"):  # nothing would bound its size
        raise ReadingsError(f"{printable(name)}: the file is compressed; unpack it, or save it as Parquet.")
    suffix = PurePath(name).suffix.lower()
    with TemporaryDirectory() as folder:
        (path := Path(folder, "upload" + suffix * (suffix in READERS))).write_bytes(content)
        source: Any = Export(path, **options)
        if catalogue and (catalogue.waveforms or suffix in READERS or (sample_rate, rpm) != (None, None)):
            source = Recording(source, sample_rate, rpm, lists_files=False)
        try:
            yield source
        except ReadingsError as error:
            raise ReadingsError(str(error).replace(str(path), printable(name))) from None
