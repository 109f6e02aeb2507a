"""Times samescale on fresh data, beside the peers that are installed, and prints the tables of docs/performance.md.

Run it from the repository's root. RSCRIPT names an Rscript, and PYMIRT a Python that has the package mirt. The exit
code is 1 if a case fails or a peer's answer differs from ours; a missed ratio is only marked.
"""

import argparse
import re
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from importlib import import_module
from inspect import cleandoc
from pathlib import Path

from benchmarks.speed.timing import Sizes, measure

TOPICS = (
    "jobs",
    "commands",
    "reading",
    "rasch",
    "irt",
    "short",
    "models",
    "delta",
    "crm",
    "traditional",
    "assembly",
    "bank",
)
BESIDE = ("Work", "Time", "Memory", "Beside", "Its time", "Ratio", "Goal", "Largest difference")
SIZES = ("Work", "Small", "Large", "Memory")


def run_case(topic, label, with_peers):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        trial = _module(topic).CASES[label]()
        if isinstance(trial, Sizes):
            small, (large, peak, _) = measure(trial.small, 3)[0], measure(trial.large, 2)
            return [small, large], peak, []
        seconds, peak, answer = measure(trial.work, trial.repeats)
        return [seconds], peak, list(trial.peers(answer)) if with_peers else []


def run_topic(topic, only, with_peers):
    """Its section of Markdown, and the cases that went wrong."""
    beside, alone, faults = [], [], []
    for label in filter(re.compile(only).search, _module(topic).CASES):
        try:
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as own_process:
                seconds, peak, peers = own_process.submit(run_case, topic, label, with_peers).result()
        except Exception:
            traceback.print_exc()
            faults.append(label)
            continue
        ours = [label, *map(_time, seconds), f"{peak / 2**20:,.0f} MiB"]
        rows = [[*(["", "", ""] if k else ours), *_against(seconds[0], peer)] for k, peer in enumerate(peers)]
        (beside if peers else alone).extend(rows or [ours])
        faults += [f"{label}: {peer.name} disagrees" for peer in peers if not peer.gap <= peer.allowed]
        print(*("  ".join(row) for row in rows or [ours]), sep="\n", file=sys.stderr, flush=True)
    title, _, introduction = cleandoc(_module(topic).__doc__).partition("\n\n")
    plain = SIZES if alone and len(alone[0]) == len(SIZES) else BESIDE[:3]
    parts = [f"## {title.removesuffix('.')}", introduction, _table(BESIDE, beside), _table(plain, alone)]
    return "".join(f"{part}\n\n" for part in parts if part) if beside or alone else "", faults


def replace_section(page, section):
    text, heading = page.read_text(encoding="utf-8"), section.partition("\n")[0]
    text, found = re.subn(rf"(?ms)^{re.escape(heading)}\n.*?(?=^## |\Z)", lambda _: section, text)
    page.write_text((text if found else f"{text}\n{section}").rstrip() + "\n", encoding="utf-8")


def _module(topic):
    return import_module(f"benchmarks.speed.{topic}")


def _against(seconds, peer):
    ratio = peer.seconds / seconds
    goal = f"{_round(peer.needed)}{'' if ratio >= peer.needed else ', **missed**'}" if peer.needed else ""
    gap = f"{peer.what} {peer.gap:.2g}{'' if peer.gap <= peer.allowed else ', **too large**'}" if peer.what else ""
    return [peer.name, _time(peer.seconds), _round(ratio), goal, gap]


def _time(seconds):
    return f"{_round(seconds * 1000)} ms" if seconds < 0.995 else f"{_round(seconds)} s"


def _round(number):
    return f"{float(f'{number:.2g}'):,g}"


def _table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]) if rows else ""


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(TOPICS)}; by default all")
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows to run, by their first cell")
    parser.add_argument("--no-peers", action="store_true", help="time samescale alone")
    parser.add_argument("--into", type=Path, metavar="PAGE", help="also replace these topics' sections in a page")
    options, faults = parser.parse_args(), []
    if unknown := set(options.topics) - set(TOPICS):
        parser.error(f"there is no topic {', '.join(unknown)}; choose from {', '.join(TOPICS)}")
    for topic in options.topics or TOPICS:
        section, found = run_topic(topic, options.only, not options.no_peers)
        print(section, end="", flush=True)
        faults += found
        if options.into and section:
            replace_section(options.into, section)
    return "\n".join(["These went wrong:", *faults]) if faults else 0
