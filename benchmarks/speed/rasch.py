"""The Rasch model and pass marks

Beside the R package dexter, which gets one matrix. "8 x 60" is eight forms of 60 items, each starting 20 items after
the last. For pass probabilities dexter draws its Bayesian calibration and pools the groups, so those groups are
drawn alike, and the comparison is over the scores that at least 1% reach.
"""

from functools import partial

import numpy as np
import polars as pl

import samescale as ss
from benchmarks.speed.data import chain, in_groups, matrix, random_forms, stacked, with_blanks
from benchmarks.speed.peers import in_r
from benchmarks.speed.timing import Peer, Trial, largest_gap

FIT = "p <- fit_enorm(x)"
PASS = """
p <- fit_enorm(x, method = "Bayes")
found <- probability_to_pass(x, p, ref_items = colnames(x)[!is.na(x[1, ])], pass_fail = {cut})
"""
LAST_FORM = """
d <- merge(coef(found), aggregate(item_id ~ booklet_id, p$inputs$design, function(i) max(as.character(i))))
d <- d[d$item_id == max(d$item_id), ]
"""


def forms(persons, count, length, **plan):
    return chain("rasch", persons, count, length, step=20, **plan)


def scattered(persons, length, share, **plan):
    return with_blanks(matrix("rasch", persons, length, **plan), share)


def calibration(data, needed=2):
    def peers(items):
        x = stacked(data) if isinstance(data, list) else data
        for taken, theirs in in_r("dexter", "found <- coef(fit_enorm(x))", "beta = found$beta", x=x):
            gap = largest_gap(items["beta"], theirs["beta"] - theirs["beta"].mean())
            yield Peer("dexter", taken, needed, "difficulty", gap, 0.01)

    return Trial(lambda: ss.rasch.fit(data).items, peers)


def pass_marks(frames, cut, needed):
    def peers(result):
        table = result.passmark
        if "form" in table.columns:
            table = table.filter(pl.col("form") == pl.col("form").last())
        answer = "local({" + LAST_FORM + "data.frame(score = d$score_new, theirs = d$probability_to_pass)})"
        for taken, theirs in in_r("dexter", PASS.format(cut=cut), answer, x=stacked(frames)):
            both = table.filter(pl.col("proportion") >= 0.01).join(theirs, on="score")
            yield Peer("dexter", taken, needed, "probability", largest_gap(both["probability"], both["theirs"]), 0.1)

    return Trial(lambda: ss.passmark(frames[0], frames[1:], cut=cut, model="rasch"), peers)


def small_pass_mark():
    base, new = forms(1000, 2, 40, rise=0.0)
    return pass_marks([base, new[:200]], 23, 30)


def plausible_values():
    frames = forms(100_000, 8, 60)
    model = ss.rasch.fit(frames)

    def peers(scores):
        work, answer = "v <- plausible_values(x, p, nPV = 5)", "sd = sd(v$PV1)"
        for taken, theirs in in_r("dexter", work, answer, setup=FIT, x=stacked(frames)):
            yield Peer("dexter", taken, 20, "SD", abs(scores["pv1"].std() - theirs["sd"][0]), 0.02)

    return Trial(lambda: model.score(frames, plausible_values=5), peers)


def abilities(x):
    model = ss.rasch.fit(x)

    def peers(scores):
        work, answer = "v <- ability(x, p, method = 'WLE')", "theta = sort(v$theta) - mean(coef(p)$beta)"
        for taken, theirs in in_r("dexter", work, answer, setup=FIT, x=x):
            yield Peer("dexter", taken, 2, "ability", largest_gap(scores["measure"].sort(), theirs["theta"]), 0.01)

    return Trial(lambda: model.score(x), peers)


def item_analysis():
    x = matrix("rasch", 100_000, 60)

    def peers(result):
        for taken, theirs in in_r("dexter", "t <- tia_tables(x)", "rir = t$items$rir", x=x):
            gap = largest_gap(result.items["correlation"], theirs["rir"])
            yield Peer("dexter", taken, 2, "correlation", gap, 1e-6)

    return Trial(lambda: ss.analyze(x), peers)


def exact_posterior():
    x = stacked(forms(700, 2, 40))

    def peers(found):
        work = "b <- coef(fit_enorm(x, method = 'Bayes', nDraws = 2000))"
        for taken, theirs in in_r("dexter", work, "beta = b$mean_beta - mean(b$mean_beta)", x=x):
            yield Peer("dexter", taken, 2, "mean", largest_gap(found.items["mean"], theirs["beta"]), 0.06)

    return Trial(lambda: ss.rasch.posterior(x, method="exact"), peers)


CASES = {
    "Calibration, 100,000 persons, 8 x 60": lambda: calibration(stacked(forms(100_000, 8, 60)), 10),
    "Calibration, 1,000,000 persons, 4 x 60": lambda: calibration(
        stacked(forms(1_000_000, 4, 60)).astype(np.float64), 10
    ),
    "Calibration, 5,000 x 400": lambda: calibration(matrix("rasch", 5000, 400), 10),
    "Calibration, 20,000 persons, 10 x 40 four-category items": lambda: calibration(
        stacked(forms(20_000, 10, 40, max_score=3)), 3
    ),
    "Calibration, 20,000 persons, 2,000 random forms of 40 from 300": lambda: calibration(
        random_forms(2000, 10, 40, 300), 5
    ),
    "Calibration, 2,000 x 40, 10% missing at random": lambda: calibration(scattered(2000, 40, 0.1), 5),
    "Calibration, 1,000 x 20 four-category items, 15% missing at random": lambda: calibration(
        scattered(1000, 20, 0.15, max_score=3), 3
    ),
    "Calibration, 300 x 30": lambda: calibration(matrix("rasch", 300, 30)),
    "Calibration, 10,000 x 12 items scored 0 to 9": lambda: calibration(matrix("rasch", 10_000, 12, max_score=9)),
    "`passmark`, 500 and 200 persons, 2 x 40": small_pass_mark,
    "`passmark`, 100,000 persons, 8 x 60": lambda: pass_marks(forms(100_000, 8, 60, rise=0.0), 33, 100),
    "Five plausible values, 100,000 persons, 8 x 60": plausible_values,
    "Warm's abilities, 100,000 x 60": lambda: abilities(matrix("rasch", 100_000, 60)),
    "Warm's abilities, 2,000 x 40, 10% missing at random": lambda: abilities(scattered(2000, 40, 0.1)),
    "`analyze`, 100,000 x 60": item_analysis,
    "2,000 draws from the exact posterior, 700 persons, 2 x 40": exact_posterior,
    "Calibration, 5,000 x 1,000": lambda: Trial(partial(ss.rasch.fit, matrix("rasch", 5000, 1000))),
    "Calibration, 300,000 x 100, 2% missing at random": lambda: Trial(
        partial(ss.rasch.fit, scattered(300_000, 100, 0.02))
    ),
    "Calibration, 100,000 x 60 four-category items, 5% missing at random": lambda: Trial(
        partial(ss.rasch.fit, scattered(100_000, 60, 0.05, max_score=3))
    ),
    "Calibration, 100,000 x 50 in 1,000 groups": lambda: Trial(
        partial(ss.rasch.fit, in_groups(forms(100_000, 1, 50)[0], 1000))
    ),
}
