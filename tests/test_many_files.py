"""One form, sent in by many regions."""

import numpy as np
import polars as pl
import pytest

import samescale as ss
from samescale.report.equating import distribution_chart
from support import drawn


@pytest.fixture
def regions():
    return list(drawn("rasch", forms=1, persons=1600, length=20).sittings[0].frame.iter_slices(200))


def test_sound_files_get_no_notice_even_if_each_numbers_its_persons_from_one(regions):
    assert not ss.read_responses(regions).notices
    assert not ss.read_responses([region.with_columns(person=pl.int_range(200)) for region in regions]).notices


def test_a_lost_column_is_noticed(regions):
    regions[2] = regions[2].drop(item := regions[2].columns[5])
    (notice,) = ss.read_responses(regions).notices
    assert f"data 3 lacks {item}" in notice
    assert "19 items" in notice


def test_rows_that_were_sent_twice_are_noticed(regions):
    regions[4] = pl.concat([regions[4], regions[1][:30]])
    (notice,) = ss.read_responses(regions).notices
    assert notice.startswith("30 ids stood more than once with the same answers, in data 2 and data 5.")


def test_what_holds_for_many_files_is_said_once(regions):
    absent = [pl.DataFrame({"person": [f"{k}-{n}" for n in range(k + 1)]}) for k in range(8)]
    read = ss.read_responses([pl.concat(parts, how="diagonal") for parts in zip(regions, absent, strict=True)])
    assert read.notices == (
        "data 1: 1 wholly blank row taken as absent, listed but not scored. Likewise in 7 more files.",
    )
    assert read.name == "data 1, data 2 and 6 more files"


def test_the_strongest_of_many_groups_is_named(regions):
    everyone = pl.concat(regions)
    regions[7] = everyone.sort(everyone.drop("person").sum_horizontal())[-500:]
    assert "Group data 8 is stronger" in repr(ss.calibrate(regions, model="rasch"))


def test_evenly_spread_scores_are_drawn_without_a_comb():
    chart = distribution_chart({"all": np.arange(41.0).repeat(100)}, np.linspace(5, 35, 13), "Score")
    assert chart.layers[0].height == pytest.approx(np.full(12, 100 / 12))


def test_delta_equating_takes_regions_of_unequal_ability_as_one_group():
    base, new = (sitting.frame for sitting in drawn("2pl", persons=2000, length=20).sittings)
    totals = new.drop("person").sum_horizontal().to_numpy()
    split = new.with_columns(group=np.where(totals > np.median(totals), "north", "south"))
    found, expected = (ss.equate(base, form, method="delta", cut=0.5).cut_exact for form in (split, new))
    assert found == pytest.approx(expected, abs=1e-6)
