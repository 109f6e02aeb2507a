"""One piece of work: its time, its peak memory, and the peers' times on the same data."""

import math
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

import psutil

BUDGET = 1.5
"""Seconds. Work is repeated until it has used this much, or `REPEATS` times."""
REPEATS = 10
_folders = count()


@dataclass(frozen=True)
class Peer:
    """Another way to do the work. `gap` is how far its answer is from ours, in the terms of `what`."""

    name: str
    seconds: float
    needed: float = 2.0
    """The least ratio of its time to ours."""
    what: str = ""
    gap: float = 0.0
    allowed: float = 0.0


class Python:
    """A process from start to exit."""

    def __init__(self, *arguments):
        self.arguments = [str(argument) for argument in arguments]

    def started(self, *more):
        return psutil.Popen([sys.executable, *self.arguments, *more], stdout=subprocess.DEVNULL)


class Command(Python):
    """A samescale command, which writes to a new folder each time."""

    def __init__(self, *arguments):
        super().__init__("-m", "samescale", *arguments)

    def started(self):
        return super().started("--out", f"results{next(_folders)}")


@dataclass(frozen=True)
class Trial:
    """Files may be left in the working directory, which is a temporary one."""

    work: Callable[[], Any] | Python
    peers: Callable[[Any], Iterable[Peer]] = lambda answer: ()
    """Given what `work` returned, runs each peer that is installed."""
    repeats: int = REPEATS


@dataclass(frozen=True)
class Sizes:
    """One call, on a small input and on a large one."""

    small: Callable[[], Any]
    large: Callable[[], Any]


def measure(work, repeats=REPEATS):
    """The best time, the peak bytes of the process, and the answer."""
    times, peaks = [], [0]
    while len(times) < repeats and sum(times) < BUDGET:
        start = time.perf_counter()
        if isinstance(work, Python):
            with _watching(process := work.started(), peaks):
                answer = process.wait()
            if answer:
                raise RuntimeError(f"This failed: {' '.join(work.arguments)}")
        elif times:
            answer = work()
        else:
            with _watching(psutil.Process(), peaks):
                answer = work()
        times.append(time.perf_counter() - start)
    return min(times), max(peaks), answer


def seconds(work, repeats=REPEATS):
    return measure(work, repeats)[0]


def largest_gap(ours, theirs):
    gaps = [abs(one - other) for one, other in zip(ours, theirs, strict=True)]
    return math.nan if any(map(math.isnan, gaps)) else max(gaps)


@contextmanager
def _watching(process, peaks):
    finished = threading.Event()

    def watch():
        with suppress(psutil.NoSuchProcess):
            peaks.append(process.memory_info().rss)
            while not finished.wait(0.01):
                peaks.append(process.memory_info().rss)

    (thread := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
