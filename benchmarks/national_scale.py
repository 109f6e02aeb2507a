"""Whole commands on a national sitting of 100 items, against a bare streaming Polars scan of the same CSV.

    python -m benchmarks.national_scale [--persons N] [--kinds scores key mixed] [--jobs rasch delta ...] [--growth]

`--growth` also runs each job on a tenth of the persons. `--folder` keeps the files for the next run. Each job is a
process of its own, report included; its peak memory is known only on POSIX.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.markdown_tables import print_heading, print_row

BLOCK = 100_000
SCAN = "import sys, polars as pl; pl.scan_csv(sys.argv[1]).select(pl.all().max()).collect(engine='streaming')"
JOBS = {
    **{model: f"calibrate base --model {model}" for model in ("rasch", "delta", "1pl", "2pl", "3pl", "graded")},
    "crm": "calibrate base --model crm --max-score 250",
    "score": "score base --with model",
    "equate": "equate base new --cut 50",
    "equate-rasch": "equate base new --cut 50 --method rasch",
}


def sitting(persons, letters=False, blanks=0.0, first_item=0):
    """Rasch responses with text ids. The right answer is always A."""
    rng = np.random.default_rng()
    ability, columns = rng.standard_normal(persons, dtype=np.float32), {"person": ids(0, persons)}
    for item in range(first_item, first_item + 100):
        right = ability + rng.logistic(size=persons) > (item * 37 % 100) / 25 - 2
        cells = pl.Series(right.astype(np.int8))
        if letters:
            cells = pl.Series(list("ABCD"))[np.where(right, 0, rng.integers(1, 4, persons))]
        columns[f"Q{item + 1}"] = cells.set(pl.Series(rng.random(persons) < blanks), None) if blanks else cells
    return pl.DataFrame(columns)


def mixed(persons):
    """Four overlapping forms and twelve regions, in no order, with 2% blank."""
    rng, answers = np.random.default_rng(), sitting(persons, blanks=0.02)
    form = pl.Series("form", rng.integers(4, size=persons))
    given = (pl.when(form.is_between((k - 84) / 5, k / 5)).then(f"Q{k + 1}").alias(f"Q{k + 1}") for k in range(100))
    group = "region " + pl.Series(rng.integers(12, size=persons)).cast(pl.String)
    return answers.select("person", form, group.alias("group"), *given)


def readings(persons):
    """For the continuous model: six passages of 250 words."""
    rng = np.random.default_rng()
    logits = rng.standard_normal((persons, 1)) + rng.normal(np.linspace(-0.5, 0.5, 6), 0.4, (persons, 6))
    return pl.DataFrame(np.rint(250 / (1 + np.exp(-logits))).astype(int), [f"Q{k + 1}" for k in range(6)])


def ids(first, count):
    return "P" + pl.int_range(first, first + count, eager=True).cast(pl.String).str.zfill(8)


OTHERS = {"readings": readings, "mixed": mixed}
CELLS = {"key": "letters and a key, 2% blank", "mixed": "scores, 4 forms, 12 groups, 2% blank"}


def written(path, persons, kind, first_item=0):
    """One block of answers, repeated under new ids: drawing them all would take longer than the jobs."""
    if not path.exists():
        size, keyed = min(BLOCK, persons), kind == "key"
        block = OTHERS[kind](size) if kind in OTHERS else sitting(size, keyed, 0.02 * keyed, first_item)
        with path.open("wb") as file:
            for first in range(0, persons, len(block)):
                # Without the shuffle, a chance difference within a region would be repeated until it was significant.
                block = block.with_columns(pl.col("^group$").shuffle(), person=ids(first, len(block)))
                block.write_csv(file, include_header=not first)
    return path


def measured(*arguments):
    """Seconds and peak GiB of a Python process."""
    start, peak = time.perf_counter(), float("nan")
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        if hasattr(os, "wait4"):
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            peak = usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    if process.returncode:
        raise SystemExit(f"This failed: {arguments}")
    return time.perf_counter() - start, peak


def job(name, folder, persons, kind):
    """Seconds, peak GiB, and the files of responses that were read."""
    forms = {"base": 0, "new": 70}
    words = JOBS[name].split()
    files = {w: written(folder / f"{kind}-{persons}-{w}.csv", persons, kind, forms[w]) for w in words if w in forms}
    pl.DataFrame({"item": [f"Q{k + 1}" for k in range(170)], "key": "A"}).write_csv(key := folder / "key.csv")
    pl.DataFrame({"item": [f"Q{k + 1}" for k in range(100)], "beta": 0.0}).write_csv(model := folder / "items.csv")
    words = [{**files, "model": model}.get(word, word) for word in words] + ["--key", key] * (kind == "key")
    with tempfile.TemporaryDirectory(dir=folder) as out:
        return *measured("-m", "samescale", *words, "--out", out), files.values()


def main(options, folder):
    print_heading("Job", "Cells", "Seconds", "Peak GiB", "Bare scan", "Times the scan", "Times a tenth")
    scans = {}
    for name in options.jobs:
        for kind in ["readings"] if name == "crm" else options.kinds:
            seconds, peak, files = job(name, folder, options.persons, kind)
            scans |= {file: measured("-c", SCAN, file)[0] for file in files if file not in scans}
            scan = sum(scans[file] for file in files)
            growth = f"{seconds / job(name, folder, options.persons // 10, kind)[0]:.1f}" if options.growth else ""
            cells = CELLS.get(kind, kind)
            print_row(name, cells, f"{seconds:.1f}", f"{peak:.2f}", f"{scan:.1f}", f"{seconds / scan:.2f}", growth)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--persons", type=int, default=10_000_000)
    parser.add_argument("--kinds", nargs="+", choices=["scores", "key", "mixed"], default=["scores", "key"])
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=["rasch", "delta", "score"])
    parser.add_argument("--growth", action="store_true")
    parser.add_argument("--folder", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        chosen = parser.parse_args()
        main(chosen, chosen.folder or Path(scratch))
