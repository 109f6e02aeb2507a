"""Tables that are built when they are first read, since a simulation study often wants only a job's figures."""

from collections.abc import Callable, Iterator, Mapping

import polars as pl


class OnDemand(Mapping[str, pl.DataFrame]):
    """A builder must not refuse anything, nor read what the job's caller may change afterwards."""

    def __init__(self, **builders: Callable[[], pl.DataFrame]) -> None:
        self._builders, self._built = builders, dict[str, pl.DataFrame]()

    def __getitem__(self, name: str) -> pl.DataFrame:
        if name not in self._built:
            self._built[name] = self._builders[name]()
        return self._built[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._builders)

    def __len__(self) -> int:
        return len(self._builders)
