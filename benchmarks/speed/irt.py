"""Item response theory

Beside the packages named mirt for Python and for R, as they come. "Tuned" is the Python one with SQUAREM
acceleration and without standard errors; R's computes none either. Ours include them, and item fit. The difference is
how much higher the peer's log-likelihood is than ours, on 141 nodes: below 0, ours is the better fit.
"""

from functools import partial

import numpy as np

import samescale as ss
from benchmarks.speed.data import chain, in_groups, matrix, random_forms
from benchmarks.speed.peers import in_python_mirt, in_r
from benchmarks.speed.timing import Peer, Trial, largest_gap

SETTINGS = {"Python mirt": "", "Python mirt, tuned": "compute_standard_errors=False, accelerate='squarem'"}
# On its own 21 nodes the peer's log-likelihood is off by up to 50.
LOG_LIKELIHOOD = """
def log_likelihood(fit, x):
    theta = np.linspace(-7, 7, 141)
    chances = fit.model.probability(theta[:, None]).clip(1e-12, 1 - 1e-12)
    chances = np.stack([1 - chances, chances], axis=2) if chances.ndim == 2 else chances
    logs = sum((x == k) @ np.log(chances[:, :, k]).T for k in range(chances.shape[2]))
    return np.log(np.exp(logs) @ np.exp(-theta**2 / 2) / np.exp(-theta**2 / 2).sum()).sum()
"""
KNOWN = """
def known(a, b):
    return mirt.TwoParameterLogistic(len(a)).set_parameters(discrimination=a, difficulty=b)
"""


def calibration(model, theirs, x, needed=2, in_r_too=False):
    def peers(fitted):
        def peer(name, taken, answer):
            gap = answer["reached"][0] - fitted.convergence.log_likelihood
            return Peer(name, taken, 2 if "tuned" in name else needed, "log-likelihood", gap, 0.5)

        for name, settings in SETTINGS.items():
            work, answer = f"fit = mirt.fit_mirt(x, '{theirs}', {settings})", "reached=log_likelihood(fit, x)"
            for found in in_python_mirt(work, answer, setup=LOG_LIKELIHOOD, x=x.astype(int)):
                yield peer(name, *found)
        if in_r_too:
            work = f"fit <- mirt(x, 1, '{theirs}', verbose = FALSE)"
            answer = "reached = logLik(mirt(x, 1, '{0}', pars = mod2values(fit), TOL = NaN, quadpts = 141))"
            for found in in_r("mirt", work, answer.format(theirs), x=x):
                yield peer("R mirt", *found)

    return Trial(lambda: ss.irt.fit(x, model=model), peers)


def whole_job():
    base, new = chain("3pl", 40_000, 2, 60, rise=0.5)

    def peers(_):
        work = "[mirt.fit_mirt(x, '3PL') for x in (base, new)]"
        for taken, _ in in_python_mirt(
            work, "done=1", base=base.to_numpy().astype(int), new=new.to_numpy().astype(int)
        ):
            yield Peer("Python mirt, two 3PL fits", taken, 1)

    return Trial(lambda: ss.equate(base, new, cut=36), peers)


def abilities(method):
    x = matrix("2pl", 20_000, 60)
    model = ss.irt.fit(x)

    def peers(scores):
        work = f"found = mirt.fscores(model, x, '{method.upper()}')"
        setup, items = KNOWN + "model = known(a, b); model._is_fitted = True", _arrays(model.items)
        for taken, theirs in in_python_mirt(work, "theta=found.theta", setup=setup, x=x.astype(int), **items):
            yield Peer("Python mirt", taken, 2, "ability", largest_gap(scores["measure"], theirs["theta"]), 0.05)

    return Trial(lambda: model.score(x, ability=method), peers)


def alone(model, data):
    return Trial(partial(ss.irt.fit, data, model=model))


def _arrays(items):
    return {name: np.array(items[name]) for name in "ab"}


CASES = {
    "2PL, 20,000 x 60": lambda: calibration("2pl", "2PL", matrix("2pl", 20_000, 60), 5, in_r_too=True),
    "3PL, 20,000 x 60": lambda: calibration("3pl", "3PL", matrix("3pl", 20_000, 60), 3, in_r_too=True),
    "2PL, 500 x 30": lambda: calibration("2pl", "2PL", matrix("2pl", 500, 30)),
    "2PL, 3,000 x 200": lambda: calibration("2pl", "2PL", matrix("2pl", 3000, 200)),
    "Graded, 5,000 x 25 five-category items": lambda: calibration(
        "graded", "GRM", matrix("graded", 5000, 25, max_score=4)
    ),
    "Partial credit, 5,000 x 25 four-category items": lambda: calibration(
        "2pl", "GPCM", matrix("2pl", 5000, 25, max_score=3)
    ),
    "`equate` with its defaults, 2 x 20,000 x 60": whole_job,
    "Warm's abilities, 2PL, 20,000 x 60": lambda: abilities("wle"),
    "EAP abilities, 2PL, 20,000 x 60": lambda: abilities("eap"),
    "2PL, 500,000 x 60": lambda: alone("2pl", matrix("2pl", 500_000, 60)),
    "3PL, 30,000 persons, 15 x 50": lambda: alone("3pl", chain("3pl", 30_000, 15, 50)),
    "2PL, 20,000 persons, 2,000 random forms of 40 from 300": lambda: alone("2pl", random_forms(2000, 10, 40, 300)),
    "2PL, 50,000 x 50 in 200 groups": lambda: alone("2pl", in_groups(chain("2pl", 50_000, 1, 50)[0], 200)),
}
