"""Where tasks run: in local processes, or on a Dask cluster."""

import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar
from uuid import uuid4

from ontodbn.errors import OntodbnError, import_extra

Result = TypeVar("Result", covariant=True)
PATIENCE = 60  # seconds for a cluster to have a worker
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Future(Protocol[Result]):
    def done(self) -> bool: ...

    def result(self) -> Result: ...


class Pool(NamedTuple):
    size: int
    send: Callable[[str, bytes], Any]

    def submit(self, work: Callable[..., Result], *arguments: object) -> Future[Result]:
        """Packed here, so that Dask does not search the readings for futures."""
        import cloudpickle

        future: Future[Result] = self.send(work.__name__, cloudpickle.dumps(partial(work, *arguments)))
        return future


def _run(task: bytes) -> Any:
    return pickle.loads(task)()


@contextmanager
def local_pool(size: int) -> Iterator[Pool]:
    """Unlike the standard library's processes, loky's do not run the caller's script again."""
    from loky import ProcessPoolExecutor

    executor = ProcessPoolExecutor(size, env=ONE_THREAD)
    try:
        yield Pool(size, lambda _, task: executor.submit(_run, task))
    except BrokenExecutor as error:
        raise OntodbnError("A worker process died, perhaps for lack of memory; give fewer with --workers.") from error
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def cluster_pool(cluster: Any) -> Iterator[Pool]:
    """A scheduler's address, a cluster or a client. The scheduler reruns the tasks of a lost worker."""
    distributed, dask = import_extra("distributed", "cluster"), import_extra("dask", "cluster")

    def send(name: str, task: bytes) -> Any:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return client.submit(_run, task, key=f"{name}-{uuid4().hex}", priority=int(name == "skim"))

    with ExitStack() as stack:
        try:
            client = cluster
            if not isinstance(cluster, distributed.Client):
                client = stack.enter_context(distributed.Client(cluster, set_as_default=False))
            client.wait_for_workers(1, PATIENCE)
        except (OSError, ValueError) as error:
            raise OntodbnError(
                f"{cluster}: no Dask worker can be reached ({error}); start a scheduler and its workers,"
                " and give its address, such as tcp://scheduler:8786."
            ) from None
        try:
            yield Pool(max(sum(client.nthreads().values()), 1), send)
        except distributed.KilledWorker as error:
            raise OntodbnError(f"{cluster}: one task ended several workers; give them more memory.") from error
        except CancelledError as error:
            raise OntodbnError(f"{cluster}: the scheduler was lost; start it, and replay again.") from error
