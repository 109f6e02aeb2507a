"""The methods of models, responses and results

Each row is a small and a large call: on 300 persons by 20 items, and on 200,000 by 60. A call that takes no persons has
20 and 400 items. Responses have been read beforehand, and the model has not been used before.
"""

from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

import samescale as ss
from benchmarks.speed.data import simulated
from benchmarks.speed.timing import Sizes

WITH_PERSONS, ITEMS_ALONE = ((300, 20), (200_000, 60)), ((300, 20), (1000, 400))
THETA = np.linspace(-4, 4, 81)
_folders = count()


def on_model(family, call, sizes=WITH_PERSONS):
    """`call` takes the model and the responses."""

    def work(persons, length):
        options = {"max_score": 250} if family == "crm" else {}
        frame = simulated(family, forms=1, persons=persons, length=length).form1
        model = ss.calibrate(frame[:2000], model=family, **options).model
        responses = ss.read_responses(frame, **options)
        return lambda: call(replace(model), responses)

    return lambda: Sizes(*(work(*size) for size in sizes))


def on_made(make, call, sizes=WITH_PERSONS):
    """`call` takes what `make` gives for a number of persons and of items."""
    return lambda: Sizes(*(partial(call, make(*size)) for size in sizes))


def lettered(persons, length):
    drawn = simulated("2pl", forms=1, persons=persons, length=length, letters=True)
    return ss.read_responses(drawn.form1, key=drawn.key)


def equated(persons, length):
    drawn = simulated("rasch", persons=persons, length=length)
    return ss.equate(drawn.base, drawn.new, method="rasch", cut=length // 2)


def stored(persons, length):
    frame = simulated("2pl", forms=1, persons=persons, length=length).form1
    ss.calibrate(frame, model="2pl").save(f"model{length}", report=False)
    return f"model{length}"


def recorded(persons, length):
    simulated("rasch", forms=1, persons=persons, length=length).form1.write_csv(f"{persons}.csv")
    ss.calibrate(f"{persons}.csv", model="rasch").save(f"run{persons}", report=False)
    return f"run{persons}"


def banked(persons, length):
    bank = ss.Bank(f"{length}.db")
    bank.add(simulated("rasch", forms=1, persons=persons, length=length).form1, name="first", model="rasch")
    return bank


def tabled(family):
    return lambda _, length: simulated(family, forms=1, persons=1, length=length).true_items


def conversions(persons, length):
    conversion = equated(persons, length).equating
    return conversion, conversion.table


def passage(model):
    return model.estimates.names[0], np.arange(251), THETA


CASES = {
    "`score`, Rasch": on_model("rasch", lambda model, x: model.score(x)),
    "`score`, graded": on_model("graded", lambda model, x: model.score(x)),
    "`score`, delta": on_model("delta", lambda model, x: model.score(x)),
    "`score`, crm": on_model("crm", lambda model, x: model.score(x)),
    "`reliability`, 2PL": on_model("2pl", lambda model, x: model.reliability(x)),
    "`reliability`, delta": on_model("delta", lambda model, x: model.reliability(x)),
    "`reliability`, crm": on_model("crm", lambda model, x: model.reliability(x)),
    "`plausible_scores`, Rasch": on_model("rasch", lambda model, x: model.plausible_scores(x)),
    "`fit_by_score` and `item_fit`": on_model("rasch", lambda model, x: (model.fit_by_score(x), model.item_fit(x))),
    "`rasch.posterior`": on_model("rasch", lambda _, x: ss.rasch.posterior(x)),
    "`irt.fit`, 1PL": on_model("rasch", lambda _, x: ss.irt.fit(x, model="1pl")),
    "`score_table` and `curves`, Rasch": on_model("rasch", lambda m, _: (m.score_table(), m.curves()), ITEMS_ALONE),
    "`items` and `groups`, 2PL": on_model("2pl", lambda model, _: (model.items, model.groups), ITEMS_ALONE),
    "`at_least` and `density`": on_made(
        lambda *size: ss.read_model(tabled("crm")(*size)),
        lambda model: (model.at_least(*passage(model)), model.density(*passage(model))),
        ITEMS_ALONE,
    ),
    "`crm.plot_passages`": on_made(tabled("crm"), ss.crm.plot_passages, ITEMS_ALONE),
    "`read_model`, a frame": on_made(tabled("3pl"), ss.read_model, ITEMS_ALONE),
    "`read_model`, model.json": on_made(stored, lambda folder: ss.read_model(f"{folder}/model.json"), ITEMS_ALONE),
    "`link`, with its tables": on_made(tabled("3pl"), lambda items: ss.link(items, items).tables, ITEMS_ALONE),
    "`convert`, with errors": on_model(
        "2pl", lambda model, x: ss.convert(model, x.items[::2], x.items[1::2], cut=5), ITEMS_ALONE
    ),
    "`Responses`: `matrix`, `raw` and `answers`": on_made(
        lettered, lambda x: (x.matrix(), replace(x).raw, x.answers())
    ),
    "`Conversion`: reading a table, a call, `table` and `carry`": on_made(
        conversions,
        lambda both: (ss.traditional.conversion(both[1]), both[0](both[0].scores), both[0].table, both[0].carry(10)),
        ITEMS_ALONE,
    ),
    "`plot`, after `equate`": on_made(equated, ss.Result.plot),
    "`save`, with the report": on_made(equated, lambda result: result.save(f"out{next(_folders)}")),
    "`save`, as Parquet": on_made(equated, lambda r: r.save(f"out{next(_folders)}", report=False, parquet=True)),
    "`save`, with a workbook, to 20,000 x 60": on_made(
        equated, lambda result: result.save(f"out{next(_folders)}", report=False, xlsx=True), ((300, 20), (20_000, 60))
    ),
    "`replay` of `calibrate`": on_made(recorded, ss.replay),
    "`Bank`: `items` and `forms`": on_made(banked, lambda bank: (bank.items, bank.forms), ITEMS_ALONE),
}
