"""Seeded responses with a known truth. It shares no code with the models, so it can check them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import expit, softmax

from samescale.errors import InputError, check_choice
from samescale.numerics.arrays import Floats, Ints, Numbers, chunks
from samescale.options.simulation import Plan

MODELS = ("delta", "rasch", "crm", "2pl", "3pl", "graded")
LETTERS = np.array(list("ABCD"))
SEASONS = {2: ("fall", "spring"), 3: ("fall", "winter", "spring")}
STABILITY = 0.9
"""The correlation between a person's abilities in any two seasons."""


@dataclass(frozen=True, eq=False)
class Truth:
    """Generating parameters, with D = 1. `b` is (items, steps). Data for delta scoring follow the 2PL."""

    model: str
    names: list[str]
    a: Floats
    b: Floats
    c: Floats
    alpha: Floats
    max_score: int

    def at_least(self, items: Ints, theta: Floats) -> Floats:
        """P(score >= k), as (persons, items, steps)."""
        logits = self.a[items, None] * (theta[:, None, None] - self.b[items])
        if self.model == "graded" or self.b.shape[1] == 1:
            return self.c[items, None] + (1 - self.c[items, None]) / (1 + np.exp(-logits.clip(-700)))
        categories = softmax(np.pad(np.cumsum(logits, axis=2), ((0, 0), (0, 0), (1, 0))), axis=2)
        return 1 - np.cumsum(categories, axis=2)[..., :-1]

    def draw(self, items: Ints, theta: Floats, rng: np.random.Generator) -> Numbers:
        """Scores as (persons, items). For crm, `items` may have a row for each person."""
        if self.model == "crm":
            noise = rng.standard_normal((len(theta), items.shape[-1])) / self.a[items]
            logits = self.alpha[items] * (theta[:, None] - self.b[items, 0] + noise)
            return np.asarray(np.rint(self.max_score * expit(logits)), dtype=np.int32)
        scores = np.empty((len(theta), len(items)), dtype=np.int8)
        for span in chunks(scores, 1 << 13):
            chance = rng.random(scores[span].shape)[..., None]
            scores[span] = (chance < self.at_least(items, theta[span])).sum(axis=2, dtype=np.int8)
        return scores

    def table(self) -> pl.DataFrame:
        """The parameters in the layout of items.csv."""
        steps = self.b.shape[1]
        if self.model == "rasch":
            scores = np.tile(np.arange(1, steps + 1), len(self.names))
            columns = {"item": np.repeat(self.names, steps), "score": scores, "beta": self.b.ravel()}
        elif self.model == "crm":
            columns = {"item": np.array(self.names), "a": self.a, "b": self.b[:, 0], "alpha": self.alpha}
            columns |= {"min_score": np.zeros(len(self.a)), "max_score": np.full(len(self.a), self.max_score)}
        else:
            columns = {"item": np.array(self.names), "D": np.ones(len(self.a)), "a": self.a, "c": self.c}
            columns |= {f"b{k + 1 if steps > 1 else ''}": self.b[:, k] for k in range(steps)}
        names, model = columns.pop("item").tolist(), "2pl" if self.model == "delta" else self.model
        return pl.DataFrame({"item": names, "model": [model] * len(names)} | columns)


@dataclass(frozen=True, eq=False)
class Sitting:
    """One form, given to one group."""

    name: str
    items: Ints
    theta: Floats
    scores: Numbers
    frame: pl.DataFrame
    """The response file: person, then scores or letters."""


@dataclass(frozen=True, eq=False)
class Simulation:
    truth: Truth
    sittings: list[Sitting]
    key: pl.DataFrame | None
    faults: pl.DataFrame
    """item, fault and the truth about it: the right answer, or how much easier the item has become."""


