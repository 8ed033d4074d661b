import math
from collections import defaultdict

import pandas as pd
import pytest

import omopfeat
from omopfeat.cdm.reader import open_cdm
from omopfeat.errors import InputError
from omopfeat.features import counts
from omopfeat.features.build import build_matrices, plan_counts
from tests.cdm import cases_on_every_engine, day, event, make_study
from tests.representations import site as tiny
from tests.representations.site import long_form, write_site

WINDOWS = {"long": [-30, 1], "shifted": [-12, 20], "day": [3, 3]}
GROUPS = {21: ["C09AA", "C09BA"], 22: ["R06AX12"], 23: ["C09AA", "C09BA"]}
GROUPS[24] = GROUPS[21] + GROUPS[22]


def codes_of(coding, by_concept):
    """Each code's domain, key and group."""
    domain, concept = coding[:2]
    if coding in tiny.ICD and not by_concept:
        system, chapter, _, category, _ = tiny.ICD[coding].split()
        return [("condition", f"grid:{system}:category:{category}", f"{system}:{chapter}")]
    if concept in GROUPS and not by_concept:
        return [("drug", f"grid:atc:{code}", "atc") for code in GROUPS[concept]]
    return [(domain, f"grid:{concept}", domain)] if concept else []


def reference(window, by_concept, exclude):
    days = defaultdict(set)
    for entry, coding, start, row in tiny.records(exclude):
        length = row.get("days_supply") or 1
        if end := row.get("drug_exposure_end_date"):
            length = max(1, (end - row["drug_exposure_start_date"]).days + 1)
        for offset in range(max(start, window[0]), min(start + length, window[1] + 1)):
            for code in codes_of(coding, by_concept):
                days[*entry, *code, (offset - window[0]) // 7].add(offset)
    return {cell: len(found) for cell, found in days.items()}


@cases_on_every_engine(("grid", "exclude"), [(True, ["out"]), (True, []), ("concepts", [])])
def test_the_grid_equals_the_reference(site, monkeypatch, grid, exclude):
    monkeypatch.setattr(counts, "SMALLEST_CHUNK", 2)
    features = {"grid": grid, "concepts": False, "exclude": exclude}
    study = make_study(tiny.EXCLUDE, windows=WINDOWS, features=features)
    for name, matrix in omopfeat.build_features(study, site).items():
        expected = reference(WINDOWS[name], grid == "concepts", exclude)
        assert long_form(matrix, "group", "bin") == expected
        assert set(matrix.columns["kind"]) == {"grid"}
        assert matrix.X.getnnz(axis=0).all()
        assert matrix.X.has_canonical_format


def test_the_cnn_gets_a_grid_beside_the_counts_and_the_file_has_its_bins(site, tmp_path):
    study = make_study(windows={"w": [-30, 1]}, training={"models": ["cnn"]})
    matrix = omopfeat.build_features(study, site, tmp_path)["w"]
    assert matrix.columns["kind"].unique().tolist() == ["concept", "grid"]
    rows = pd.read_parquet(tmp_path / "features.parquet", dtype_backend="pyarrow")
    assert (rows["bin"].notna() == rows["key"].str.startswith("grid:")).all()
    cells = rows.dropna(subset="bin")[["person_id", "index_date", "key", "bin", "value"]]
    expected = reference([-30, 1], False, False)
    assert sorted(cells.itertuples(index=False, name=None)) == sorted(
        (person, date, key, week, days)
        for (person, date, _, key, _, week), days in expected.items()
    )


def test_a_grid_needs_finite_windows(site):
    study = make_study(windows={"w": [-7, 0], "ever": [-math.inf, 0]}, features={"grid": True})
    with pytest.raises(InputError, match="'ever' lacks one"):
        omopfeat.build_features(study, site)


def test_an_endless_exposure_stops_at_the_window_or_at_the_date_of_scoring(db):
    ends = [{"drug_exposure_end_date": day(2_000_000)}, {"days_supply": 2**31 - 1}]
    warehouse = write_site(db, [event("drug", 2, 25, -900, **end) for end in ends])
    study = make_study(windows={"w": [0, 16]}, features={"grid": True})
    rows = pd.DataFrame({"person_id": [2], "index_date": pd.to_datetime([day(0)])})
    for as_of, weeks in [(None, [7, 7, 3]), (day(8), [7, 2])]:
        with open_cdm(warehouse, as_of) as cdm:
            matrix = build_matrices(cdm, study, rows, plan_counts(cdm, study, {}, None))["w"]
        assert matrix.X.toarray().tolist() == [weeks]
