"""How many threads a fit takes."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def one_thread() -> Iterator[None]:
    """Fits make many small products. On a busy machine, BLAS threads wait far longer for each other than one takes."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield
