"""What a simulation study needs to spread its replications over processes."""

import pickle

import pytest

import samescale as ss
from support import drawn

JOBS = {
    "equate": lambda: ss.equate("base.csv", "new.csv", cut=12),
    "passmark": lambda: ss.passmark("base.csv", "new.csv", cut=12, model="rasch"),
    "calibrate": lambda: ss.calibrate(["base.csv", "new.csv"], model="delta"),
    "analyze": lambda: ss.analyze("base.csv"),
    "link": lambda: ss.link(ss.rasch.fit("base.csv"), ss.rasch.fit("new.csv")),
    "simulate": lambda: ss.simulate(model="rasch", persons=50),
}


@pytest.fixture
def files(cli):
    for name, sitting in zip(("base", "new"), drawn("rasch", persons=600, length=20).sittings, strict=True):
        cli.file(f"{name}.csv", sitting.frame)


@pytest.mark.parametrize("job", JOBS)
def test_a_pickled_result_saves_the_same_files(files, job):
    result = JOBS[job]()
    copy = pickle.loads(pickle.dumps(result))
    assert repr(copy) == repr(result)
    for one, other in zip(result.save("one"), copy.save("other"), strict=True):
        assert one.read_bytes() == other.read_bytes(), one.name


def test_raw_scores_cannot_be_changed_behind_the_answers(files):
    with pytest.raises(ValueError, match="read-only"):
        ss.read_responses("base.csv").raw[0] = 0
