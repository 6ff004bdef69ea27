"""How the package's inner loops are compiled and cached."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys
from platformdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])
Array = np.ndarray[Any, np.dtype[Any]]
# Casts inside kernels. An unsigned index spares numba's test for a negative one, and lets a loop vectorise.
i64: Callable[[Any], int] = cast(Any, np.int64)
u64: Callable[[Any], int] = cast(Any, np.uint64)

# Sums may be reordered so that they vectorise, but infinities keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "no_cfunc_wrapper": True}


def _cache_folder() -> str:
    """One folder per version of the loops, because numba misses a change to a callee in another file."""
    sources = (path.read_bytes() for path in [Path(__file__), *sorted(Path(__file__).parent.glob("*/*.py"))])
    digest = hashlib.sha256(b"".join(source for source in sources if b"@kernel" in source or b"@inner" in source))
    return str(Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("ontodbn"), digest.hexdigest()[:16]))


_CACHE_FOLDER = _cache_folder()


class _Locator(CompileResultCacheImpl._locator_classes[0]):  # type: ignore[misc]
    """The locator for a chosen folder, which may be read-only, as in a container whose image holds the cache."""

    def ensure_cache_path(self) -> None:
        with suppress(OSError):
            super().ensure_cache_path()


class _Storage(CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing numba's whole compiler, which would double a command's start."""

    _impl_class = _Storage

    def __init__(self, function: Callable[..., Any]) -> None:
        previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = previous

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and runs without the interpreter's lock."""
    dispatcher = numba.njit(nogil=True, _nrt=True, **_OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """Compile a helper of kernels. It cannot allocate, which spares it an atomic count for each array passed."""
    return cast(Function, numba.njit(_nrt=False, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def view(function: Function) -> Function:
    """Compile a helper that returns a slice of an array, which `inner` forbids, by pasting it into its callers."""
    return cast(Function, numba.njit(inline="always")(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why a first run is slow. Loading cached code raises no event."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.announced = True
            with suppress(OSError):
                Path(_CACHE_FOLDER).mkdir(parents=True, exist_ok=True)
            later = (
                "Later runs reuse the result."
                if os.access(_CACHE_FOLDER, os.W_OK)
                else f"{_CACHE_FOLDER} cannot be written; to keep the result, set NUMBA_CACHE_DIR to a folder that can."
            )
            logging.getLogger("ontodbn").warning("Compiling the numerical code. %s", later)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
