"""Whole jobs in Python

From frames in memory to the result's tables, with the default options unless a row names others. "2 x 300 x 40" is two
groups of 300 persons on forms of 40 items. The data follow the 2PL unless a row says otherwise.
"""

from functools import partial

import polars as pl

import samescale as ss
from benchmarks.speed.data import as_long, chain, in_groups, simulated, with_blanks
from benchmarks.speed.timing import Trial


def on_pair(job, persons, length, truth="2pl", plan=None, **options):
    base, new = chain(truth, 2 * persons, 2, length, rise=0.3, **plan or {})
    return Trial(partial(getattr(ss, job), base, new, cut=round(0.6 * length), **options))


def lettered(job):
    drawn = simulated("2pl", persons=20_000, length=60, letters=True)
    forms = (drawn.new,) if job == "analyze" else (drawn.base, drawn.new)
    return Trial(partial(getattr(ss, job), *forms, key=drawn.key, cut=36))


def long_format():
    drawn = simulated("2pl", persons=20_000, length=60)
    return Trial(partial(ss.equate, as_long(drawn.base), as_long(drawn.new), cut=36))


def scattered(job):
    forms = chain("2pl", 20_000, 2, 60, rise=0.3)
    base, new = (pl.DataFrame(with_blanks(form.to_numpy(), 0.05), form.columns) for form in forms)
    return Trial(partial(getattr(ss, job), base, new, cut=36, blank="not-given"))


def one_group(**options):
    (frame,) = chain("2pl", 5000, 1, 80)
    forms = {"base_items": frame.columns[:40], "new_items": frame.columns[40:]}
    return Trial(partial(ss.passmark, frame, cut=24, **forms, **options))


def calibrating(model, persons, forms, length, groups=0, **plan):
    frames = chain(model, persons, forms, length, **plan)
    return Trial(partial(ss.calibrate, [in_groups(f, groups) for f in frames] if groups else frames, model=model))


def scoring(model, persons):
    (frame,) = chain(model, persons, 1, 60)
    return Trial(partial(ss.score, frame, ss.calibrate(frame[:5000], model=model).model))


def linking():
    models = [ss.irt.fit(frame, model="3pl") for frame in chain("3pl", 6000, 2, 60)]
    return Trial(lambda: ss.link(*models).tables)


CASES = {
    "`equate`, 2 x 300 x 40": lambda: on_pair("equate", 300, 40),
    "`equate`, 2 x 300 x 40, Rasch data": lambda: on_pair("equate", 300, 40, "rasch"),
    "`equate`, 2 x 300 x 40, method `rasch`": lambda: on_pair("equate", 300, 40, method="rasch"),
    "`equate`, 2 x 300 x 40, method `tucker`": lambda: on_pair("equate", 300, 40, method="tucker"),
    "`equate`, 2 x 300 x 40, method `delta`": lambda: Trial(
        partial(ss.equate, *chain("2pl", 600, 2, 40), method="delta")
    ),
    "`passmark`, 2 x 300 x 40": lambda: on_pair("passmark", 300, 40),
    "`equate`, 2 x 2,000 x 60, one leaked anchor": lambda: on_pair("equate", 2000, 60, plan={"leaked": 1}),
    "`equate`, 2 x 3,000 x 250": lambda: on_pair("equate", 3000, 250),
    "`equate`, 2 x 5,000 x 30 five-category items": lambda: on_pair("equate", 5000, 30, plan={"max_score": 4}),
    "`equate`, 2 x 10,000 x 60, letters and a key": lambda: lettered("equate"),
    "`equate`, 2 x 10,000 x 60, long format": long_format,
    "`equate`, 2 x 10,000 x 60, 5% not given": lambda: scattered("equate"),
    "`equate`, 2 x 200,000 x 60": lambda: on_pair("equate", 200_000, 60),
    "`passmark`, 2 x 20,000 x 60, 3PL data": lambda: on_pair("passmark", 20_000, 60, "3pl"),
    "`passmark`, one group of 5,000 on both forms": one_group,
    "`calibrate`, Rasch, 50,000 persons on 50 forms of 40": lambda: calibrating("rasch", 50_000, 50, 40, rise=0.01),
    "`calibrate`, graded, 20,000 x 30 in 40 groups": lambda: calibrating("graded", 20_000, 1, 30, groups=40),
    "`score`, 3PL, 200,000 x 60": lambda: scoring("3pl", 200_000),
    "`score`, 3PL, 1 x 60": lambda: Trial(
        partial(ss.score, (frame := chain("3pl", 2000, 1, 60)[0])[:1], ss.irt.fit(frame, model="3pl"))
    ),
    "`link`, two 3PL models of 60 items": linking,
    "`analyze`, 10,000 x 60, letters and a key": lambda: lettered("analyze"),
    "`simulate`, 2 x 100,000 x 60": lambda: Trial(partial(simulated, "2pl", persons=200_000, length=60)),
}