def simulate(model: str, plan: Plan) -> Simulation:
    check_choice("--model", model, MODELS)
    top = plan.max_score or (250 if model == "crm" else 3 if model == "graded" else 1)
    step = plan.length - plan.length // 3 if plan.step is None else plan.step
    if (
        min(plan.forms, plan.length, top, plan.persons // max(plan.forms, 1)) < 1
        or min(step, plan.spread, plan.trial) < 0
    ):
        raise InputError("Every form needs a person and an item, and no size may be negative. Check the options.")
    if plan.letters and top > 1:
        raise InputError("--letters needs items that are right or wrong. Leave it out, or use --max-score 1.")
    rng = np.random.default_rng(plan.seed)
    truth = _draw_truth(model, plan, step, top, rng)
    answers = rng.integers(0, len(LETTERS), len(truth.names))
    # What is added to the plain design has a stream of its own, so that it leaves the other draws as they are.
    extra = np.random.default_rng([plan.seed, 1])
    leaked, miskeyed = _faulty_items(truth, plan, step, extra)
    exposed = replace(truth, b=truth.b - plan.leak * np.isin(np.arange(len(answers)), leaked)[:, None])
    keyed = answers.copy()
    keyed[miskeyed] = (answers[miskeyed] + extra.integers(1, len(LETTERS), len(miskeyed))) % len(LETTERS)
    sittings = []
    for form, persons in enumerate(np.array_split(np.arange(1, plan.persons + 1), plan.forms)):
        items = np.arange(plan.length) + form * step
        theta = rng.normal(form * plan.rise, plan.spread if form else 1.0, len(persons))
        scores = (exposed if form == plan.forms - 1 else truth).draw(items, theta, rng)
        frame = _frame(truth, items, scores, answers if plan.letters else None, rng).insert_column(0, _ids(persons))
        name = ("base", "new")[form] if plan.forms == 2 else f"form{form + 1}"
        sittings.append(Sitting(name, items, theta, scores, frame))
    key = pl.DataFrame({"item": truth.names, "key": LETTERS[keyed]}) if plan.letters else None
    faults = [(truth.names[item], "wrong key", str(LETTERS[answers[item]])) for item in miskeyed]
    faults += [(truth.names[item], "leaked", f"{plan.leak:g}") for item in leaked]
    table = pl.DataFrame(faults, dict.fromkeys(("item", "fault", "truth"), pl.String), orient="row")
    drawn = Simulation(truth, sittings, key, table)
    return _with_trial_items(drawn, plan, extra) if plan.trial else drawn


def _frame(truth: Truth, items: Ints, scores: Numbers, answers: Ints | None, rng: np.random.Generator) -> pl.DataFrame:
    """The scores; or given the right `answers`, letters, with every wrong one as likely as the others."""
    cells = scores
    if answers is not None:
        slip = rng.integers(1, len(LETTERS), scores.shape) * (scores == 0)
        cells = LETTERS[(answers[items] + slip) % len(LETTERS)]
    return pl.DataFrame(cells, schema=[truth.names[item] for item in items], orient="row")


def _faulty_items(truth: Truth, plan: Plan, step: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The last form's leaked anchors and miskeyed items."""
    if plan.wrong_keys and not plan.letters:
        raise InputError("--wrong-keys needs answers to key. Add --letters.")
    last = np.arange(len(truth.names))[-plan.length :]
    anchors, own = np.split(last, [max(plan.length - step, 0) * (plan.forms > 1)])
    harder = anchors[np.argsort(truth.b[anchors].mean(axis=1))][len(anchors) // 2 :]
    for option, count, pool in (("--leaked", plan.leaked, harder), ("--wrong-keys", plan.wrong_keys, own)):
        if not 0 <= count <= len(pool):
            raise InputError(f"{option} is {count}. This design allows 0 to {len(pool)}.")
    return np.sort(rng.permutation(harder)[: plan.leaked]), np.sort(rng.permutation(own)[: plan.wrong_keys])


def _with_trial_items(drawn: Simulation, plan: Plan, rng: np.random.Generator) -> Simulation:
    """Each form gets trial items of its own, after the others. They are in the frames and the key alone."""
    design = replace(plan, length=plan.trial, harder=0.0)
    truth = _draw_truth(drawn.truth.model, design, plan.trial, drawn.truth.max_score, rng)
    truth = replace(truth, names=[name.replace("Q", "T") for name in truth.names])
    answers, sittings = rng.integers(0, len(LETTERS), len(truth.names)), []
    for sitting, items in zip(drawn.sittings, np.arange(len(answers)).reshape(plan.forms, -1), strict=True):
        added = _frame(truth, items, truth.draw(items, sitting.theta, rng), answers if plan.letters else None, rng)
        sittings.append(replace(sitting, frame=sitting.frame.hstack(added)))
    scored = pl.DataFrame({"item": drawn.truth.names}) if drawn.key is None else drawn.key
    trial = pl.DataFrame({"item": truth.names, "key": LETTERS[answers]}).select(scored.columns)
    key = pl.concat([scored.with_columns(role=pl.lit("scored")), trial.with_columns(role=pl.lit("trial"))])
    return replace(drawn, sittings=sittings, key=key)


@dataclass(frozen=True, eq=False)
class School:
    """Pupils who read a few passages in each season."""

    truth: Truth
    readings: pl.DataFrame
    """person, group, item, score."""
    persons: pl.DataFrame
    """person, group, theta; blank for a non-reader."""


def simulate_seasons(model: str, plan: Plan) -> School:
    """Whoever cannot read in the first season is drawn at random. `plan.harder` is added to every passage."""
    seasons, top = plan.seasons or 0, plan.max_score or 250
    if model != "crm":
        raise InputError("--seasons draws reading passages. Add --model crm.")
    if min(seasons, plan.persons, top, plan.per_season) < 1 or plan.per_season > plan.passages or plan.spread < 0:
        raise InputError(
            "--seasons, --persons and --per-season must be at least 1, and --per-season at most --passages."
        )
    if not 0 <= plan.non_readers < 1:
        raise InputError(f"--non-readers is {plan.non_readers:g}. Give a share, such as 0.08.")
    rng = np.random.default_rng(plan.seed)
    truth = _draw_truth(model, replace(plan, forms=1, length=plan.passages), 1, top, rng)
    truth = replace(truth, names=[name.replace("Q", "passage") for name in truth.names], b=truth.b + plan.harder)
    lasting, ids = rng.standard_normal(plan.persons), _ids(np.arange(1, plan.persons + 1))
    readings, persons = [], []
    for season, group in enumerate(SEASONS.get(seasons) or [f"season{k + 1}" for k in range(seasons)]):
        own = np.sqrt(STABILITY) * lasting + np.sqrt(1 - STABILITY) * rng.standard_normal(plan.persons)
        theta = season * plan.rise + own * (plan.spread if season else 1.0)
        items = np.sort(
            rng.random((plan.persons, plan.passages)).argpartition(plan.per_season - 1)[:, : plan.per_season]
        )
        reads = rng.random(plan.persons) >= plan.non_readers * (season == 0)
        scores = truth.draw(items, theta, rng) * reads[:, None]
        persons.append(pl.DataFrame({"person": ids, "group": group, "theta": np.where(reads, theta, np.nan)}))
        who = persons[-1].drop("theta")[np.repeat(np.arange(plan.persons), plan.per_season)]
        readings.append(who.with_columns(item=pl.Series(truth.names).gather(items.ravel()), score=scores.ravel()))
    return School(truth, pl.concat(readings), pl.concat(persons).fill_nan(None))


def _ids(numbers: Ints) -> pl.Series:
    return pl.select(person="P" + pl.lit(pl.Series(numbers)).cast(pl.String).str.zfill(5)).to_series()


def _draw_truth(model: str, plan: Plan, step: int, top: int, rng: np.random.Generator) -> Truth:
    count = plan.length + step * (plan.forms - 1)
    location = rng.uniform(-2, 2, count) * (0.5 if model == "crm" else 1)
    # A form's fresh items carry the whole of its extra difficulty.
    first_form = np.maximum(0, (np.arange(count) - plan.length) // max(step, 1) + 1)
    location += first_form * plan.harder * plan.length / max(min(step, plan.length), 1)
    steps = 1 if model == "crm" else top
    offsets = np.linspace(-1, 1, steps) * min(1, steps - 1) + rng.uniform(-0.4, 0.4, (count, steps)) / steps * (
        steps > 1
    )
    return Truth(
        model=model,
        names=[f"Q{item + 1:0{len(str(count))}d}" for item in range(count)],
        a=np.ones(count) if model == "rasch" else rng.lognormal(0.7 if model == "crm" else 0.1, 0.3, count),
        b=location[:, None] + offsets,
        c=rng.uniform(0.1, 0.25, count) * (model == "3pl" and steps == 1),
        alpha=rng.uniform(0.8, 1.2, count),
        max_score=top,
    )
