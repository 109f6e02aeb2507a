"""Simulated inputs. They are new on every run, so that nothing can be tuned to them."""

import numpy as np
import polars as pl
from scipy.special import expit

import samescale as ss

rng = np.random.default_rng()


def simulated(model, **plan):
    return ss.simulate(model=model, seed=int(rng.integers(10**9)), **plan)


def chain(model, persons, forms, length, **plan):
    """A frame for each form, without ids. `persons` is their number in all."""
    drawn = simulated(model, persons=persons, forms=forms, length=length, **plan)
    return [table.drop("person") for table in list(drawn.tables.values())[:forms]]


def matrix(model, persons, length, **plan):
    return np.ascontiguousarray(chain(model, persons, 1, length, **plan)[0].to_numpy())


def stacked(frames):
    """One matrix of persons by items, with NaN for not given."""
    return np.ascontiguousarray(pl.concat(frames, how="diagonal").cast(pl.Float32).to_numpy())


def random_forms(forms, each, length, items):
    given = (rng.random((forms, items)).argsort(axis=1) < length).repeat(each, axis=0)
    right = rng.random(given.shape) < expit(rng.normal(size=(len(given), 1)) - rng.uniform(-2, 2, items))
    return np.where(given, right, np.nan)


def with_blanks(x, share):
    return np.where(rng.random(x.shape) < share, np.float32("nan"), x)


def in_groups(frame, groups):
    return frame.with_columns(group=pl.Series(rng.integers(groups, size=frame.height)).cast(pl.String))


def as_long(frame):
    return frame.unpivot(index="person", variable_name="item", value_name="score").sort("person", maintain_order=True)


def saved(model, **plan):
    """The simulation's tables as CSV files in the working directory: base.csv, new.csv, key.csv and so on."""
    drawn = simulated(model, **plan)
    for name, table in drawn.tables.items():
        table.write_csv(f"{name}.csv")
    return drawn
