"""MATLAB files, read in a process of their own, because a damaged one can crash scipy's reader."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

MOST_MEMORY = 4 * 2**30
_TURN = threading.Lock()


def read_mat(path: Path) -> dict[str, Any]:
    """Structs become dicts. A ValueError says what is wrong."""
    content = path.read_bytes()
    with _TURN:
        reader = _reader(os.getpid())
        try:
            pickle.dump(content, reader.stdin)
            reader.stdin.flush()
            answer = pickle.load(reader.stdout)
        except BaseException as error:  # after Ctrl+C too, or the next file would get this one's answer
            _reader.cache_clear()
            _stop(reader)
            if isinstance(error, Exception):
                raise ValueError("it is damaged") from None
            raise
    if isinstance(answer, str):
        raise ValueError(answer)
    return dict(answer)


@cache
def _reader(owner: int) -> Any:
    """One for each process, kept since it is slow to start."""
    pipe, environment = subprocess.PIPE, os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", __file__]
    reader = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)
    atexit.register(_stop, reader)
    return reader


def _stop(reader: Any) -> None:
    with suppress(OSError), reader:
        reader.kill()


def _answer_until_closed() -> None:
    from io import BytesIO

    from scipy.io import loadmat

    with suppress(ImportError, ValueError):  # not every system has the limit
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    while True:
        content = pickle.load(sys.stdin.buffer)
        try:
            answer = loadmat(BytesIO(content), simplify_cells=True)
        except Exception as error:
            answer = str(error) or "it is too large"
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _answer_until_closed()
