"""Delta scoring

The work is deltas with standard errors, item functions and scores. The R package DScoring draws its deltas by a
random bootstrap, so its D scores differ a little from run to run.
"""

from functools import partial

import numpy as np

import samescale as ss
from benchmarks.speed.data import chain, matrix, rng, with_blanks
from benchmarks.speed.peers import in_r
from benchmarks.speed.timing import Peer, Trial, largest_gap, seconds

WORK = """
delta <- DS.deltaBootstrap(x)$delta
d <- DS.personDscore(x, delta)
fit <- DS.logitDeltaFit(x, d)
"""


def fit_and_score(x, **options):
    responses = ss.read_responses(x)
    return ss.delta.fit(responses, **options).score(responses)


def beside_the_peer():
    x = matrix("2pl", 3460, 72)

    def peers(scores):
        for taken, theirs in in_r("DScoring", WORK, "d = c(d)", x=x):
            yield Peer("DScoring", taken, 100, "D", largest_gap(scores["measure"], theirs["d"]), 0.01)

    return Trial(partial(fit_and_score, x), peers)


def beside_one_pass():
    x = matrix("2pl", 1_000_000, 72)
    return Trial(
        partial(fit_and_score, x), lambda _: [Peer("One weighted sum in NumPy", seconds(lambda: x @ np.ones(72)), 0.2)]
    )


CASES = {
    "3,460 x 72": beside_the_peer,
    "1,000,000 x 72": beside_one_pass,
    "5,000 x 500": lambda: Trial(partial(fit_and_score, matrix("2pl", 5000, 500))),
    "50,000 x 30 four-category items": lambda: Trial(partial(fit_and_score, matrix("2pl", 50_000, 30, max_score=3))),
    "60,000 persons on 30 forms of 50": lambda: Trial(partial(fit_and_score, chain("2pl", 60_000, 30, 50))),
    "50,000 x 60, 5% not given": lambda: Trial(partial(fit_and_score, with_blanks(matrix("2pl", 50_000, 60), 0.05))),
    "`delta.bootstrap`, 100,000 x 72": lambda: Trial(partial(ss.delta.bootstrap, matrix("2pl", 100_000, 72))),
    "`delta.from_irt`, 5,000 items": lambda: Trial(
        partial(ss.delta.from_irt, rng.normal(size=5000), rng.lognormal(size=5000), 0.2, D=1)
    ),
}
