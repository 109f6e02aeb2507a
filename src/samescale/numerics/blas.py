"""The linear-algebra library's own threads. Our products are too small to gain much from them, and they wait by
spinning: two jobs side by side on two cores each take four times as long."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import current_thread, main_thread
from typing import Any

_SETTINGS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS")


class _Shared:
    """The first to come sets the limit and the last to leave lifts it: generators need not end in order."""

    users, limit = 0, ExitStack()


@contextmanager
def one_blas_thread(*, always: bool = False) -> Iterator[None]:
    """Also a decorator. Unless `always`, a number of threads that the user has set in the environment stands.

    The limit is the whole process's, so it is left to the main thread.
    """
    if current_thread() is not main_thread() or (not always and any(name in os.environ for name in _SETTINGS)):
        yield
        return
    if not _Shared.users:
        _Shared.limit.enter_context(_libraries().limit(limits=1))
    _Shared.users += 1
    try:
        yield
    finally:
        _Shared.users -= 1
        if not _Shared.users:
            _Shared.limit.close()


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
