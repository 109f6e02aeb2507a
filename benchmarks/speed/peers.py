"""Running other packages on our data. Loading, `setup` and `answer` are not timed.

Each function yields the best time and the answer as a frame, once; or nothing, if the package is not installed.
"""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")
PYMIRT = os.environ.get("PYMIRT")
"""A Python interpreter that has the package mirt."""
ABSENT = 77

R = """
if (!suppressMessages(require({package}))) quit(status = {absent})
options(dexter.progress = FALSE)
{inputs}
{setup}
times <- c()
while (length(times) < 10 && sum(times) < 1) {{
  start <- Sys.time()
  {work}
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}}
write.csv(data.frame({answer}, seconds = min(times)), "answer.csv", row.names = FALSE, na = "")
"""
R_MATRIX = """
{name} <- matrix(readBin("{name}.bin", "integer", {size}, size = 2), {rows})
{name}[{name} < 0] <- NA
colnames({name}) <- sprintf("i%04d", seq_len(ncol({name})))
"""
PYTHON = """
import time, mirt, mirt.equating, numpy as np
globals().update(np.load("inputs.npz"))
{setup}
times = []
while len(times) < 10 and (sum(times) < 1 or len(times) < 2):
    start = time.perf_counter()
    {work}
    times.append(time.perf_counter() - start)
columns = dict({answer}, seconds=min(times))
table = np.column_stack(np.broadcast_arrays(*columns.values()))
np.savetxt("answer.csv", table, delimiter=",", header=",".join(columns), comments="")
"""


def in_r(package, work, answer, *, setup="", **inputs):
    """Each input is a frame, or a matrix of whole scores with NaN for not given. `answer` is `name = value, ..`."""
    if RSCRIPT:
        lines = "\n".join(_for_r(name, data) for name, data in inputs.items())
        script = R.format(package=package, absent=ABSENT, inputs=lines, setup=setup, work=work, answer=answer)
        yield from _run(RSCRIPT, script)


def in_python_mirt(work, answer, *, setup="", **arrays):
    if PYMIRT:
        np.savez("inputs.npz", **arrays)
        yield from _run(PYMIRT, PYTHON.format(setup=setup, work=work, answer=answer))


def _for_r(name, data):
    if isinstance(data, pl.DataFrame):
        data.write_csv(f"{name}.csv")
        return f"{name} <- read.csv('{name}.csv', check.names = FALSE)"
    np.nan_to_num(data, nan=-1).astype(np.int16).T.tofile(f"{name}.bin")
    return R_MATRIX.format(name=name, size=data.size, rows=len(data))


def _run(interpreter, script):
    Path("script").write_text(script, encoding="utf-8")
    finished = subprocess.run([interpreter, "script"], capture_output=True, encoding="utf-8", errors="replace")
    if finished.returncode == ABSENT:
        return
    if finished.returncode:
        raise RuntimeError(finished.stderr[-2000:])
    answer = pl.read_csv("answer.csv", infer_schema_length=None)
    yield answer["seconds"][0], answer
