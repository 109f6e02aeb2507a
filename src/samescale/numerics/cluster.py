"""Independent pieces of work on a Dask cluster. Dask hands them out, and does again those of a worker that is lost."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial, reduce
from typing import Any, TypeVar

from samescale._version import __version__
from samescale.errors import InputError
from samescale.numerics.threads import in_order, threaded

Part = TypeVar("Part")
Found = TypeVar("Found")

SECONDS_FOR_SCHEDULER, SECONDS_FOR_WORKER = 10, 120
TASKS_PER_THREAD = 3

_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def on_cluster(scheduler: Any) -> Iterator[bool]:
    """Within this, `streamed` runs on the cluster with this address or client. None changes nothing.

    Gives whether the cluster is in use for this block only.
    """
    with ExitStack() as stack:
        if opens := scheduler is not None and _client.get() is None:
            client = scheduler if hasattr(scheduler, "submit") else stack.enter_context(_connected(scheduler))
            stack.callback(_client.reset, _client.set(client))
        yield opens


def streamed(
    function: Callable[[Part], Found], parts: Iterable[Part], locally: Callable[..., Iterator[Found]] = threaded
) -> Iterator[Found]:
    """The results in order, from the cluster if there is one. Only a few wait in memory at any time."""
    client = _client.get()
    return locally(function, parts) if client is None else _remotely(client, function, parts)


def added(function: Callable[[Part], Found], parts: Sequence[Part]) -> Found:
    """The sum of the results: arrays, or tuples or dicts of them. It is taken in order, so it is always the same."""
    return function(parts[0]) if len(parts) == 1 else reduce(_plus, streamed(function, parts))


def _plus(one: Any, other: Any) -> Any:
    if isinstance(one, dict):
        return one | {key: _plus(one[key], own) if key in one else own for key, own in other.items()}
    return tuple(map(_plus, one, other)) if isinstance(one, tuple) else one + other


def _remotely(client: Any, function: Callable[[Part], Found], parts: Iterable[Part]) -> Iterator[Found]:
    import dask.config
    from distributed import KilledWorker

    def submit(part: Part) -> Any:
        # A piece travels with its task, and is not scattered, so that losing a worker loses no input.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            return client.submit(partial(_task, __version__, function, part), pure=False)

    try:
        client.wait_for_workers(1, SECONDS_FOR_WORKER)
        yield from in_order(submit, parts, TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1))
    except (KilledWorker, CancelledError, ImportError, OSError, RuntimeError) as error:
        raise InputError(
            f"The Dask cluster did not finish the work: {_first_line(error)}. Check that it has workers with enough "
            f"memory, and that they and the scheduler have samescale {__version__}; or leave out --scheduler."
        ) from error


def _task(version: str, function: Callable[[Part], Found], part: Part) -> Found:
    if version != __version__:
        raise ImportError(f"a worker has samescale {__version__}")
    return function(part)


def _connected(address: Any) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Install it with: pip install 'samescale[dask]'") from error
    if not isinstance(address, str) or not address.strip():
        raise InputError(
            f"--scheduler cannot be {address!r}. Give an address such as tcp://host:8786, or a Dask client."
        )
    try:
        return Client(address, timeout=SECONDS_FOR_SCHEDULER, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}: {_first_line(error)}. Check the address (tcp://host:8786) and "
            "that the scheduler is running, or leave out --scheduler."
        ) from error


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__
