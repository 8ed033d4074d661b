import math
import runpy

import pytest

import omopfeat
from omopfeat.errors import InputError
from omopfeat.study.section import Section
from tests.pages import DOCS, blocks

START = '[cohort]\ntable = "a.b"\n[windows]\nall = [-inf, inf]\n'


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "diabetes.toml"
    path.write_text(text, encoding, newline="")
    return omopfeat.Study.from_file(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{START}[features]\nmin_prevalance = 0.1", "features: .*Did you mean 'min_prevalence'"),
        (f"{START}[trainig]", "Did you mean 'training'"),
        (f"{START}[features]\ndomains = ['drugs']", "Did you mean 'drug'"),
        (f"{START}[features]\ndomains = 'drug'", r"in brackets, as \['drug'\]"),
        (f"{START}[features]\ncount = 'weeks'", "features.count: .*'weeks'"),
        (f"{START}[features]\nexclude = ['x']", "features.exclude: 'x' is not defined"),
        (f"{START}[features.ontology]\nseeds = 'x'", "ontology.seeds: 'x' is not defined"),
        (f"{START}[discovery]\nwindow = 'al'", "discovery.window: .*Did you mean 'all'"),
        (f"{START}[features]\ndemographics = 'no'", "features.demographics: .*boolean"),
        (f"{START}[codes.a]\natlas = 'set.json'", "codes.a: Cannot read .*set.json"),
        (f"{START}w = [5, 1]", "windows.w: .*earlier day first"),
        (f"{START}w = [0.5, 1]", "0.5 is no day"),
        (f"{START}w = [nan, 1]", "nan is no day"),
        (f"{START}w = [1]", "first and last day"),
        (f"{START}[codes.a]\nicd9 = [250.0]", "in quotes"),
        (f"{START}[codes.a]\nicd9 = ['19.6']", "no icd9 diagnosis code"),
        (f"{START}[codes.a]\nicd10 = ['C77-C79']", "without ranges"),
        (f"{START}[codes.a]\nconcepts = [0]", "unmapped"),
        (f"{START}[codes.a]\nconcepts = [1]\nexcept = {{ icd = [] }}", "Did you mean 'icd9'"),
        (f"{START}[codes.a]", "lists no codes"),
        (f"{START}[label]\ncolumn = 'c'\npositive = [1]\nnegative = ['1.0']", "both positive"),
        (f"{START}[label]\ncolumn = 'c'\nwindow = [1, 2]", "window only goes with"),
        (f"{START}[label]\ncodes = 'a'", r"window = \[1, 365\]"),
        (f"{START}[training]\nchoose_from = ['al']", "Did you mean 'all'"),
        ("[cohort]\ntable = 'a'\nsql = 'b'\n[windows]\nw = [0, 0]", "exactly one of"),
        ("[windows]\nw = [0, 0]", "cohort: this is required"),
        ("[cohort", "not valid TOML"),
        (f"{START}year = [-Inf, 0]", "line 5.*inf in lower case"),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_mistake_is_named_with_its_place_and_its_fix(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_study_reads_the_same_as_windows_saves_it(tmp_path, encoding):
    study = read(tmp_path, f"name = 'Sjögren'\n{START}".replace("\n", "\r\n"), encoding)
    assert study.name == "Sjögren"


def test_paths_are_relative_to_the_study_and_its_name_is_the_files(tmp_path):
    study = read(tmp_path, START.replace('table = "a.b"', 'file = "data/registry.csv"'))
    assert (study.name, study.cohort.file) == ("diabetes", tmp_path / "data" / "registry.csv")


def test_a_study_survives_being_stored(tmp_path):
    codes = (
        "[codes.a]\nicd10 = [{ code = 'C77', name_contains = 'x' }]\nexcept = { concepts = [5] }"
    )
    study = read(tmp_path, f"{START}{codes}\n[icd]\nchangeover = 2015-10-01")
    assert study.windows["all"] == (-math.inf, math.inf)
    assert omopfeat.Study.from_dict(study.to_dict()) == study


def test_only_a_population_needs_no_windows(tmp_path):
    with pytest.raises(InputError, match="windows: this is required"):
        read(tmp_path, '[cohort]\ntable = "a.b"')
    assert omopfeat.Study.population_from_file(tmp_path / "diabetes.toml").cohort.table == "a.b"


def test_a_name_that_is_listed_twice_counts_once(tmp_path):
    study = read(tmp_path, f"{START}[features]\nrollups = ['atc2', 'atc1', 'atc2']")
    assert study.features.rollups == ("atc2", "atc1")


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(DOCS / "generate_study_reference.py")


def test_the_reference_is_up_to_date(generator):
    page = generator["PAGE"].read_text("utf-8")
    assert page == generator["render"](), "run python docs/generate_study_reference.py"


class Undescribed(Section):
    told: int = 1
    """Its meaning."""
    untold: int = 2


def test_the_reference_refuses_a_key_without_a_meaning(generator):
    with pytest.raises(ValueError, match=r"no docstring below: untold$"):
        generator["meanings"](Undescribed)


def test_the_code_set_of_the_page_is_read(tmp_path):
    codes = read(tmp_path, START + blocks("study-file.md", "toml")[1]).codes["diabetes"]
    assert [concept.descendants for concept in codes.concepts] == [True, False]
