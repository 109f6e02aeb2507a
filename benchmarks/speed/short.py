"""Short calls

Beside Python's mirt, which is partly compiled, is handed models and arrays, and returns bare numbers. "Job" rows set
that against all of our work: reading and checking frames, the notices and every table, which for `link` means each
anchor's drift and the link without it. "Figures" rows give the job models, and read no table. `link_constants` and
`form_conversion` do what the peer does, with the peer's diagnostics switched off. The peer compares curves at 61
abilities, and we at 161.
"""

from functools import partial

import numpy as np
import polars as pl

import samescale as ss
from benchmarks.speed.data import chain, matrix, rng, simulated
from benchmarks.speed.peers import in_python_mirt
from benchmarks.speed.timing import Peer, Trial, largest_gap

KNOWN = """
def known(model, rows):
    a, c, b = rows[:, 0], rows[:, 1], rows[:, 2:]
    if model == "2pl":
        made = mirt.TwoParameterLogistic(len(a)).set_parameters(discrimination=a, difficulty=b[:, 0])
    elif model == "3pl":
        made = mirt.ThreeParameterLogistic(len(a)).set_parameters(discrimination=a, difficulty=b[:, 0], guessing=c)
    elif model == "graded":
        made = mirt.GradedResponseModel(len(a), 5).set_parameters(discrimination=a, thresholds=b)
    else:
        made = mirt.GeneralizedPartialCredit(len(a), 5).set_parameters(discrimination=a, steps=b)
    made._is_fitted = True
    return made
"""


def table(model, count):
    """Polytomous items have five categories."""
    plan = {"max_score": 4} if model in ("graded", "gpcm") else {}
    items = simulated(model.replace("gpcm", "2pl"), forms=1, persons=1, length=count, **plan).true_items
    return items.with_columns(model=pl.lit(model))


def moved(items):
    noise = rng.normal(0, 0.05, items.height)
    return items.with_columns((pl.col(r"^b\d?$") - 0.4) / 1.2 + noise, a=1.2 * pl.col("a"))


def beside(work, ours, what="", allowed=0.0, *, setup="", tables=(), **arrays):
    """The peer's `work` sets `found`, which is compared with `ours` of our answer. `tables` become its `models`."""
    arrays |= {f"table{k}": items.select("a", "c", r"^b\d?$").to_numpy() for k, items in enumerate(tables)}
    models = ", ".join(f"known('{items['model'][0]}', table{k})" for k, items in enumerate(tables))

    def peers(answer):
        script = f"{KNOWN}\nmodels = [{models}]\n{setup}"
        for taken, theirs in in_python_mirt(work, f"found={'found' if what else 0}", setup=script, **arrays):
            yield Peer(
                "Python mirt", taken, 2, what, largest_gap(ours(answer), theirs["found"]) if what else 0, allowed
            )

    return peers


def whole(job, *inputs, **options):
    def work():
        result = job(*inputs, **options)
        return result, result.tables

    return work


def linking(level, model="2pl", method="stocking-lord", count=40):
    tables = (base := table(model, count)), moved(base)
    models = [ss.read_model(items) for items in tables]
    function = {"graded": "link_grm", "gpcm": "link_gpcm"}.get(model, "link")
    work, constants = {
        "job": (whole(ss.link, *tables, method=method), lambda found: (found[0].slope, found[0].intercept)),
        "figures": (partial(ss.link, *models, method=method), lambda r: (r.slope, r.intercept)),
        "alone": (partial(ss.link_constants, *models, method), tuple),
    }[level]
    arguments = f"*models, anchors, anchors, '{method.replace('-', '_')}', compute_diagnostics={level != 'alone'}"
    theirs = f"link = mirt.equating.{function}({arguments}).constants; found = [link.A, link.B]"
    return Trial(work, beside(theirs, constants, "constant", 0.01, setup=f"anchors = [*range({count})]", tables=tables))


