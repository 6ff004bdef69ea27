"""What `scaling.py` times. Each module's `features(folder, scale)` makes inputs of `scale` times the usual size."""

from collections.abc import Callable, Sequence
from typing import NamedTuple


class Feature(NamedTuple):
    """The same work through each interface that offers it. Each is called once, so it may store what it makes."""

    name: str
    size: str
    python: Callable[[], object] | None = None
    command: Sequence[object] | None = None  # what follows `ontodbn`
    http: Callable[[], object] | None = None  # raises unless the answer is a success
