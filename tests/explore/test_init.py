import pytest

import omopfeat
from omopfeat.cdm import profile
from omopfeat.errors import InputError
from tests import pages
from tests.cdm import day, event, write_tables


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.toml"


def test_the_design_treats_everyone_alike_and_leaks_nothing(clinic, path):
    starter = omopfeat.init(clinic, path, phenotype="Asthma")
    matrices = omopfeat.build_features(starter.study, clinic)
    entries = matrices.entries.set_index("person_id")
    assert entries.index[entries["label"]].tolist() == list(range(1, 11))
    last_days = {p: day(90_000 if p == 3 else p) for p in range(1, 29)}
    assert entries["index_date"].dt.date.to_dict() == last_days
    columns = matrices["all"].columns
    assert set(columns["concept_id"].dropna()) == {30, 50}
    assert starter.study.features.fallback_ranges == "percentile"


@pytest.mark.parametrize(
    ("phenotype", "cases"),
    [(None, 16), ("asth", 10), ("J45.909", 10), ("10", 10), ("493.90", 5), ("odd", 6)],
)
def test_ways_to_name_a_phenotype(clinic, path, phenotype, cases):
    assert omopfeat.init(clinic, path, phenotype=phenotype).cases == cases


@pytest.mark.parametrize(
    ("phenotype", "message"),
    [("gout", "No condition"), ("action plan", "No condition"), ("bronchitis", "2 of 28 people")],
)
def test_no_study_is_written_that_could_not_run(clinic, path, phenotype, message):
    with pytest.raises(InputError, match=message):
        omopfeat.init(clinic, path, phenotype=phenotype)
    assert list(path.parent.iterdir()) == []


def test_giveaways_are_named(clinic, path):
    [giveaway, *_] = (
        omopfeat.init(clinic, path, phenotype="Asthma").study.codes["giveaways"].concepts
    )
    [name] = (
        omopfeat.concepts(str(giveaway.id), clinic)
        .rows.query(f"concept_id == {giveaway.id}")["name"]
        .unique()
    )
    assert f"  {giveaway.id},  # {name}\n" in path.read_text()


def test_a_file_is_overwritten_only_on_request(clinic, path):
    path.write_text("mine")
    with pytest.raises(InputError, match="--replace"):
        omopfeat.init(clinic, path)
    assert path.read_text() == "mine"
    assert omopfeat.init(clinic, path, replace=True).study == omopfeat.Study.from_file(path)


def test_a_large_cdm_gives_a_sample_that_one_line_undoes(clinic, path, monkeypatch):
    monkeypatch.setattr(profile, "SAMPLE_PEOPLE", 10)
    assert omopfeat.init(clinic, path, phenotype="wheeze").entries == 9
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(line for line in lines if "delete this line" not in line))
    assert omopfeat.check(clinic, omopfeat.Study.from_file(path)).study.entries == 28
    assert omopfeat.init(clinic, path, replace=True, exact=True).entries == 28


def test_a_file_named_like_its_schema_works(tmp_path, path):
    events = [event("condition", p, 1 + p % 2) for p in range(12)]
    assert omopfeat.init(write_tables(str(tmp_path / "cdm.duckdb"), events), path).cases == 6


def test_the_pages_example_runs_and_leaves_the_database_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tables("omop.duckdb", [event("condition", p, 201826 if p < 7 else 1) for p in range(20)])
    before, names = (tmp_path / "omop.duckdb").read_bytes(), {}
    exec(*pages.blocks("exploring.md", "python"), names)
    assert names["checked"].study.cases == 7
    assert (tmp_path / "omop.duckdb").read_bytes() == before
