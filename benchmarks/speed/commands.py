"""The command line

From start to exit, with the files and the report written. The inputs are CSV files of letters with a key, 2,000 persons
on each of two forms of 40 items, unless a row says otherwise.
"""

from pathlib import Path

import samescale as ss
from benchmarks.speed.data import saved
from benchmarks.speed.timing import Command, Peer, Python, Trial, seconds

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
LIBRARIES = "import numpy, scipy.special, scipy.linalg, polars, matplotlib.figure, jinja2, cyclopts, rich.console"


def example():
    forms = EXAMPLES / "2025.csv", EXAMPLES / "2026.csv"
    return Trial(
        Command("equate", *forms, "--key", EXAMPLES / "key.csv", "--cut", 27),
        lambda _: [Peer("Importing its libraries", seconds(Python("-c", LIBRARIES)), 1 / 3)],
    )


def on_files(line, **plan):
    saved("2pl", **{"persons": 4000, "letters": True} | plan)
    return Trial(Command(*line.split(), "--key", "key.csv"), repeats=1)


def on_models(line):
    drawn = saved("2pl", persons=4000)
    for name in ("base", "new"):
        ss.calibrate(f"{name}.csv", model="2pl").save(name, report=False)
    forms = [f"{name},{item}\n" for name in ("base", "new") for item in drawn.tables[name].columns[1:]]
    Path("forms.csv").write_text("".join(["form,item\n", *forms]), encoding="utf-8")
    return Trial(Command(*line.split()), repeats=1)


def on_bank(line):
    saved("rasch", persons=4000)
    ss.Bank("bank.db").add("base.csv", name="2025", model="rasch")
    return Trial(Command(*line.split()), repeats=1)


def readings():
    saved("crm", seasons=3, persons=20_000, passages=30, rise=0.3)
    return Trial(Command("calibrate", "readings.csv", "--model", "crm", "--max-score", 250), repeats=1)


def regions():
    drawn = saved("rasch", forms=1, persons=200_000, length=60, letters=True)
    drawn.key.drop("form", strict=False).write_csv("key.csv")
    for number, part in enumerate(drawn.form1.iter_slices(2000)):
        part.write_csv(f"region{number}.csv")
    files = sorted(Path().glob("region*.csv"))
    return Trial(Command("calibrate", *files, "--key", "key.csv", "--model", "rasch"), repeats=1)


def replay():
    saved("2pl", persons=4000)
    ss.equate("base.csv", "new.csv", cut=24).save("recorded", report=False)
    return Trial(Python("-m", "samescale", "replay", "recorded"), repeats=1)


CASES = {
    "`equate`, the README's example": example,
    "`--help`": lambda: Trial(Python("-m", "samescale", "--help"), repeats=3),
    "`equate`, 2 x 100,000 x 60": lambda: on_files("equate base.csv new.csv --cut 36", persons=200_000, length=60),
    "`equate --method delta`": lambda: on_files("equate base.csv new.csv --method delta"),
    "`equate --method kernel`": lambda: on_files("equate base.csv new.csv --method kernel"),
    "`passmark`": lambda: on_files("passmark base.csv new.csv --cut 24"),
    "`calibrate --model 3pl`": lambda: on_files("calibrate base.csv new.csv --model 3pl"),
    "`calibrate --model crm`, 180,000 readings in long format": readings,
    "`calibrate --model rasch`, 100 files of 2,000 x 60": regions,
    "`analyze`": lambda: on_files("analyze new.csv"),
    "`score`": lambda: on_models("score new.csv --with new/model.json"),
    "`link`": lambda: on_models("link base/model.json new/model.json"),
    "`convert`": lambda: on_models("convert true_items.csv --from new --to base --forms forms.csv"),
    "`bank add`": lambda: on_bank("bank add bank.db new.csv --name 2026"),
    "`bank export`": lambda: on_bank("bank export bank.db"),
    "`bank history`": lambda: on_bank("bank history bank.db"),
    "`bank undo`": lambda: on_bank("bank undo bank.db"),
    "`assemble`, the example pool": lambda: Trial(
        Command("assemble", EXAMPLES / "pool.csv", "--blueprint", EXAMPLES / "blueprint.toml"), repeats=1
    ),
    "`simulate`": lambda: Trial(Command("simulate", "--model", "2pl"), repeats=1),
    "`replay` of `equate`": replay,
}
