"""Jobs hold the linear-algebra library to one thread, and leave it as they found it."""

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import samescale as ss
from samescale.numerics import blas
from samescale.workflows import calibrate
from support import drawn


def threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.mark.parametrize(("setting", "expected"), [(None, 1), ("2", 2)])
def test_the_limit_lasts_as_long_as_the_job(monkeypatch, setting, expected):
    for name in blas._SETTINGS:
        monkeypatch.delenv(name, raising=False)
    if setting:
        monkeypatch.setenv("OPENBLAS_NUM_THREADS", setting)
    seen, fit = [], calibrate.fit_model
    monkeypatch.setattr(calibrate, "fit_model", lambda *given: seen.append(threads()) or fit(*given))
    frame = drawn("rasch", forms=1, persons=200, length=10).sittings[0].frame
    with threadpool_limits(2, "blas"):
        ss.calibrate(frame, model="rasch")
        with pytest.raises(ss.SamescaleError):
            ss.calibrate(frame[:0], model="rasch")
        assert threads() == {2}
    assert seen == [{expected}]