def chained():
    tables = [table("2pl", 40)]
    for _ in range(4):
        tables.append(moved(tables[-1]))
    theirs = "link = mirt.equating.chain_link(models, pairs); found = [link.cumulative_A[-1], link.cumulative_B[-1]]"
    setup = "pairs = [([*range(40)], [*range(40)])] * 4"
    return Trial(
        whole(ss.link, tables[0], tables[1:], method="stocking-lord"),
        beside(
            theirs, lambda found: (found[0].slope, found[0].intercept), "constant", 0.05, setup=setup, tables=tables
        ),
    )


def converting(level, kind, model="2pl", count=60):
    """Equated scores are compared over the upper middle of the range, above any chance score."""
    items = table(model, 2 * count)
    tables, top = (items[:count], items[count:]), count * (1 if model.endswith("pl") else 4)
    forms, rows = [part["item"].to_list() for part in tables], slice(2 * top // 5, 4 * top // 5)
    work, conversion = {
        "job": (whole(ss.convert, items, *forms, **{kind: True}), lambda found: found[0].equating),
        "alone": (partial(ss.form_conversion, ss.read_model(items), *forms, **{kind: True}), lambda found: found),
    }[level]
    theirs = f"found = mirt.equating.{kind}_equating(*models).new_scores[{rows}]"
    return Trial(work, beside(theirs, lambda found: conversion(found).equated[rows], "score", 0.05, tables=tables))


def curves():
    """The model is new to each call, since it keeps what it has worked out."""
    items, theta = table("3pl", 60), np.linspace(-6, 6, 121)
    models = iter([ss.read_model(items) for _ in range(Trial.repeats)])
    theirs = "mirt.expected_score(*models, theta); found = mirt.testinfo(*models, theta)"
    peers = beside(theirs, lambda found: found["information"], "information", 0.01, tables=[items], theta=theta)
    return Trial(lambda: next(models).curves(theta=theta), peers)


def plausible_values():
    drawn = simulated("2pl", forms=1, persons=20_000, length=60)
    frame, items = drawn.form1.drop("person"), drawn.true_items
    theirs = "found = [mirt.generate_plausible_values(*models, x)[:, 0].std()]"
    peers = beside(theirs, lambda found: [found["pv1"].std()], "SD", 0.03, tables=[items], x=frame.to_numpy())
    return Trial(
        partial(ss.read_model(items).score, ss.read_responses(frame), ability="eap", plausible_values=5), peers
    )


def simulating(persons):
    work = whole(ss.simulate, model="2pl", persons=persons, forms=1, length=60, seed=int(rng.integers(10**9)))
    return Trial(work, beside(f"mirt.simdata('2PL', {persons}, 60)", None))


def analysis(persons):
    x, theirs = matrix("2pl", persons, 60), "found = mirt.traditional(x).discrimination"
    return Trial(whole(ss.analyze, x), beside(theirs, lambda r: r[0].items["correlation"], "correlation", 1e-6, x=x))


def dif():
    """The peer matches on fifths of the total and we on each total, so the odds ratios differ a little."""
    (frame,), group = chain("2pl", 20_000, 1, 60), np.arange(20_000) % 5 // 3
    theirs = "total = x.sum(axis=1); found = [mirt.utils.mantel_haenszel(x, group, total, k)[2] for k in range(60)]"
    peers = beside(theirs, lambda r: r[0].dif["odds_ratio"], "odds ratio", 0.15, x=frame.to_numpy(), group=group)
    return Trial(whole(ss.analyze, frame.with_columns(sex=group), dif="sex", no_purify=True), peers)


def on_score_tables(method, call, **options):
    base, new = (np.bincount(frame.sum_horizontal(), minlength=61) for frame in chain("2pl", 20_000, 2, 60))
    frames = (pl.DataFrame({"score": np.arange(61), "count": counts}) for counts in (base, new))
    theirs = f"found = mirt.equating.{call}[20:41]"
    peers = beside(theirs, lambda r: r[0].conversion["equated"][20:41], "score", 0.1, base=base, new=new)
    return Trial(whole(ss.equate, *frames, method=method, **options), peers)


def two_groups():
    x = matrix("2pl", 10_000, 40)
    frame = pl.DataFrame(x).with_columns(group=np.arange(len(x)) % 2)
    theirs = "mirt.fit_multigroup(x, np.arange(len(x)) % 2, '2PL', invariance='strict')"
    return Trial(partial(ss.irt.fit, frame), beside(theirs, None, x=x.astype(int)))


def fixed_items():
    drawn = simulated("2pl", forms=1, persons=5000, length=40)
    frame, anchors = drawn.form1.drop("person"), drawn.true_items[:15]
    theirs = "found = mirt.fixed_item_calibration(x, mirt.TwoParameterLogistic(40), [*range(15)], *models).latent_mean"
    peers = beside(theirs, lambda fit: fit.groups["mean"], "mean", 0.02, tables=[anchors], x=frame.to_numpy())
    return Trial(partial(ss.irt.fit, frame, fixed=anchors), peers)


CASES = {
    "Job: `link`, Stocking-Lord, 40 2PL anchors": partial(linking, "job"),
    "Job: `link`, Stocking-Lord, 20 graded anchors": partial(linking, "job", "graded", count=20),
    "Job: `link`, a chain of five tables of 40": chained,
    "Figures: `link`, Stocking-Lord, 40 2PL anchors": partial(linking, "figures"),
    "`link_constants`, Stocking-Lord, 40 2PL anchors": partial(linking, "alone"),
    "`link_constants`, Haebara, 15 3PL anchors": partial(linking, "alone", "3pl", "haebara", 15),
    "`link_constants`, mean-sigma, 40 2PL anchors": partial(linking, "alone", "2pl", "mean-sigma"),
    "`link_constants`, Stocking-Lord, 20 graded anchors": partial(linking, "alone", "graded", count=20),
    "`link_constants`, Haebara, 20 partial-credit anchors": partial(linking, "alone", "gpcm", "haebara", 20),
    "Job: `convert`, true score, 2PL, 2 x 60": partial(converting, "job", "true_score"),
    "Job: `convert`, observed score, 2PL, 2 x 60": partial(converting, "job", "observed_score"),
    "`form_conversion`, true score, 2PL, 2 x 60": partial(converting, "alone", "true_score"),
    "`form_conversion`, true score, graded, 2 x 25": partial(converting, "alone", "true_score", "graded", 25),
    "`form_conversion`, observed score, 2PL, 2 x 60": partial(converting, "alone", "observed_score"),
    "`form_conversion`, observed score, 3PL, 2 x 100": partial(converting, "alone", "observed_score", "3pl", 100),
    "`form_conversion`, observed score, graded, 2 x 25": partial(converting, "alone", "observed_score", "graded", 25),
    "Job: `equate`, equipercentile, with errors and the peer without": lambda: on_score_tables(
        "equipercentile", "equipercentile_equating(new, base)", errors="analytic"
    ),
    "Job: `equate`, kernel, presmoothed, with errors": lambda: on_score_tables(
        "kernel", "kernel_equating(new, base, presmoothing=4, n_old=10_000, n_new=10_000).new_scores", presmooth=4
    ),
    "Job: `simulate`, 500 x 60": partial(simulating, 500),
    "Job: `simulate`, 20,000 x 60": partial(simulating, 20_000),
    "Job: `analyze`, 500 x 60": partial(analysis, 500),
    "Job: `analyze`, 20,000 x 60": partial(analysis, 20_000),
    "Job: `analyze` with DIF, 20,000 x 60; the peer DIF alone": dif,
    "`curves`, 60 3PL items": curves,
    "Five plausible values, 2PL, 20,000 x 60": plausible_values,
    "2PL, two groups, 10,000 x 40": two_groups,
    "2PL, 5,000 x 40, 15 items fixed": fixed_items,
}
